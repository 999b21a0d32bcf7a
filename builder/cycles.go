package builder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/dag"
	"github.com/planrun/planrun/resource"
)

// untangle makes the graph acyclic by dropping soft edges, or reports the cycle
// of hard ones.
func (b *builder) untangle() bool {
	view := b.view(b.edges)
	if _, acyclic := view.Order(); acyclic {
		return true
	}
	firm := slices.DeleteFunc(slices.Clone(b.edges), func(e edge) bool { return e.rank < hard })
	if cycle := b.view(firm).Cycle(); cycle != nil {
		b.problems = append(b.problems, b.explain(firm, cycle))
		return false
	}
	dropped := b.giveWay(components(view))
	kept := b.edges[:0]
	for i, e := range b.edges {
		if !dropped[i] {
			kept = append(kept, e)
		} else if e.rank == rankEssential {
			b.warnEssential(e.why)
		}
	}
	b.edges = kept
	return true
}

func (b *builder) warnEssential(w why) {
	b.warnings = append(b.warnings, resource.Problem{Source: w.source, Message: "the declared order overrides this one: " + w.reason})
}

func (b *builder) explain(edges []edge, cycle []int) resource.Problem {
	var p resource.Problem
	var text strings.Builder
	fmt.Fprintf(&text, "the declared order has a cycle:\n    %s", b.ops[edges[cycle[0]].From])
	for _, i := range cycle {
		e := edges[i]
		fmt.Fprintf(&text, "\n  → %s: %s", b.ops[e.To], e.reason)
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
func (b *builder) giveWay(component []int) map[int]bool {
	var byRank [hard + 2][]int
	for i, e := range b.edges {
		if component[e.From] == component[e.To] {
			byRank[e.rank] = append(byRank[e.rank], i)
		}
	}
	// The budget keeps a huge tangle linear; past it, suspects are simply dropped.
	kept := search{next: make([][]int, len(b.ops)), seen: make([]int, len(b.ops)), budget: 100_000 + 16*len(b.edges)}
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
			trial = append(trial, b.edges[i].Edge)
		}
		kept.component = components(dag.New(len(b.ops), trial))
		for _, i := range candidates {
			if e := b.edges[i].Edge; kept.component[e.From] == kept.component[e.To] && kept.mayReach(e.To, e.From) {
				dropped[i] = true
			} else {
				keep(e)
			}
		}
	}
	return dropped
}

// search looks for paths that stay within one strongly connected component.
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

// components numbers the strongly connected components, by Kosaraju's two passes.
func components(g *dag.Graph) []int {
	finished, visited := make([]int, 0, g.Len()), make([]bool, g.Len())
	followed := make([]int, g.Len())
	var stack []int
	for root := range g.Len() {
		if !visited[root] {
			visited[root], stack = true, append(stack, root)
		}
		for len(stack) > 0 {
			v := stack[len(stack)-1]
			if next := g.Successors(v); followed[v] == len(next) {
				finished, stack = append(finished, v), stack[:len(stack)-1]
			} else if w := next[followed[v]]; visited[w] {
				followed[v]++
			} else {
				visited[w], stack = true, append(stack, w)
			}
		}
	}
	component := make([]int, g.Len())
	for _, root := range slices.Backward(finished) {
		if component[root] == 0 {
			component[root], stack = root+1, append(stack, root)
		}
		for len(stack) > 0 {
			v := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			for _, w := range g.Predecessors(v) {
				if component[w] == 0 {
					component[w], stack = root+1, append(stack, w)
				}
			}
		}
	}
	return component
}
