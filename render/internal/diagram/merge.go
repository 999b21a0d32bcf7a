package diagram

import (
	"cmp"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// run is a result, indexed.
type run struct {
	steps    map[string]plan.Step
	path     []plan.Step
	critical map[string]bool
}

func runOf(p *plan.Plan, r *plan.Result) run {
	out := run{steps: map[string]plan.Step{}, critical: map[string]bool{}}
	if r == nil {
		return out
	}
	for _, s := range r.Steps {
		out.steps[s.Operation] = s
	}
	if r.Ended.After(r.Started) {
		out.path = p.CriticalPath(r)
	}
	for _, s := range out.path {
		out.critical[s.Operation] = true
	}
	return out
}

// merged is a plan's operations gathered into nodes.
type merged struct {
	nodes  []Node
	phases []operation.Phase
	// junction marks the nodes that are there only to pass an order on.
	junction []bool
	nodeOf   []int
}

type identity struct {
	id   resource.ID
	hook resource.Event
}

func merge(p *plan.Plan, opts Options, ran run) *merged {
	m := &merged{nodeOf: make([]int, len(p.Operations))}
	byIdentity, byID := map[identity]int{}, map[resource.ID]int{}
	var cleanups []int
	for i, op := range p.Operations {
		step := stepOf(op, ran)
		key := identity{op.Resource, op.Hook}
		n, seen := byIdentity[key]
		switch {
		case op.Resource.Kind == "":
			// A record that went wrong is the news of the run, so it stays.
			wrong := step.Ran.Outcome == plan.Failed || step.Ran.Outcome == plan.Cancelled
			folds := op.Kind == operation.Barrier || op.Kind.Bookkeeping() && !opts.Records && !wrong
			n = m.add(op, folds && !opts.Operations)
		case opts.Operations:
			n = m.add(op, false)
			m.nodes[n].Verb = redact.Text(string(op.Kind))
		case op.Cause == operation.CauseCleanup:
			cleanups = append(cleanups, i)
			continue
		case !seen:
			n = m.add(op, false)
			byIdentity[key], byID[op.Resource] = n, n
		}
		m.attach(i, n, op, step)
	}
	// A cleanup comes after the object's dependants: within the object's node it
	// would close a cycle. So the node lists it, and a junction takes its edges.
	written := len(m.nodes)
	for _, i := range cleanups {
		op := p.Operations[i]
		step := stepOf(op, ran)
		n, ok := byIdentity[identity{op.Resource, op.Hook}]
		if !ok {
			n, ok = byID[op.Resource]
		}
		if !ok {
			n = m.add(op, false)
			byID[op.Resource] = n
		}
		if n >= written {
			m.attach(i, n, op, step)
			continue
		}
		step.Cleanup = true
		m.nodes[n].Steps = append(m.nodes[n].Steps, step)
		m.attach(i, m.add(operation.Operation{Title: "clean-up done", Phase: op.Phase}, true), operation.Operation{}, stepOf(op, ran))
	}
	m.describe(p.Changes, opts.Operations)
	return m
}

func stepOf(op operation.Operation, ran run) Step {
	title := string(op.Kind)
	if op.Cause != "" {
		title += " (" + string(op.Cause) + ")"
	}
	return Step{Title: redact.Text(title), Waits: op.Kind.Waits(), Critical: ran.critical[op.ID], Ran: ran.steps[op.ID]}
}

func (m *merged) add(op operation.Operation, junction bool) int {
	id := op.Resource
	n := Node{
		Resource: id, Kind: redact.Text(id.Kind), Namespace: redact.Text(id.Namespace), Name: redact.Text(id.Name),
		Hook: redact.Text(string(op.Hook)),
	}
	switch {
	case junction || op.Kind == operation.Barrier:
		n.Role, n.Name = Gate, redact.Text(op.String())
	case id.Kind == "":
		n.Role, n.Name, n.Verb = Task, redact.Text(op.String()), redact.Text(string(op.Kind))
	}
	m.nodes = append(m.nodes, n)
	m.phases = append(m.phases, cmp.Or(op.Phase, operation.PhaseMain))
	m.junction = append(m.junction, junction)
	return len(m.nodes) - 1
}

// attach makes operation i part of node n. The node's verb is that of its last write.
func (m *merged) attach(i, n int, op operation.Operation, step Step) {
	m.nodeOf[i] = n
	node := &m.nodes[n]
	node.Steps = append(node.Steps, step)
	if node.Role != Object {
		return
	}
	if op.Manifest != nil && node.Source == "" {
		node.Source = redact.Text(op.Manifest.Source.String())
	}
	switch {
	case !op.Kind.Waits():
		m.phases[n] = cmp.Or(op.Phase, operation.PhaseMain)
		node.Verb = redact.Text(string(op.Kind))
		node.Destructive = op.Kind == operation.Delete
	case node.Verb == "" && op.External:
		node.Verb = "external"
	case node.Verb == "":
		node.Verb = "wait"
	}
}

// describe words each node by its change, and adds the objects that need no operation.
func (m *merged) describe(changes []plan.Change, operations bool) {
	type key struct {
		id   resource.ID
		hook bool
	}
	byKey := map[key]*plan.Change{}
	for i, c := range changes {
		byKey[key{c.Resource, c.Effect == plan.HookRun}] = &changes[i]
	}
	shown := map[resource.ID]bool{}
	for i := range m.nodes {
		n := &m.nodes[i]
		n.Outcome = outcomeOf(n.Steps)
		if n.Role != Object {
			continue
		}
		shown[n.Resource] = true
		if n.Change = byKey[key{n.Resource, n.Hook != ""}]; n.Change != nil {
			n.Source = cmp.Or(n.Source, redact.Text(n.Change.Source.String()))
		}
		switch {
		case operations || n.Destructive:
		case n.Hook != "" && n.Verb != "wait":
			n.Verb = string(plan.HookRun)
		case n.Change != nil:
			n.Verb, n.Destructive = redact.Text(string(n.Change.Effect)), n.Change.Effect == plan.Recreated
		}
	}
	for i, c := range changes {
		if operations || shown[c.Resource] {
			continue
		}
		op := operation.Operation{Resource: c.Resource}
		if c.Effect == plan.Kept {
			op.Phase = operation.PhasePrune
		}
		at := m.add(op, false)
		n := &m.nodes[at]
		n.Change, n.Verb, n.Source = &changes[i], redact.Text(string(c.Effect)), redact.Text(c.Source.String())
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

// edges lifts the plan's edges to the nodes.
func (m *merged) edges(p *plan.Plan) []Edge {
	arcs := arcsOf(p)
	redundant := implied(len(p.Operations), arcs)
	var edges []Edge
	for i, e := range p.Edges {
		origin := cmp.Or(e.Origin, plan.Structural)
		if strength(origin) == 0 {
			origin = plan.Structural
		}
		edges = append(edges, Edge{
			From: m.nodeOf[arcs[i].from], To: m.nodeOf[arcs[i].to], Origin: origin,
			Reasons: []Reason{{redact.Text(e.Reason), redact.Text(e.Source.String())}},
			firm:    !redundant[i] && origin != plan.Structural,
		})
	}
	return distinct(edges)
}
