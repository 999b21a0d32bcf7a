package plan

import (
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// Find returns, in the plan's order, the operations on the objects that the
// selector picks. An object that needs neither a write nor a wait has none.
func (p *Plan) Find(selector resource.Selector) []operation.Operation {
	var found []operation.Operation
	for _, op := range p.Operations {
		if op.Resource.Kind != "" && selector.Matches(op.Resource) {
			found = append(found, op)
		}
	}
	return found
}

// Insert adds op, to start when all of after have succeeded, and to succeed
// before any of before starts. Either may be empty: unless they place it outside
// them, op also runs between the release's two records, so that its failure is
// the revision's. An error is that of [Plan.Validate], and leaves the plan as it was.
func (p *Plan) Insert(op operation.Operation, after, before []operation.Operation) error {
	if op.Target == (operation.Target{}) {
		op.Target = p.Target()
	}
	extended := *p
	extended.Operations, extended.Edges = append(slices.Clip(p.Operations), op), slices.Clip(p.Edges)
	joined := map[[2]string]bool{}
	join := func(from, to string, origin Origin, reason string) {
		if ends := [2]string{from, to}; !joined[ends] {
			joined[ends] = true
			extended.Edges = append(extended.Edges, Edge{From: from, To: to, Reason: reason, Origin: origin})
		}
	}
	reason := op.String() + " was inserted here"
	for _, earlier := range after {
		join(earlier.ID, op.ID, Declared, reason)
	}
	for _, later := range before {
		join(op.ID, later.ID, Declared, reason)
	}
	if err := extended.Validate(); err != nil {
		return err
	}

	for _, record := range p.Operations {
		switch {
		case record.Target != op.Target:
			continue
		case record.Begins():
			join(record.ID, op.ID, Structural, "the intent is recorded before anything changes")
		case record.Kind == operation.RecordRelease, record.Phase == operation.PhaseEnd && (record.Kind == operation.Verify || record.Kind == operation.Barrier):
			join(op.ID, record.ID, Structural, "the outcome is recorded last")
		default:
			continue
		}
		// The edge gives way if the caller has put op on the record's other side.
		if g, _ := extended.Graph(); g.Cycle() != nil {
			extended.Edges = extended.Edges[:len(extended.Edges)-1]
		}
	}
	*p = extended
	return nil
}

// add appends an operation that follows the one with the id after, if that is given.
func (p *Plan) add(op operation.Operation, after, reason string) {
	op.Target = p.Target()
	p.Operations = append(p.Operations, op)
	if after != "" {
		p.Edges = append(p.Edges, Edge{From: after, To: op.ID, Reason: reason, Origin: Structural})
	}
}

// addBefore puts op between the operation with that id and all that it waits for.
func (p *Plan) addBefore(id string, op operation.Operation, reason string) {
	for i := range p.Edges {
		if p.Edges[i].To == id {
			p.Edges[i].To = op.ID
		}
	}
	p.add(op, "", "")
	p.Edges = append(p.Edges, Edge{From: op.ID, To: id, Reason: reason, Origin: Structural})
}

// sort lists the operations so that every edge leads forwards, and the edges by their starts.
func (p *Plan) sort() {
	g, _ := p.Graph()
	order, acyclic := g.Order()
	if !acyclic {
		return
	}
	place, sorted := make(map[string]int, len(order)), make([]operation.Operation, len(order))
	for i, v := range order {
		place[p.Operations[v].ID], sorted[i] = i, p.Operations[v]
	}
	p.Operations = sorted
	slices.SortStableFunc(p.Edges, func(a, b Edge) int { return place[a.From] - place[b.From] })
}
