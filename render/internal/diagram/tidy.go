package diagram

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/dag"
)

// maxReasons bounds the reasons kept for an edge that stands for many.
const maxReasons = 8

// graphOf gives the graph of n nodes. Unlike a plan's, it may have cycles: merging operations into nodes can close one.
func graphOf(n int, edges []Edge) *dag.Graph {
	return dag.New(n, lo.Map(edges, func(e Edge, _ int) dag.Edge { return dag.Edge{From: e.From, To: e.To} }))
}

// tidy sorts the nodes, sets redundant edges aside and drops empty sections.
func (g *Graph) tidy() {
	sorted := graphOf(len(g.Nodes), g.Edges).Sorted()
	slices.SortStableFunc(sorted, func(a, b int) int { return cmp.Compare(g.Nodes[a].Section, g.Nodes[b].Section) })
	g.renumber(sorted)

	all := g.Edges
	slices.SortFunc(all, func(a, b Edge) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From)) })
	g.Edges, g.Implied = nil, nil
	for i, redundant := range graphOf(len(g.Nodes), all).Implied() {
		if redundant && !all[i].firm {
			g.Implied = append(g.Implied, all[i])
		} else {
			g.Edges = append(g.Edges, all[i])
		}
	}

	var used []Section
	last := -1
	for i := range g.Nodes {
		n := &g.Nodes[i]
		if n.Section != last {
			last = n.Section
			used = append(used, g.Sections[last])
		}
		n.Section = len(used) - 1
	}
	g.Sections = used
}

// renumber keeps the given nodes, in the given order. No edge may touch another.
func (g *Graph) renumber(keep []int) {
	index := make([]int, len(g.Nodes))
	nodes := make([]Node, len(keep))
	for i, old := range keep {
		index[old], nodes[i] = i, g.Nodes[old]
	}
	g.Nodes = nodes
	for i, e := range g.Edges {
		g.Edges[i].From, g.Edges[i].To = index[e.From], index[e.To]
	}
}

// distinct drops loops, and makes one edge of those between the same two nodes.
func distinct(edges []Edge) []Edge {
	var out []Edge
	index := map[dag.Edge]int{}
	for _, e := range edges {
		key := dag.Edge{From: e.From, To: e.To}
		if at, ok := index[key]; ok {
			out[at] = combine(out[at], e)
		} else if e.From != e.To {
			index[key] = len(out)
			out = append(out, e)
		}
	}
	return out
}

func combine(a, b Edge) Edge {
	if strength(b.Origin) > strength(a.Origin) {
		a, b = b, a
	}
	a.firm, a.Critical = a.firm || b.firm, a.Critical || b.Critical
	for _, r := range b.Reasons {
		if len(a.Reasons) < maxReasons && !slices.Contains(a.Reasons, r) {
			a.Reasons = append(slices.Clip(a.Reasons), r)
		}
	}
	return a
}

func strength(o plan.Origin) int {
	switch o {
	case plan.Declared:
		return 2
	case plan.Inferred:
		return 1
	}
	return 0
}
