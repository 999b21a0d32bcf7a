package plan

import (
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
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
		case record.Kind != operation.RecordRelease:
			continue
		case record.Status.Pending() || record.Status == release.Uninstalling:
			join(record.ID, op.ID, Structural, "the intent is recorded before anything changes")
		default:
			join(op.ID, record.ID, Structural, "the outcome is recorded last")
		}
		// The edge gives way if the caller has put op on the record's other side.
		if g, _ := extended.graph(); g.Cycle() != nil {
			extended.Edges = extended.Edges[:len(extended.Edges)-1]
		}
	}
	*p = extended
	return nil
}
