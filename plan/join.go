package plan

import (
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
)

// Qualify gives the id that an operation of a release's plan has in a joint plan.
func Qualify(target operation.Target, id string) string { return target.String() + ":" + id }

// Join makes one plan of the plans of many releases, which it does not change.
// Their operations get the ids that [Qualify] gives, and the edges between
// releases name them by those. own are the operations of no release, which keep
// their ids. The error is that of [Plan.Validate].
func Join(plans []*Plan, between []Edge, own ...operation.Operation) (*Plan, error) {
	joint := &Plan{Operations: slices.Clone(own)}
	for _, p := range plans {
		target := p.Target()
		for _, op := range p.Operations {
			op.ID, op.Target = Qualify(target, op.ID), target
			joint.Operations = append(joint.Operations, op)
		}
		for _, e := range p.Edges {
			e.From, e.To = Qualify(target, e.From), Qualify(target, e.To)
			joint.Edges = append(joint.Edges, e)
		}
		for _, change := range p.Changes {
			change.Target = target
			joint.Changes = append(joint.Changes, change)
		}
		for _, warning := range p.Warnings {
			joint.Warnings = append(joint.Warnings, target.String()+": "+warning)
		}
		part := *p
		part.Operations, part.Edges, part.Changes, part.Warnings = nil, nil, nil, nil
		joint.Parts = append(joint.Parts, &part)
	}
	joint.Edges = append(joint.Edges, between...)
	if err := joint.Validate(); err != nil {
		return nil, err
	}
	joint.sort()
	return joint, nil
}

// Split returns a plan for each release, in the order of Parts, with its own
// operations, edges and changes. The operations keep their ids. A plan without
// parts gives itself.
func (p *Plan) Split() []*Plan {
	if len(p.Parts) == 0 {
		return []*Plan{p}
	}
	plans := lo.Map(p.Parts, func(part *Plan, _ int) *Plan { return new(*part) })
	byTarget := lo.KeyBy(plans, (*Plan).Target)
	byOperation := make(map[string]*Plan, len(p.Operations))
	for _, op := range p.Operations {
		if part := byTarget[op.Target]; part != nil {
			byOperation[op.ID], part.Operations = part, append(part.Operations, op)
		}
	}
	for _, e := range p.Edges {
		if part := byOperation[e.From]; part != nil && part == byOperation[e.To] {
			part.Edges = append(part.Edges, e)
		}
	}
	for _, change := range p.Changes {
		if part := byTarget[change.Target]; part != nil {
			part.Changes = append(part.Changes, change)
		}
	}
	return slices.Clip(plans)
}
