package view

import (
	"github.com/planrun/planrun/plan"
)

// Limits is how much a format can draw.
type Limits struct{ Nodes, Edges int }

// maxSpared bounds the failed and focused nodes that stay out of the groups.
const maxSpared = 40

// groupKey is what the members of a group have in common.
type groupKey struct {
	section               int
	namespace, kind, verb string
	outcome               plan.Outcome
	// alone is one more than the index of a node that shares its group with none.
	alone int
}

// Fold returns g if it is within the limits, else g with like nodes gathered
// into groups: by namespace and kind, then by kind, then by phase alone.
func (g *Graph) Fold(limits Limits) *Graph {
	folded := g
	for level := 0; level < 4 && !folded.fits(limits); level++ {
		folded = g.fold(level)
	}
	return folded
}

func (g *Graph) fits(limits Limits) bool {
	if len(g.Nodes) > limits.Nodes || len(g.Edges) > limits.Edges {
		return false
	}
	// A layout's work grows with the ranks that the edges pass through.
	rank, spans := make([]int, len(g.Nodes)), 0
	for _, e := range g.Edges {
		if e.From < e.To {
			rank[e.To] = max(rank[e.To], rank[e.From]+1)
		}
	}
	for _, e := range g.Edges {
		if !g.Phased(e) {
			spans += max(rank[e.To]-rank[e.From], rank[e.From]-rank[e.To])
		}
	}
	return spans <= 5*limits.Edges
}

func (g *Graph) fold(level int) *Graph {
	out := &Graph{Title: g.Title, Summary: g.Summary + ", folded into groups", Sections: g.Sections, Simulated: g.Simulated}
	var members [][]int
	var keys []groupKey
	index, groupOf, spared := map[groupKey]int{}, make([]int, len(g.Nodes)), 0
	for i := range g.Nodes {
		n := &g.Nodes[i]
		key := keyAt(level, n)
		if (n.Focused || n.Outcome == plan.Failed) && spared < maxSpared {
			key.alone, spared = i+1, spared+1
		}
		at, ok := index[key]
		if !ok {
			at, index[key] = len(keys), len(keys)
			keys, members = append(keys, key), append(members, nil)
		}
		groupOf[i], members[at] = at, append(members[at], i)
	}
	for at, key := range keys {
		out.Nodes = append(out.Nodes, g.group(key, members[at]))
	}
	for _, e := range g.Edges {
		e.From, e.To, e.firm = groupOf[e.From], groupOf[e.To], false
		// Groups can all wait for each other; at the last resort only one direction is drawn.
		if level < 2 || e.From < e.To {
			out.Edges = append(out.Edges, e)
		}
	}
	out.Edges = distinct(out.Edges)
	out.tidy()
	return out
}

func keyAt(level int, n *Node) groupKey {
	key := groupKey{section: n.Section, outcome: n.Outcome}
	switch {
	case level == 3 && n.Section > maxSpared:
		key.section = maxSpared // an embedder's plan may have any number of phases
	case level >= 2:
	case n.Barrier():
		key.kind, key.outcome = "barrier", ""
	case level == 1:
		key.kind, key.verb = n.Kind, n.Verb
	default:
		key.namespace, key.kind, key.verb = n.Namespace, n.Kind, n.Verb
	}
	return key
}

func (g *Graph) group(key groupKey, members []int) Node {
	if len(members) == 1 && g.Nodes[members[0]].Section == key.section {
		return g.Nodes[members[0]]
	}
	first := &g.Nodes[members[0]]
	out := Node{Role: Group, Section: key.section, Namespace: first.Namespace, Kind: key.kind, Verb: key.verb, Outcome: key.outcome}
	for _, i := range members {
		n := &g.Nodes[i]
		out.Members = append(out.Members, n.Label())
		out.Critical, out.Destructive = out.Critical || n.Critical, out.Destructive || n.Destructive
		if n.Namespace != out.Namespace {
			out.Namespace = ""
		}
	}
	out.Name = Count(len(members), "item")
	return out
}
