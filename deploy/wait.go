package deploy

import (
	"cmp"
	"context"
	"path"

	"github.com/samber/lo"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// Wait waits for the objects of some manifests to be ready, or gone, whoever
// applies them. It writes nothing. An object that does not exist yet is waited
// for, unless it is a hook.
func (d *Deployer) Wait(ctx context.Context, resources []resource.Resource, opts WaitOptions) (*Result, error) {
	return d.wait(ctx, opts, false, func(ctx context.Context, s *session) ([]resource.Resource, error) {
		if err := cmp.Or(checkLoaded(resources), readiness.Check(resources)); err != nil {
			return nil, err
		}
		set, err := s.cluster.Resolve(ctx, resources)
		if err != nil {
			return nil, err
		}
		hooks := lo.Filter(set.Resources, func(r resource.Resource, _ int) bool { return len(r.Policy.Hooks) > 0 })
		live, err := s.cluster.Read(ctx, hooks)
		return lo.Reject(set.Resources, func(r resource.Resource, _ int) bool {
			return r.Policy.Skip || (len(r.Policy.Hooks) > 0 && live[r.ID] == nil) || (r.Policy.Tracking.Disabled && !opts.Absent)
		}), err
	})
}

// WaitFor is [Deployer.Wait] for objects given by kind and name. Their live
// annotations say how they are tracked.
func (d *Deployer) WaitFor(ctx context.Context, targets []resource.Selector, opts WaitOptions) (*Result, error) {
	return d.wait(ctx, opts, true, func(ctx context.Context, s *session) ([]resource.Resource, error) {
		resources, err := s.cluster.Named(ctx, targets)
		if err != nil || opts.Absent {
			return resources, err
		}
		live, err := s.cluster.Read(ctx, resources)
		for i, r := range resources {
			if object := live[r.ID]; object != nil {
				resources[i].Object = object
			}
		}
		return resources, err
	})
}

// wait waits for what find returns. With live set, the objects' own annotations say how they are tracked.
func (d *Deployer) wait(ctx context.Context, opts WaitOptions, live bool, find func(context.Context, *session) ([]resource.Resource, error)) (*Result, error) {
	options := Options{Timeout: opts.Timeout, LogsSince: opts.LogsSince, SkipLogs: opts.SkipLogs, Diagnose: opts.Diagnose, OnEvent: opts.OnEvent}
	return within(ctx, d, "wait", Release{Namespace: opts.Namespace}, options, func(ctx context.Context, s *session) (*Result, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		resources, err := find(ctx, s)
		if err != nil {
			return nil, err
		}
		s.secrets.hide(resources)
		p := waitPlan(resources, opts.Absent)
		run, err := s.cluster.StartWaits(ctx, p, live)
		if err != nil {
			return nil, err
		}
		defer run.Close()
		steps, err := s.runPlan(ctx, run, p, stage{role: RoleRun, onFailure: lo.Ternary(opts.ReportAll, executor.SkipDependents, executor.Stop)})
		if steps == nil {
			return nil, err
		}
		result := &Result{Report: plan.Report{Plan: p, Result: steps}}
		s.complete(result)
		if err != nil {
			return result, s.explain(ctx, p, steps)
		}
		return result, nil
	})
}

func waitPlan(resources []resource.Resource, absent bool) *plan.Plan {
	kind := lo.Ternary(absent, operation.TrackAbsence, operation.TrackReadiness)
	p := &plan.Plan{}
	for i, r := range resources {
		p.Operations = append(p.Operations, operation.Operation{
			ID: path.Join(string(kind), r.ID.Group, r.ID.Kind, r.ID.Namespace, r.ID.Name), Kind: kind, Phase: operation.PhaseMain,
			Resource: r.ID, Manifest: &resources[i], External: true, Background: !absent && r.Policy.Tracking.NonBlocking,
		})
	}
	return p
}
