package diagram

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Focus cuts a plan down to the selected resources, what they wait for and what
// waits for them. It leaves p as it is.
func Focus(p *plan.Plan, focus []resource.Selector) (*plan.Plan, error) {
	if len(focus) == 0 {
		return p, nil
	}
	var seeds []int
	found := map[resource.ID]bool{}
	for i, op := range p.Operations {
		if matches(focus, op.Resource) {
			seeds, found[op.Resource] = append(seeds, i), true
		}
	}
	for _, c := range p.Changes {
		if matches(focus, c.Resource) {
			found[c.Resource] = true
		}
	}
	if err := checkFocus(focus, found); err != nil {
		return nil, err
	}

	graph, _ := p.Graph()
	after, before := graph.Reach(seeds), graph.Reversed().Reach(seeds)
	keeps := func(i int) bool { return before[i] || after[i] }
	type located struct {
		target operation.Target
		id     resource.ID
	}
	kept := map[located]bool{}
	part := *p
	part.Operations, part.Edges = nil, nil
	for i, op := range p.Operations {
		if keeps(i) {
			part.Operations, kept[located{op.Target, op.Resource}] = append(part.Operations, op), true
		}
	}
	for i, a := range graph.Edges() {
		if keeps(a.From) && keeps(a.To) {
			part.Edges = append(part.Edges, p.Edges[i])
		}
	}
	part.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(c plan.Change) bool {
		return !found[c.Resource] && !kept[located{cmp.Or(c.Target, p.Target()), c.Resource}] && !kept[located{id: c.Resource}]
	})
	return &part, nil
}

func checkFocus(focus []resource.Selector, found map[resource.ID]bool) error {
	var problems resource.Problems
	for _, s := range focus {
		hit := false
		for id := range found {
			hit = hit || s.Matches(id)
		}
		if !hit {
			problems = append(problems, resource.Problem{
				Message: fmt.Sprintf("cannot focus on %s: nothing in the plan matches it", redact.Text(s.String())),
			})
		}
	}
	if problems != nil {
		return problems
	}
	return nil
}

func matches(focus []resource.Selector, id resource.ID) bool {
	return id.Kind != "" && slices.ContainsFunc(focus, func(s resource.Selector) bool { return s.Matches(id) })
}
