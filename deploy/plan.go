package deploy

import (
	"context"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Plan returns what [Deployer.Apply] would do now, and writes nothing. The plan's
// changes hold the diffs of a server-side dry run, and whatever the server would
// refuse is an [ErrInvalid]. The plan can be saved, extended, and run by [Deployer.Execute].
func (d *Deployer) Plan(ctx context.Context, rel Release, resources []resource.Resource, opts Options) (*plan.Plan, error) {
	return d.PlanInput(ctx, rel, resource.Set{Resources: resources}, opts)
}

// PlanInput is [Deployer.Plan] for [Deployer.ApplyInput]. The plan holds the rendering, random values included.
func (d *Deployer) PlanInput(ctx context.Context, rel Release, input resource.Input, opts Options) (*plan.Plan, error) {
	return within(ctx, d, "plan", rel, opts, func(ctx context.Context, s *session) (*plan.Plan, error) {
		return s.foresee(ctx, s.deployPlanner(input))
	})
}

// PlanRollback is [Deployer.Plan] for [Deployer.Rollback].
func (d *Deployer) PlanRollback(ctx context.Context, rel Release, revision int, opts Options) (*plan.Plan, error) {
	return within(ctx, d, "plan", rel, opts, func(ctx context.Context, s *session) (*plan.Plan, error) {
		return s.foresee(ctx, s.rollbackPlanner(revision))
	})
}

// PlanUninstall is [Deployer.Plan] for [Deployer.Uninstall].
func (d *Deployer) PlanUninstall(ctx context.Context, rel Release, opts Options) (*plan.Plan, error) {
	return within(ctx, d, "plan", rel, opts, func(ctx context.Context, s *session) (*plan.Plan, error) {
		return s.foresee(ctx, s.uninstallPlanner)
	})
}

func (s *session) foresee(ctx context.Context, build planner) (*plan.Plan, error) {
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	d, err := build(ctx)
	if err == nil {
		err = s.finish(ctx, d, forReading)
	}
	if err == nil {
		d.plan.Basis, err = d.Basis(ctx, d.plan)
	}
	if err != nil {
		return nil, err
	}
	// The server's own warnings come with the dry runs.
	d.plan.Warnings = append(d.plan.Warnings, s.events.takeWarnings()...)
	return d.plan, nil
}
