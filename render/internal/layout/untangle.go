package layout

import (
	"cmp"
	"slices"
)

// untangle reduces crossings. Sweeps only find a nearby best, so they start from
// the given order and from two walks, and the order with the fewest crossings wins.
func (p *part) untangle() {
	var best [][]*block
	fewest := -1
	keep := func() {
		if n := p.crossings(); fewest < 0 || n < fewest {
			best, fewest = nil, n
			for _, rank := range p.ranks {
				best = append(best, slices.Clone(rank))
			}
		}
	}
	start := p.blocks[0]
	for attempt := 0; attempt < 3 && fewest != 0; attempt++ {
		if attempt > 0 {
			start = p.walk(start)
		}
		keep()
		for sweep := 0; sweep < 6 && fewest > 0; sweep++ {
			p.sweep(sweep%2 == 0)
			keep()
		}
	}
	p.ranks = best
	for _, rank := range p.ranks {
		number(rank)
	}
}

// walk orders the ranks as a breadth-first walk meets their blocks, and gives the farthest.
func (p *part) walk(start *block) *block {
	clear(p.ranks)
	queue, seen := []*block{start}, map[*block]bool{start: true}
	for i := 0; i < len(queue); i++ {
		b := queue[i]
		b.place, p.ranks[b.rank] = len(p.ranks[b.rank]), append(p.ranks[b.rank], b)
		for _, next := range slices.Concat(b.in, b.out) {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return queue[len(queue)-1]
}

// sweep orders each rank by the mean place of its neighbours in the one before.
func (p *part) sweep(leftwards bool) {
	for i := range p.ranks {
		if leftwards {
			sortByNeighbours(p.ranks[len(p.ranks)-1-i], after)
		} else {
			sortByNeighbours(p.ranks[i], before)
		}
	}
	for _, rank := range p.ranks {
		swapNeighbours(rank)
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
