package diagram

import (
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// maxTraced is how many failures are followed to all that they block. A step
// behind the others names only the one failure that its result gives.
const maxTraced = 20

// run is a plan's result, indexed by operation id.
type run struct {
	// prefix keeps the keys of its steps apart from those of the plans that follow it.
	prefix   string
	steps    map[string]plan.Step
	path     []plan.Step
	critical map[string]bool
	// blockers holds the keys of the failed and cancelled steps that a skipped one depends on.
	blockers map[string][]string
}

func runOf(p *plan.Plan, r *plan.Result, prefix string) run {
	out := run{prefix: prefix, steps: map[string]plan.Step{}, critical: map[string]bool{}, blockers: map[string][]string{}}
	if r == nil {
		return out
	}
	for _, s := range r.Steps {
		if out.steps[s.Operation] = s; s.BlockedBy != "" {
			out.blockers[s.Operation] = []string{prefix + s.BlockedBy}
		}
	}
	if r.Ended.After(r.Started) {
		out.path = p.CriticalPath(r)
	}
	for _, s := range out.path {
		out.critical[s.Operation] = true
	}
	out.trace(p)
	return out
}

// trace adds the further failures that a skipped step depends on.
func (r run) trace(p *plan.Plan) {
	graph, _ := p.Graph()
	traced := 0
	for v, failed := range p.Operations {
		if r.steps[failed.ID].Outcome != plan.Failed {
			continue
		}
		if traced++; traced > maxTraced {
			return
		}
		for _, w := range graph.Descendants(v) {
			if s := r.steps[p.Operations[w].ID]; s.Outcome == plan.Skipped && s.BlockedBy != failed.ID {
				r.blockers[s.Operation] = append(r.blockers[s.Operation], r.prefix+failed.ID)
			}
		}
	}
}

func (r run) stepOf(op operation.Operation) Step {
	title := string(op.Kind)
	if op.Cause != "" {
		title += " (" + string(op.Cause) + ")"
	}
	if op.If != "" {
		title += ", " + op.If.Describe()
	}
	return Step{
		Key: r.prefix + op.ID, Title: redact.Text(title), Waits: op.Kind.Waits(),
		Critical: r.critical[op.ID], Ran: r.steps[op.ID], Blockers: r.blockers[op.ID],
	}
}

// outcomeOf sums up a node's steps. One that began and never finished was cancelled.
func outcomeOf(steps []Step) plan.Outcome {
	var outcome plan.Outcome
	for _, s := range steps {
		switch {
		case s.Ran.Outcome == plan.Failed:
			return plan.Failed
		case s.Cleanup || s.Ran.Outcome == "":
		case outcome == "":
			outcome = s.Ran.Outcome
		case outcome != s.Ran.Outcome:
			outcome = plan.Cancelled
		}
	}
	return outcome
}

// markCritical marks the nodes on the run's critical path, and the edges between them.
func (g *Graph) markCritical(ran run) {
	nodeOf := map[string]int{}
	for i := range g.Nodes {
		for _, s := range g.Nodes[i].Steps {
			if s.Critical && !s.Cleanup {
				nodeOf[s.Key] = i
			}
		}
	}
	var chain []int
	for _, s := range ran.path {
		if n, ok := nodeOf[ran.prefix+s.Operation]; ok {
			chain = append(chain, n)
		}
	}
	g.markChain(chain)
}

func (g *Graph) markChain(chain []int) {
	next, last := map[[2]int]bool{}, -1
	for _, n := range chain {
		g.Nodes[n].Critical = true
		next[[2]int{last, n}], last = true, n
	}
	for i, e := range g.Edges {
		g.Edges[i].Critical = next[[2]int{e.From, e.To}]
	}
}
