package deploy

import (
	"cmp"
	"context"
	"fmt"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Execute runs exactly the given plan, which came from [Deployer.Plan] or its
// like and may have been saved or extended since. If the cluster, the release or
// an object that the plan would touch has changed, it writes nothing and returns
// [ErrStale]. The plan has its own Shape: of that in opts only a HistoryLimit counts.
func (d *Deployer) Execute(ctx context.Context, p *plan.Plan, opts Options) (*Result, error) {
	if err := d.runnable(p); err != nil {
		return nil, err
	}
	if limit := opts.HistoryLimit; limit != 0 && limit != cmp.Or(p.Shape.HistoryLimit, plan.DefaultHistoryLimit) {
		p = p.WithHistoryLimit(limit)
	}
	opts.Shape = p.Shape
	opts.RollbackOnFailure = opts.RollbackOnFailure && (p.Action == resource.Install || p.Action == resource.Upgrade)
	return within(ctx, d, "execute", Release{p.Release.Name, p.Release.Namespace}, opts, func(ctx context.Context, s *session) (*Result, error) {
		s.secrets.hide(p.Manifests())
		return s.perform(ctx, s.savedPlanner(p))
	})
}

// savedPlanner gives the plan as it is, if what it was built from has not changed.
func (s *session) savedPlanner(p *plan.Plan) planner {
	return func(ctx context.Context) (*draft, error) {
		survey, err := s.cluster.Confirm(ctx, p)
		if err == nil && p.HasChanges() {
			err = survey.ReadRecords(ctx)
			s.secrets.recallFrom(survey.Records)
		}
		return &draft{Survey: survey, plan: p}, err
	}
}

func (d *Deployer) runnable(p *plan.Plan) error {
	if p != nil && p.Stack != nil {
		return resource.Problems{{Message: "the plan is for a stack; stack.Execute runs it"}}
	}
	if p == nil || p.Basis == nil {
		return resource.Problems{{Message: "the plan was not made against a cluster, so it cannot be run"}}
	}
	for _, op := range p.Operations {
		if !op.Kind.BuiltIn() && d.config.Runners[op.Kind] == nil {
			return resource.Problems{{Message: fmt.Sprintf("operation %q is of kind %q, for which there is no runner", op.ID, op.Kind)}}
		}
	}
	return p.Validate()
}
