package diagram

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
)

// contract takes junctions, which are barriers and folded bookkeeping, out of the graph
// wherever joining their neighbours
// directly adds no edge. The others stay as one node each, never n×m edges.
func (g *Graph) contract(junction []bool) {
	n := len(g.Nodes)
	in, out := make([]map[int]Edge, n), make([]map[int]Edge, n)
	link := func(e Edge) {
		if e.From == e.To {
			return
		}
		if old, ok := out[e.From][e.To]; ok {
			e = combine(old, e)
		}
		if out[e.From] == nil {
			out[e.From] = map[int]Edge{}
		}
		if in[e.To] == nil {
			in[e.To] = map[int]Edge{}
		}
		out[e.From][e.To], in[e.To][e.From] = e, e
	}
	graph := graphOf(n, g.Edges)
	for i, redundant := range graph.Implied() {
		if e := g.Edges[i]; !redundant || !junction[e.From] && !junction[e.To] {
			link(e)
		}
	}

	// Removing a chain of junctions one by one copies the same edges each time, so the work is bounded.
	budget := 20*len(g.Edges) + 1000
	gone := make([]bool, n)
	sorted := graph.Sorted()
	for changed := true; changed; {
		changed = false
		for _, j := range sorted {
			cost := len(in[j]) * len(out[j])
			if !junction[j] || gone[j] || len(in[j]) > 1 && len(out[j]) > 1 || cost > budget {
				continue
			}
			budget -= cost
			gone[j], changed = true, true
			before, after := byNode(in[j]), byNode(out[j])
			for _, e := range before {
				delete(out[e.From], j)
			}
			for _, e := range after {
				delete(in[e.To], j)
				for _, first := range before {
					link(g.through(first, e))
				}
			}
			in[j], out[j] = nil, nil
		}
		slices.Reverse(sorted)
	}

	g.Edges = nil
	for _, edges := range out {
		g.Edges = append(g.Edges, byNode(edges)...)
	}
	g.placeJunctions(junction, gone, in, out)
	g.renumber(slices.DeleteFunc(lo.Range(n), func(i int) bool { return gone[i] }))
}

// placeJunctions puts each remaining junction in the section of its last predecessor.
// It is a Boundary if all that waits for it is in later sections, and else a Gate.
func (g *Graph) placeJunctions(junction, gone []bool, in, out []map[int]Edge) {
	sorted := graphOf(len(g.Nodes), g.Edges).Sorted()
	sorted = slices.DeleteFunc(sorted, func(j int) bool { return !junction[j] || gone[j] })
	for _, j := range sorted {
		g.Nodes[j].Section = 0
		for from := range in[j] {
			g.Nodes[j].Section = max(g.Nodes[j].Section, g.Nodes[from].Section)
		}
	}
	for _, j := range slices.Backward(sorted) {
		g.Nodes[j].Role = Boundary
		for to := range out[j] {
			if next := &g.Nodes[to]; next.Section <= g.Nodes[j].Section && next.Role != Boundary {
				g.Nodes[j].Role = Gate
			}
		}
	}
}

func byNode(edges map[int]Edge) []Edge {
	out := make([]Edge, 0, len(edges))
	for _, k := range slices.Sorted(maps.Keys(edges)) {
		out = append(out, edges[k])
	}
	return out
}

// through joins two edges that meet at a junction. The one with the stronger origin
// gives the reason, unless the other is the structural edge between two sections.
func (g *Graph) through(first, second Edge) Edge {
	e, other := second, first
	if strength(first.Origin) > strength(second.Origin) {
		e, other = first, second
	}
	if other.Origin == plan.Structural && e.Origin != plan.Structural && g.Nodes[first.From].Section != g.Nodes[second.To].Section {
		e = other
	}
	e.From, e.To, e.firm = first.From, second.To, false
	return e
}
