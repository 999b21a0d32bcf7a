package diagram

import (
	"github.com/planrun/planrun/internal/text"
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
	// wave is the number of gates on the longest path to the node.
	wave int
	// alone is one more than the index of a node that shares its group with none.
	alone int
}

// grain says what keeps nodes in different groups, besides section and outcome.
type grain struct{ wave, namespace, kind bool }

// Fold returns g if it is within the limits, else g with like nodes gathered
// into groups, as finely as the limits allow.
func (g *Graph) Fold(limits Limits) *Graph {
	folded := g
	for _, by := range []grain{{true, true, true}, {wave: true, kind: true}, {namespace: true, kind: true}, {kind: true}, {}} {
		if folded.fits(limits) {
			break
		}
		// Groups are for an overview, and many hundreds of them give none.
		limits = Limits{min(limits.Nodes, 200), min(limits.Edges, 300)}
		folded = g.fold(by)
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

func (g *Graph) fold(by grain) *Graph {
	out := &Graph{Title: g.Title, Summary: g.Summary + ", folded into groups", Sections: g.Sections, Simulated: g.Simulated, Release: g.Release}
	var members [][]int
	var keys []groupKey
	index, groupOf, spared := map[groupKey]int{}, make([]int, len(g.Nodes)), 0
	waves := g.waves()
	for i := range g.Nodes {
		n := &g.Nodes[i]
		key := by.key(n, waves[i])
		if (n.Focused || n.Outcome == plan.Failed) && n.Outside == "" && spared < maxSpared {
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
		if by.kind || e.From < e.To {
			out.Edges = append(out.Edges, e)
		}
	}
	out.Edges = distinct(out.Edges)
	out.tidy()
	return out
}

func (g *Graph) waves() []int {
	waves := make([]int, len(g.Nodes))
	for _, e := range g.Edges {
		wave := waves[e.From]
		if g.Nodes[e.From].Role == Gate {
			wave++
		}
		waves[e.To] = max(waves[e.To], wave)
	}
	return waves
}

func (by grain) key(n *Node, wave int) groupKey {
	key := groupKey{section: n.Section, outcome: n.Outcome}
	if by.wave {
		key.wave = wave
	}
	switch {
	case !by.kind:
		key.section = min(n.Section, maxSpared) // an embedder's plan may have any number of phases
	case n.Role == Boundary:
		key.kind, key.outcome = "boundary", ""
	case n.Role == Gate:
		key.kind, key.outcome = "barrier", ""
	case n.Role == Release:
		key.kind, key.verb = "release", n.Verb
	case by.namespace:
		key.namespace, key.kind, key.verb = n.Namespace, n.Kind, n.Verb
	default:
		key.kind, key.verb = n.Kind, n.Verb
	}
	return key
}

func (g *Graph) group(key groupKey, members []int) Node {
	if len(members) == 1 && g.Nodes[members[0]].Section == key.section {
		alone := g.Nodes[members[0]]
		alone.Members = members
		return alone
	}
	first := &g.Nodes[members[0]]
	out := Node{Role: Group, Section: key.section, Namespace: first.Namespace, Kind: key.kind, Verb: key.verb, Outcome: key.outcome, Members: members, Outside: first.Outside}
	for _, i := range members {
		n := &g.Nodes[i]
		out.Critical, out.Destructive = out.Critical || n.Critical, out.Destructive || n.Destructive
		if n.Namespace != out.Namespace {
			out.Namespace = ""
		}
	}
	out.Name = text.Count(len(members), "item")
	return out
}
