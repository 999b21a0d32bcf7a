package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan/dag"
	"github.com/planrun/planrun/resource"
)

// maxCycleLines keeps the message about a very long cycle readable.
const maxCycleLines = 100

// Graph has a vertex for each operation, in their order. It reports false if an
// id repeats or an edge names no operation: see [dag.Named].
func (p *Plan) Graph() (g *dag.Graph, sound bool) {
	return dag.Named(
		len(p.Operations), func(v int) string { return p.Operations[v].ID },
		len(p.Edges), func(e int) (string, string) { return p.Edges[e].From, p.Edges[e].To },
	)
}

// Validate checks that the plan can run: each operation has a kind and an id of
// its own, each edge joins two of them, and there is no cycle. Its error is
// [resource.Problems], and so matches [resource.ErrInvalid].
func (p *Plan) Validate() error {
	if p == nil {
		return resource.Problems{{Message: "there is no plan"}}
	}
	var problems resource.Problems
	for i := range p.Operations {
		switch op := &p.Operations[i]; {
		case op.ID == "":
			problems = append(problems, resource.Problem{Object: op.Resource, Message: fmt.Sprintf("operation %d has no id", i+1)})
		case op.Kind == "":
			problems = append(problems, resource.Problem{Object: op.Resource, Message: fmt.Sprintf("operation %q has no kind", op.ID)})
		}
	}
	if g, sound := p.Graph(); !sound {
		problems = append(problems, p.namingProblems()...)
	} else if cycle := g.Cycle(); cycle != nil {
		problems = append(problems, p.cycleProblem(cycle))
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

func (p *Plan) namingProblems() (problems resource.Problems) {
	count := make(map[string]int, len(p.Operations))
	for _, op := range p.Operations {
		if count[op.ID]++; count[op.ID] == 2 {
			problems = append(problems, resource.Problem{Message: fmt.Sprintf("more than one operation has the id %q", op.ID)})
		}
	}
	for _, e := range p.Edges {
		for _, id := range slices.Compact([]string{e.From, e.To}) {
			if count[id] == 0 {
				problems = append(problems, resource.Problem{
					Source:  e.Source,
					Message: fmt.Sprintf("edge from %q to %q: no operation has the id %q", e.From, e.To, id),
				})
			}
		}
	}
	return problems
}

func (p *Plan) cycleProblem(cycle []int) resource.Problem {
	operations := make(map[string]*operation.Operation, len(p.Operations))
	for i := range p.Operations {
		operations[p.Operations[i].ID] = &p.Operations[i]
	}
	var problem resource.Problem
	var text strings.Builder
	fmt.Fprintf(&text, "dependency cycle: each of these must end before the next starts\n     %s", operations[p.Edges[cycle[0]].From])
	for i, index := range cycle {
		e := p.Edges[index]
		if problem.Source.File == "" {
			problem.Source = e.Source
		}
		if i >= maxCycleLines && i < len(cycle)-1 {
			if i == maxCycleLines {
				fmt.Fprintf(&text, "\n  -> (%d more)", len(cycle)-1-maxCycleLines)
			}
			continue
		}
		fmt.Fprintf(&text, "\n  -> %s", operations[e.To])
		if e.Reason != "" {
			fmt.Fprintf(&text, ": %s", e.Reason)
		}
		if e.Source.File != "" {
			fmt.Fprintf(&text, " (%s)", e.Source)
		}
	}
	problem.Message = text.String()
	return problem
}
