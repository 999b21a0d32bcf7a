package dag

import (
	"slices"

	"github.com/samber/lo"
)

// maxShortened is the largest tangle in which the shortest cycle is looked for:
// the library builds a path in time quadratic in its length.
const maxShortened = 4096

// Cycle returns the indices of the edges of one cycle, in their order along it,
// or nil if there is none. The cycle is a short one, and the same on each call.
func (g *Graph) Cycle() []int {
	order, acyclic := g.Order()
	if acyclic {
		return nil
	}
	stuck := slices.Repeat([]bool{true}, g.Len())
	for _, v := range order {
		stuck[v] = false
	}
	path := g.anyCycle(stuck)
	if shorter := g.shortestCycle(path[0]); len(shorter) > 0 {
		path = shorter
	}
	return g.edgesAlong(path)
}

// anyCycle walks backwards, which cannot end: each stuck vertex has a stuck
// predecessor. The cycle starts at its lowest vertex.
func (g *Graph) anyCycle(stuck []bool) []int {
	var walk []int
	seenAt := make([]int, g.Len())
	v := slices.Index(stuck, true)
	for seenAt[v] == 0 {
		walk = append(walk, v)
		seenAt[v] = len(walk)
		before := g.Predecessors(v)
		v = before[slices.IndexFunc(before, func(w int) bool { return stuck[w] })]
	}
	walk = walk[seenAt[v]-1:]
	slices.Reverse(walk)
	lowest := slices.Index(walk, slices.Min(walk))
	return slices.Concat(walk[lowest:], walk[:lowest])
}

// shortestCycle returns the shortest cycle through start, or nil in a tangle
// that is too large.
func (g *Graph) shortestCycle(start int) []int {
	component := g.Components()
	tangle := lo.Map(component, func(c, _ int) bool { return c == component[start] })
	if lo.Count(tangle, true) > maxShortened {
		return nil
	}
	// Edges into start lead to an extra vertex instead, which turns its cycles into paths.
	opened := lo.FilterMap(g.edges, func(e Edge, _ int) (Edge, bool) {
		inside := tangle[e.From] && tangle[e.To]
		if e.To == start {
			e.To = g.Len()
		}
		return e, inside
	})
	return lo.DropRight(New(g.Len()+1, opened).Path(start, g.Len()), 1)
}

func (g *Graph) edgesAlong(cycle []int) []int {
	place := make(map[Edge]int, len(cycle))
	for i, v := range cycle {
		place[Edge{v, cycle[(i+1)%len(cycle)]}] = i
	}
	indices := make([]int, len(cycle))
	for index, e := range slices.Backward(g.edges) {
		if i, ok := place[e]; ok {
			indices[i] = index
		}
	}
	return indices
}
