package deploy

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/internal/redact"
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
	return d.wait(ctx, Release{Namespace: opts.Namespace}, opts, false, func(ctx context.Context, s *session) ([]resource.Resource, error) {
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
	return d.wait(ctx, Release{Namespace: opts.Namespace}, opts, true, func(ctx context.Context, s *session) ([]resource.Resource, error) {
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

// WaitRelease is a release's health gate: it waits for a deploy that is under way to
// end, and then for the newest revision's objects to be ready. It fails if that
// revision stopped at a hook. The Namespace and Absent of opts are not used.
func (d *Deployer) WaitRelease(ctx context.Context, rel Release, opts WaitOptions) (*Result, error) {
	opts.Absent = false
	return d.wait(ctx, rel, opts, false, func(ctx context.Context, s *session) ([]resource.Resource, error) {
		record, err := s.settled(ctx)
		if err != nil {
			return nil, err
		}
		if record.Status == release.Uninstalled {
			return nil, fmt.Errorf("%w: release %s is uninstalled", release.ErrNotFound, rel.Name)
		}
		if record.Status == release.Failed {
			// Behind a failed hook the objects are still those of the revision before, and may well be ready.
			if hook, failed := lo.Find(lo.FromPtr(record.State).HookRuns, func(run release.HookRun) bool { return run.Phase == release.HookFailed }); failed {
				return nil, cleaned{redact.Text(fmt.Sprintf("revision %d failed at its hook %s (%s)", record.Revision, hook.ID, record.Description)), ErrFailed}
			}
			s.events.Warning(fmt.Sprintf("revision %d has failed, so its objects may be those of an earlier one", record.Revision))
		}
		resources, err := s.stored(ctx, record)
		if err != nil {
			return nil, err
		}
		s.secrets.hide(resources)
		resources = lo.Filter(resources, func(r resource.Resource, _ int) bool { return ordinary(r) && !r.Policy.Tracking.Disabled })
		live, err := s.cluster.Read(ctx, lo.Filter(resources, func(r resource.Resource, _ int) bool { return mayBeAbsent(r) }))
		return lo.Reject(resources, func(r resource.Resource, _ int) bool { return mayBeAbsent(r) && live[r.ID] == nil }), err
	})
}

// historyPoll is how often a pending revision is looked at.
const historyPoll = time.Second

// settled returns the newest revision once no run is at work on it.
func (s *session) settled(ctx context.Context) (*release.Record, error) {
	var pending string
	for {
		history, err := s.existing(ctx)
		newest := history.Newest()
		switch {
		case ctx.Err() != nil && pending != "":
			return nil, fmt.Errorf("%w: %s; if its run was killed, run that again", context.Cause(ctx), pending)
		case err != nil:
			return nil, err
		case !newest.Status.Pending() && newest.Status != release.Uninstalling:
			return s.cluster.Get(ctx, newest.Key)
		}
		if now := fmt.Sprintf("revision %d is %s", newest.Revision, newest.Status); now != pending {
			pending = now
			s.events.Notice("waiting for a run to end: " + pending)
		}
		select {
		case <-ctx.Done():
		case <-time.After(historyPoll):
		}
	}
}

// wait waits for what find returns. With live set, the objects' own annotations say how they are tracked.
func (d *Deployer) wait(ctx context.Context, rel Release, opts WaitOptions, live bool, find func(context.Context, *session) ([]resource.Resource, error)) (*Result, error) {
	options := Options{Timeout: opts.Timeout, LogsSince: opts.LogsSince, SkipLogs: opts.SkipLogs, Diagnose: opts.Diagnose, OnEvent: opts.OnEvent}
	return within(ctx, d, "wait", rel, options, func(ctx context.Context, s *session) (*Result, error) {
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
