package plan

import (
	"errors"
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// CriticalPath returns the chain of steps that decided how long the run took,
// first to last. It leads back from the step that ended last, each time through
// the dependency that ended last. Steps that never ran have no part in it.
func (p *Plan) CriticalPath(r *Result) []Step {
	if r == nil {
		return nil
	}
	ran := make(map[string]*Step, len(r.Steps))
	for i := range r.Steps {
		if !r.Steps[i].Ended.IsZero() {
			ran[r.Steps[i].Operation] = &r.Steps[i]
		}
	}
	// Of two that ended in the same instant, the later in the list wins: in a
	// topological order that is the dependant.
	latest := func(vertices []int) (vertex int, last *Step) {
		for _, v := range vertices {
			if step := ran[p.Operations[v].ID]; step != nil && (last == nil || !step.Ended.Before(last.Ended)) {
				vertex, last = v, step
			}
		}
		return vertex, last
	}
	g, _ := p.Graph()
	order, _ := g.Order()
	var path []Step
	for v, step := latest(order); step != nil; v, step = latest(g.Predecessors(v)) {
		path = append(path, *step)
	}
	slices.Reverse(path)
	return path
}

// Chain returns the edges of a shortest path from an operation on a resource that
// first selects to one on a resource that then selects, or nil if there is none.
// A cleanup is neither's own work, and so ends no chain.
func (p *Plan) Chain(first, then resource.Selector) []Edge {
	var from, to []int
	for v, op := range p.Operations {
		switch {
		case op.Resource.Kind == "" || op.Cause == operation.CauseCleanup:
		// Where both select a resource, the selector that names it has it.
		case then.Matches(op.Resource) && (then.Name != "" || !first.Matches(op.Resource)):
			to = append(to, v)
		case first.Matches(op.Resource):
			from = append(from, v)
		}
	}
	g, _ := p.Graph()
	path := g.PathBetween(from, to)
	between := map[[2]string]Edge{}
	for _, e := range p.Edges {
		if key := [2]string{e.From, e.To}; between[key].Origin != Declared {
			between[key] = e
		}
	}
	var chain []Edge
	for i := 1; i < len(path); i++ {
		chain = append(chain, between[[2]string{p.Operations[path[i-1]].ID, p.Operations[path[i]].ID}])
	}
	return chain
}

// Simulate returns the result of a run in which the operations with these ids
// fail, what depends on them is skipped, and the rest succeeds. One of them that
// depends on another is skipped. The result has no times.
func (p *Plan) Simulate(failed ...string) *Result {
	fails := make(map[string]bool, len(failed))
	for _, id := range failed {
		fails[id] = true
	}
	steps := make([]Step, len(p.Operations))
	for v := range steps {
		steps[v] = Step{Operation: p.Operations[v].ID, Outcome: Skipped}
	}
	g, _ := p.Graph()
	order, _ := g.Order()
	for _, v := range order {
		step := &steps[v]
		for _, w := range g.Predecessors(v) {
			if step.BlockedBy = steps[w].BlockedBy; steps[w].Outcome == Failed {
				step.BlockedBy = steps[w].Operation
			}
			if step.BlockedBy != "" {
				break
			}
		}
		switch {
		case step.BlockedBy != "":
		case fails[step.Operation]:
			step.Outcome, step.Attempts, step.Err, step.Error = Failed, 1, errSimulated, errSimulated.Error()
		default:
			step.Outcome, step.Attempts = Succeeded, 1
		}
	}
	return &Result{Steps: steps}
}

var errSimulated = errors.New("simulated failure")
