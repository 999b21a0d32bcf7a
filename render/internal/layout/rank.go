package layout

import (
	"cmp"
	"image"
	"slices"
)

// part is a connected set of blocks, laid out in ranks from left to right.
type part struct {
	blocks  []*block
	wires   []*wire
	ranks   [][]*block
	columns []column
	size    image.Point
}

// weight is the number of items in the part.
func (p *part) weight() (n int) {
	for _, b := range p.blocks {
		if n++; b.stack != nil {
			n += len(b.stack.members) - 1
		}
	}
	return n
}

func (p *part) layOut(width int) {
	p.rank()
	p.untangle()
	p.level()
	p.spreadEnds()
	p.setColumns(width)
}

// chooseRanks starts from all blocks as early as can be, and from all as late,
// and keeps whichever ends with the shorter wires.
func (p *part) chooseRanks() {
	byRank := func(x, y *block) int { return cmp.Compare(x.rank, y.rank) }
	try := func(late bool) (length int) {
		depth := 0
		for _, b := range p.blocks {
			if b.rank = 0; len(b.in) > 0 {
				b.rank = slices.MaxFunc(b.in, byRank).rank + 1
			}
			depth = max(depth, b.rank)
		}
		for _, b := range slices.Backward(p.blocks) {
			if len(b.out) > len(b.in) || late && len(b.out) > 0 {
				b.rank = slices.MinFunc(b.out, byRank).rank - 1
			} else if late {
				b.rank = depth
			}
		}
		for _, b := range p.blocks {
			if len(b.in) > len(b.out) {
				b.rank = slices.MaxFunc(b.in, byRank).rank + 1
			}
			for _, from := range b.in {
				length += b.rank - from.rank
			}
		}
		return length
	}
	if early := try(false); try(true) >= early {
		try(false)
	}
}

// rank fills the ranks, with a passing block wherever a wire crosses one.
func (p *part) rank() {
	for _, w := range p.wires {
		join(w.via[0], w.via[1])
	}
	p.chooseRanks()
	for _, b := range p.blocks {
		b.in, b.out = nil, nil
	}
	add := func(b *block) {
		for len(p.ranks) <= b.rank {
			p.ranks = append(p.ranks, nil)
		}
		b.place = len(p.ranks[b.rank])
		p.ranks[b.rank] = append(p.ranks[b.rank], b)
	}
	for _, b := range p.blocks {
		add(b)
	}
	for _, w := range p.wires {
		from, to := w.via[0], w.via[1]
		w.via = w.via[:1]
		for rank := from.rank + 1; rank < to.rank; rank++ {
			w.via = append(w.via, &block{passing: true, rigid: true, rank: rank})
			add(w.via[len(w.via)-1])
		}
		w.via = append(w.via, to)
		for i, b := range w.via[1:] {
			join(w.via[i], b)
		}
	}
	p.ranks = slices.DeleteFunc(p.ranks, func(rank []*block) bool { return len(rank) == 0 })
	for r, rank := range p.ranks {
		for _, b := range rank {
			b.rank = r
		}
	}
}

func join(from, to *block) { from.out, to.in = append(from.out, to), append(to.in, from) }

func before(b *block) []*block { return b.in }
func after(b *block) []*block  { return b.out }
