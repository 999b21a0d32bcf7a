package deploy

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/samber/lo"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/internal/suggest"
	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Wait waits for the objects of some manifests to be ready, or gone, whoever
// applies them. It writes nothing. An object that does not exist yet is waited
// for, unless it is a hook.
func (d *Deployer) Wait(ctx context.Context, resources []resource.Resource, opts WaitOptions) (*Result, error) {
	return d.wait(ctx, opts, nil, func(ctx context.Context, s *session) ([]resource.Resource, error) {
		if err := readiness.Check(resources); err != nil {
			return nil, err
		}
		set, err := s.resolve(ctx, resources)
		if err != nil {
			return nil, err
		}
		hooks := lo.Filter(set.Resources, func(r resource.Resource, _ int) bool { return len(r.Policy.Hooks) > 0 })
		live, err := bridge.ObserveRead(ctx, s.client, bridge.ApiMetadata(), "", hooks)
		return lo.Reject(set.Resources, func(r resource.Resource, _ int) bool {
			return r.Policy.Skip || (len(r.Policy.Hooks) > 0 && live[r.ID] == nil) || (r.Policy.Tracking.Disabled && !opts.Absent)
		}), err
	})
}

// WaitFor is [Deployer.Wait] for objects given by kind and name. Their live
// annotations say how they are tracked.
func (d *Deployer) WaitFor(ctx context.Context, targets []resource.Selector, opts WaitOptions) (*Result, error) {
	return d.wait(ctx, opts, liveTracking, func(ctx context.Context, s *session) ([]resource.Resource, error) {
		resources, err := s.named(ctx, targets)
		if err != nil || opts.Absent {
			return resources, err
		}
		live, err := bridge.ObserveRead(ctx, s.client, bridge.ApiWhole(), "", resources)
		for i, r := range resources {
			if object := live[r.ID]; object != nil {
				resources[i].Object = object
			}
		}
		return resources, err
	})
}

func liveTracking(object bridge.ApiObject) resource.Tracking {
	set, err := resource.FromObjects(object)
	if err != nil || len(set.Resources) != 1 {
		return resource.Tracking{}
	}
	return set.Resources[0].Policy.Tracking
}

// named turns selectors into stubs of the objects that they name.
func (s *session) named(ctx context.Context, targets []resource.Selector) ([]resource.Resource, error) {
	catalogue, err := s.client.Catalogue(ctx)
	if err != nil {
		return nil, err
	}
	var resources []resource.Resource
	var problems resource.Problems
	for _, target := range targets {
		kind, served := catalogue.Find(target.Group, target.Kind)
		switch {
		case target.Name == "":
			problems = append(problems, resource.Problem{Message: fmt.Sprintf("%q names no object; write KIND/NAME", target)})
		case !served:
			message := fmt.Sprintf("%q: the cluster serves no such kind", target)
			if near, ok := suggest.Nearest(target.Kind, lo.Map(catalogue.Entries, func(e bridge.ApiEntry, _ int) string { return e.Kind.Kind })); ok {
				message += "; did you mean " + near + "?"
			}
			problems = append(problems, resource.Problem{Message: message})
		default:
			id := resource.ID{Group: kind.Group, Kind: kind.Kind, Name: target.Name}
			if kind.Namespaced {
				id.Namespace = cmp.Or(target.Namespace, s.rel.Namespace)
			}
			s.client.Learn(kind)
			resources = append(resources, stub(release.Entry{ID: id, Version: kind.Version}))
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return lo.UniqBy(resources, func(r resource.Resource) resource.ID { return r.ID }), nil
}

func (d *Deployer) wait(
	ctx context.Context, opts WaitOptions, trackingOf func(bridge.ApiObject) resource.Tracking,
	find func(context.Context, *session) ([]resource.Resource, error),
) (*Result, error) {
	options := Options{Timeout: opts.Timeout, LogsSince: opts.LogsSince, SkipLogs: opts.SkipLogs, Diagnose: opts.Diagnose, OnEvent: opts.OnEvent}
	return within(ctx, d, "wait", Release{Namespace: opts.Namespace}, options, func(ctx context.Context, s *session) (*Result, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		resources, err := find(ctx, s)
		if err != nil {
			return nil, err
		}
		seen, err := bridge.ObserveKindsOnly(ctx, s.client, resources)
		if err != nil {
			return nil, err
		}
		s.hide(resources)

		p := waitPlan(resources, opts.Absent)
		following := s.followOptions()
		following.TrackingOf = trackingOf
		run := bridge.RunnerNew(ctx, p, bridge.RunnerOptions{Follow: following, Seen: seen, Ledger: bridge.RunnerNewLedger(p, bridge.RunnerLedgerOptions{})})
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
