package deploy

import (
	"context"

	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Plan returns what [Deployer.Apply] would do now, and writes nothing. The plan's
// changes hold the diffs of a server-side dry run, and whatever the server would
// refuse is an [ErrInvalid]. The plan can be saved, extended, and run by [Deployer.Execute].
func (d *Deployer) Plan(ctx context.Context, rel Release, resources []resource.Resource, opts Options) (*plan.Plan, error) {
	return within(ctx, d, "plan", rel, opts, func(ctx context.Context, s *session) (*plan.Plan, error) {
		return s.foresee(ctx, s.deployPlanner(resources))
	})
}

// PlanRollback is [Deployer.Plan] for [Deployer.Rollback].
func (d *Deployer) PlanRollback(ctx context.Context, rel Release, revision int, opts Options) (*plan.Plan, error) {
	return within(ctx, d, "plan", rel, opts, func(ctx context.Context, s *session) (*plan.Plan, error) {
		return s.foresee(ctx, s.rollbackPlanner(revision, nil))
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
	v, err := build(ctx)
	if err == nil {
		err = s.preview(ctx, v, true)
	}
	if err == nil {
		v.plan.Basis, err = s.basis(ctx, v)
	}
	if err != nil {
		return nil, err
	}
	v.plan.Warnings = append(v.plan.Warnings, s.events.takeWarnings()...)
	return v.plan, nil
}

// preview dry-runs the plan's writes.
func (s *session) preview(ctx context.Context, v *survey, diffs bool) error {
	p := v.plan
	if len(v.history) == 0 {
		_, found, err := bridge.ApiIn(s.client, bridge.ApiMetadata(), bridge.ApiNamespaceKind, "").Get(ctx, s.rel.Namespace)
		if err != nil && !bridge.ApiDenied(err) {
			return err
		}
		if !found && err == nil {
			if err := s.mayCreateNamespace(p); err != nil {
				return err
			}
			p.CreateNamespace = true
		}
	}
	if diffs && p.HasChanges() {
		// A diff shows what is live now, and that may repeat a Secret's old value.
		for _, record := range v.records {
			stored, _ := record.Resources()
			s.hide(stored)
		}
	}
	return bridge.PreviewRun(ctx, p, bridge.PreviewOptions{
		Writer: bridge.WriteWriter{Client: s.client, Seen: v.seen, Release: p.Release}, Parallelism: s.opts.Parallelism,
		Diffs: diffs, Clean: s.clean, Scrub: s.scrubber.Load().Scrub,
	})
}
