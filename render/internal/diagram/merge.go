package diagram

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// merged is a plan's operations gathered into nodes.
type merged struct {
	nodes  []Node
	phases []operation.Phase
	// junction marks the nodes that are there only to pass an order on.
	junction []bool
	// nodeOf holds each operation's node.
	nodeOf []int
	// bookkeeping holds, as nodes of their own, the operations that became junctions and are no barriers.
	bookkeeping []Node
}

// identity is what the operations of one node have in common.
type identity struct {
	id   resource.ID
	hook resource.Event
	// outside names the other release that the object belongs to.
	outside string
	// home marks the early create of the release's Namespace, which the manifests may hold too.
	home bool
	// outgoing marks the old object of a recreation.
	outgoing bool
}

func merge(p *plan.Plan, opts Options, ran run) *merged {
	m := &merged{nodeOf: make([]int, len(p.Operations))}
	recreated := lo.FilterSliceToMap(p.Changes, func(c plan.Change) (resource.ID, bool, bool) { return c.Resource, true, c.Effect == plan.Recreated })
	byIdentity, byID := map[identity]int{}, map[resource.ID]int{}
	var cleanups []int
	for i, op := range p.Operations {
		step := ran.stepOf(op)
		key := identity{id: op.Resource, hook: op.Hook, home: op.CreatesHome()}
		if opts.stacked && op.Target != p.Target() {
			key.outside = ReleaseName(op.Target)
		}
		if recreated[op.Resource] && op.Hook == "" {
			// The plan knows that the update cannot be made, so what follows from it is no longer conditional.
			key.outgoing = op.Cause == operation.CauseRecreate || op.Kind == operation.Update || op.Kind == operation.TakeOver || op.Settle
			if op.If == operation.IfImmutable && !opts.Operations {
				op.If = ""
			}
		}
		n, seen := byIdentity[key]
		switch {
		case op.Resource.Kind == "":
			n = m.addTask(op, step, opts)
		case opts.Operations:
			n = m.add(op, false)
			m.nodes[n].Outside = key.outside
		case op.Cause == operation.CauseCleanup && key.outside == "":
			cleanups = append(cleanups, i)
			continue
		case !seen:
			n = m.add(op, false)
			if byIdentity[key], m.nodes[n].Outside = n, key.outside; key.outside == "" {
				byID[op.Resource] = n
			}
		}
		if m.attach(i, n, op, step); opts.Operations && m.nodes[n].Role == Object {
			m.nodes[n].Verb = redact.Text(string(op.Kind))
		}
	}
	// A cleanup comes after the object's dependants: within the object's node it
	// would close a cycle. So the node lists it, and a junction takes its edges.
	written := len(m.nodes)
	for _, i := range cleanups {
		op := p.Operations[i]
		step := ran.stepOf(op)
		n, ok := byIdentity[identity{id: op.Resource, hook: op.Hook}]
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
		m.attach(i, m.add(operation.Operation{Title: "clean-up done", Phase: op.Phase}, true), operation.Operation{}, step)
		step.Cleanup = true
		m.nodes[n].Steps = append(m.nodes[n].Steps, step)
	}
	m.describe(p.Changes, opts.Operations)
	return m
}

// addTask adds an operation that has no object. Barriers and bookkeeping become
// junctions, unless one failed or was cancelled, which the reader must see.
func (m *merged) addTask(op operation.Operation, step Step, opts Options) int {
	wrong := step.Ran.Outcome == plan.Failed || step.Ran.Outcome == plan.Cancelled
	kept := wrong || opts.records && op.Kind == operation.RecordRelease
	folded := op.Kind.Bookkeeping() && !kept && !opts.Operations
	if folded {
		n := nodeOf(op)
		n.Steps, n.Outcome, n.Critical = []Step{step}, step.Ran.Outcome, step.Critical
		m.bookkeeping = append(m.bookkeeping, n)
	}
	return m.add(op, folded || op.Kind == operation.Barrier && !opts.Operations)
}

func nodeOf(op operation.Operation) Node {
	id := op.Resource
	if id.Kind == "" {
		return Node{Role: Task, Name: redact.Text(op.String()), Verb: redact.Text(string(op.Kind))}
	}
	return Node{
		Resource: id, Kind: redact.Text(id.Kind), Namespace: redact.Text(id.Namespace), Name: redact.Text(id.Name),
		Hook: redact.Text(string(op.Hook)),
	}
}

func (m *merged) add(op operation.Operation, junction bool) int {
	n := nodeOf(op)
	if junction || op.Kind == operation.Barrier {
		n.Role, n.Verb = Gate, ""
	}
	m.nodes = append(m.nodes, n)
	m.phases = append(m.phases, cmp.Or(op.Phase, operation.PhaseMain))
	m.junction = append(m.junction, junction)
	return len(m.nodes) - 1
}

// attach makes operation i part of node n. The node's verb is that of its last
// write that is neither conditional nor bookkeeping, if it has one.
func (m *merged) attach(i, n int, op operation.Operation, step Step) {
	m.nodeOf[i] = n
	node := &m.nodes[n]
	node.Steps = append(node.Steps, step)
	if op.If == "" {
		node.If = ""
	} else if len(node.Steps) == 1 {
		node.If = redact.Text(op.If.Describe())
	}
	if node.Role != Object {
		return
	}
	if op.Manifest != nil && node.Source == "" {
		node.Source = redact.Text(op.Manifest.Source.String())
	}
	node.MayRecreate = node.MayRecreate || op.Kind == operation.Delete && op.If != "" && op.Hook == "" && len(node.Steps) > 1
	minor := op.If != "" || op.Kind.Bookkeeping()
	switch {
	case !op.Kind.Waits() && (!minor || node.Verb == ""):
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
		if n.Role != Object || n.Outside != "" {
			continue
		}
		shown[n.Resource] = true
		if n.Change = byKey[key{n.Resource, n.Hook != ""}]; n.Change != nil {
			n.Source = cmp.Or(n.Source, redact.Text(n.Change.Source.String()))
		}
		switch {
		case operations || n.Destructive || m.phases[i] == operation.PhaseBegin:
		case n.Verb == "wait" && n.Change != nil && n.Change.Effect == plan.Created:
			// The release's own Namespace has a node of its own for its create.
		case n.Hook != "" && n.Verb != "wait":
			n.Verb = string(plan.HookRun)
		case n.Change != nil && (n.Change.Effect != plan.Recreated || n.Verb != string(operation.Create)):
			n.Verb, n.Destructive = redact.Text(string(n.Change.Effect)), n.Change.Effect == plan.Recreated
			n.MayRecreate = n.MayRecreate && n.Change.Effect != plan.Unchanged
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

// edges lifts the plan's edges to the nodes.
func (m *merged) edges(p *plan.Plan) []Edge {
	graph, _ := p.Graph()
	redundant := graph.Implied()
	edges := make([]Edge, len(p.Edges))
	for i, ends := range graph.Edges() {
		edges[i] = edgeOf(p.Edges[i], m.nodeOf[ends.From], m.nodeOf[ends.To])
		edges[i].firm = !redundant[i] && edges[i].Origin != plan.Structural
	}
	return distinct(edges)
}

func edgeOf(e plan.Edge, from, to int) Edge {
	if strength(e.Origin) == 0 {
		e.Origin = plan.Structural
	}
	return Edge{From: from, To: to, Origin: e.Origin, Reasons: []Reason{{redact.Text(e.Reason), redact.Text(e.Source.String())}}}
}
