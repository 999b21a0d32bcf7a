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

// rank puts each block just after what it waits for or, where that shortens
// more wires, just before what waits for it.
func (p *part) rank() {
	for _, w := range p.wires {
		join(w.via[0], w.via[1])
	}
	for _, b := range p.blocks {
		for _, from := range b.in {
			b.rank = max(b.rank, from.rank+1)
		}
	}
	for _, b := range slices.Backward(p.blocks) {
		if len(b.out) > len(b.in) {
			b.rank = slices.MinFunc(b.out, func(x, y *block) int { return cmp.Compare(x.rank, y.rank) }).rank - 1
		}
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

// untangle orders each rank by the mean place of its neighbours, sweeping to
// and fro, and keeps the order with the fewest crossings.
func (p *part) untangle() {
	snapshot := func() (ranks [][]*block) {
		for _, rank := range p.ranks {
			ranks = append(ranks, slices.Clone(rank))
		}
		return ranks
	}
	best, fewest := snapshot(), p.crossings()
	for sweep := 0; sweep < 12 && fewest > 0; sweep++ {
		for i := range p.ranks {
			if sweep%2 == 0 {
				sortByNeighbours(p.ranks[len(p.ranks)-1-i], after)
			} else {
				sortByNeighbours(p.ranks[i], before)
			}
		}
		for _, rank := range p.ranks {
			swapNeighbours(rank)
		}
		if n := p.crossings(); n < fewest {
			best, fewest = snapshot(), n
		}
	}
	p.ranks = best
	for _, rank := range p.ranks {
		number(rank)
	}
}

func number(rank []*block) {
	for i, b := range rank {
		b.place = i
	}
}

// sortByNeighbours leaves a block that has no neighbour on that side where it is.
func sortByNeighbours(rank []*block, side func(*block) []*block) {
	type keyed struct {
		*block
		sum, count int
	}
	var moving []keyed
	for _, b := range rank {
		k := keyed{block: b, count: len(side(b))}
		for _, n := range side(b) {
			k.sum += n.place
		}
		if k.count > 0 {
			moving = append(moving, k)
		}
	}
	slices.SortStableFunc(moving, func(a, b keyed) int { return cmp.Compare(a.sum*b.count, b.sum*a.count) })
	for i, b := range rank {
		if len(side(b)) > 0 {
			rank[i], moving = moving[0].block, moving[1:]
		}
	}
	number(rank)
}

// swapNeighbours exchanges adjacent blocks wherever that undoes crossings.
func swapNeighbours(rank []*block) {
	gain := func(upper, lower []*block) (n int) {
		for _, u := range upper {
			for _, l := range lower {
				n += cmp.Compare(u.place, l.place)
			}
		}
		return n
	}
	for i := 1; i < len(rank); i++ {
		for j := i; j > 0 && gain(rank[j-1].in, rank[j].in)+gain(rank[j-1].out, rank[j].out) > 0; j-- {
			rank[j-1], rank[j] = rank[j], rank[j-1]
		}
	}
	number(rank)
}

func (p *part) crossings() (n int) {
	for r, rank := range p.ranks[:len(p.ranks)-1] {
		// A Fenwick tree counts the wires so far that end at or above each place.
		tree, seen := make([]int, len(p.ranks[r+1])+1), 0
		for _, b := range rank {
			for _, to := range b.out {
				n += seen
				for i := to.place + 1; i > 0; i -= i & -i {
					n -= tree[i]
				}
			}
			for _, to := range b.out {
				seen++
				for i := to.place + 1; i < len(tree); i += i & -i {
					tree[i]++
				}
			}
		}
	}
	return n
}
