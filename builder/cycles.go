package builder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/plan/dag"
	"github.com/planrun/planrun/resource"
)

// untangle makes the graph acyclic by dropping soft edges, or reports the cycle
// of hard ones.
func (g *graph) untangle(r *run) bool {
	view := g.view(g.edges)
	if _, acyclic := view.Order(); acyclic {
		return true
	}
	firm := slices.DeleteFunc(slices.Clone(g.edges), func(e edge) bool { return e.rank < hard })
	if cycle := g.view(firm).Cycle(); cycle != nil {
		r.problems = append(r.problems, g.explain(firm, cycle))
		return false
	}
	dropped := g.giveWay(view.Components())
	kept := g.edges[:0]
	for i, e := range g.edges {
		if !dropped[i] {
			kept = append(kept, e)
		} else if e.rank == rankEssential {
			r.warnings = append(r.warnings, e.overridden())
		}
	}
	g.edges = kept
	return true
}

// overridden is the warning about an edge without which the server may refuse a write.
func (w why) overridden() resource.Problem {
	return resource.Problem{Source: w.source, Message: "the declared order overrides this one: " + w.reason}
}

func (g *graph) explain(edges []edge, cycle []int) resource.Problem {
	var p resource.Problem
	var text strings.Builder
	fmt.Fprintf(&text, "the declared order has a cycle:\n    %s", g.ops[edges[cycle[0]].From])
	for _, i := range cycle {
		e := edges[i]
		fmt.Fprintf(&text, "\n  → %s: %s", g.ops[e.To], e.reason)
		if e.source.File != "" {
			fmt.Fprintf(&text, " (%s)", e.source)
			p.Source = e.source
		}
	}
	p.Message = text.String()
	return p
}

// giveWay picks the edges to drop. Rank by rank, from the top, it sets aside
// those that lie on a cycle, and then takes back each that closes none.
func (g *graph) giveWay(component []int) map[int]bool {
	var byRank [hard + 2][]int
	for i, e := range g.edges {
		if component[e.From] == component[e.To] {
			byRank[e.rank] = append(byRank[e.rank], i)
		}
	}
	// The budget keeps a huge tangle linear; past it, suspects are simply dropped.
	kept := search{next: make([][]int, len(g.ops)), seen: make([]int, len(g.ops)), budget: 100_000 + 16*len(g.edges)}
	var ends []dag.Edge
	dropped := map[int]bool{}
	keep := func(e dag.Edge) {
		ends = append(ends, e)
		kept.next[e.From] = append(kept.next[e.From], e.To)
	}
	for _, candidates := range slices.Backward(byRank[:]) {
		if len(candidates) == 0 {
			continue
		}
		trial := slices.Clone(ends)
		for _, i := range candidates {
			trial = append(trial, g.edges[i].Edge)
		}
		kept.component = dag.New(len(g.ops), trial).Components()
		for _, i := range candidates {
			if e := g.edges[i].Edge; kept.component[e.From] == kept.component[e.To] && kept.mayReach(e.To, e.From) {
				dropped[i] = true
			} else {
				keep(e)
			}
		}
	}
	return dropped
}

// search looks for paths that stay within one strongly connected component. The
// graph library's PreventCycles would walk the whole graph for each edge.
type search struct {
	next            [][]int
	component, seen []int
	round, budget   int
}

func (s *search) mayReach(from, to int) bool {
	s.round++
	for stack := []int{from}; len(stack) > 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if s.budget -= 1 + len(s.next[v]); v == to || s.budget < 0 {
			return true
		}
		for _, w := range s.next[v] {
			if s.seen[w] != s.round && s.component[w] == s.component[to] {
				s.seen[w] = s.round
				stack = append(stack, w)
			}
		}
	}
	return false
}
