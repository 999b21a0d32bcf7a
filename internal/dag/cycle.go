package dag

import (
	"math/rand/v2"
	"slices"

	"github.com/dominikbraun/graph"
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
	// The library fails only on a vertex that it was not given. Any cycle would do then.
	if shorter, err := g.shortestCycle(stuck, path[0]); err == nil && shorter != nil {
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
func (g *Graph) shortestCycle(stuck []bool, start int) ([]int, error) {
	whole, err := g.subgraph(stuck, -1)
	if err != nil {
		return nil, err
	}
	components, err := graph.StronglyConnectedComponents(whole)
	if err != nil {
		return nil, err
	}
	tangle := make([]bool, g.Len())
	for _, component := range components {
		if !slices.Contains(component, key(start)) {
			continue
		}
		if len(component) > maxShortened {
			return nil, nil
		}
		for _, k := range component {
			tangle[vertex(k)] = true
		}
	}
	opened, err := g.subgraph(tangle, start)
	if err != nil {
		return nil, err
	}
	keys, err := graph.ShortestPath(opened, key(start), key(g.Len()))
	if err != nil {
		return nil, err
	}
	path := make([]int, len(keys)-1)
	for i := range path {
		path[i] = vertex(keys[i])
	}
	return path, nil
}

// The library's components lose the zero key, so its keys start at one.
func key(v int) int    { return v + 1 }
func vertex(k int) int { return k - 1 }

// subgraph hands the chosen vertices to the library. Edges into cut lead to the
// extra vertex g.Len() instead, which turns the cycles through cut into paths.
func (g *Graph) subgraph(chosen []bool, cut int) (graph.Graph[int, int], error) {
	sub := graph.New(graph.IntHash, graph.Directed(), graph.Weighted())
	for v := range g.Len() + 1 {
		if v == g.Len() || chosen[v] {
			if err := sub.AddVertex(key(v)); err != nil {
				return nil, err
			}
		}
	}
	// Between equal paths the library chooses by map order. A fixed jitter, too
	// small to outweigh an edge, leaves it no equal paths.
	const jitter = 1 << 18
	random := rand.New(rand.NewPCG(1, 1))
	added := map[Edge]bool{}
	for _, e := range g.edges {
		if !chosen[e.From] || !chosen[e.To] || added[e] {
			continue
		}
		added[e] = true
		if e.To == cut {
			e.To = g.Len()
		}
		weight := graph.EdgeWeight(jitter*maxShortened + random.IntN(jitter))
		if err := sub.AddEdge(key(e.From), key(e.To), weight); err != nil {
			return nil, err
		}
	}
	return sub, nil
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
