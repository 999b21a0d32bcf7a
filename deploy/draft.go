package deploy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// draft is a plan, with what it was built from.
type draft struct {
	*kube.Survey
	plan *plan.Plan
	// input is what rebuild builds from.
	input *builder.Input
	// rebuild builds the plan again in the light of what the cluster has said about
	// it. It is nil for a plan that must stay as it is.
	rebuild func(map[resource.ID]builder.Finding) (*plan.Plan, error)
}

// planner reads the cluster and drafts a plan. It returns what it has read beside an error.
type planner func(context.Context) (*draft, error)

// draft observes the wanted resources, which are resolved, while it finds and
// observes what earlier revisions applied. Then it builds, unless the release is one
// of many: its plan then waits until all have been read.
func (s *session) draft(ctx context.Context, d *draft, wanted resource.Set, build func(builder.Input) (*plan.Plan, error)) error {
	in := builder.Input{
		Name: s.rel.Name, Namespace: s.rel.Namespace, Resources: wanted.Resources, Resolved: true, Warnings: wanted.Warnings,
		History: d.History, Killed: d.Killed(), Undo: s.undoing, Now: time.Now(), Shape: s.opts.Shape,
	}
	isWanted := lo.SliceToMap(in.Resources, func(r resource.Resource) (resource.ID, bool) { return r.ID, true })
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() error { return d.Observe(reading, in.Resources) })
	if in.CreateNamespace {
		group.Go(func() error { return d.ObserveNamespace(reading) })
	}
	group.Go(func() (err error) {
		if err := d.ReadRecords(reading); err != nil {
			return err
		}
		if in.Previous, err = s.previous(reading, d.Records, isWanted); err != nil {
			return err
		}
		return d.Observe(reading, lo.Reject(in.Previous, func(r resource.Resource, _ int) bool { return isWanted[r.ID] }))
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := d.Deepen(ctx, in.Resources, in.Previous); err != nil {
		return err
	}
	in.Records = d.Records
	staying := in.Resources
	if len(in.Only) > 0 {
		// A partial deploy prunes no autoscaler, so one that has left the input still holds its workload's replicas.
		staying = slices.Concat(in.Previous, in.Resources)
	}
	in.Newest, in.Snapshot = lo.FirstOrEmpty(d.Records), d.Snapshot(staying)
	s.secrets.hide(slices.Concat(in.Resources, in.Previous))
	s.secrets.recallFrom(d.Records)
	d.rebuild = func(findings map[resource.ID]builder.Finding) (*plan.Plan, error) {
		in.Findings = findings
		p, err := build(in)
		if errors.Is(err, builder.ErrPending) {
			return nil, pending{err}
		}
		return p, err
	}
	if d.input = &in; s.joint {
		return nil
	}
	var err error
	d.plan, err = d.rebuild(nil)
	return err
}

// pending is a revision that Helm began: its only form of a lock.
type pending struct{ error }

func (p pending) Unwrap() []error { return []error{p.error, ErrLocked} }

// scrutiny is how closely a draft is looked at before it counts as the plan.
type scrutiny int

const (
	// forRunning asks only what must be known before the first write.
	forRunning scrutiny = iota
	// forValidation adds a dry run of each write, and forReading its diff.
	forValidation
	forReading
)

// finish asks the cluster about the draft, and builds it again with the answers.
func (s *session) finish(ctx context.Context, d *draft, level scrutiny) (err error) {
	findings := map[resource.ID]builder.Finding{}
	rebuild := func() {
		if err == nil && d.rebuild != nil && len(findings) > 0 {
			d.plan, err = d.rebuild(findings)
		}
	}
	if d.rebuild != nil {
		findings, err = d.Inspect(ctx, d.plan, level == forReading)
		rebuild()
	}
	if err == nil && level >= forValidation {
		err = d.Preview(ctx, d.plan, findings, kube.PreviewOptions{Parallelism: s.opts.Parallelism, Diffs: level == forReading})
		rebuild()
	}
	if err != nil {
		return err
	}
	// Pods may print the value that a Secret had before this run.
	if slices.ContainsFunc(d.plan.Operations, rewritesSecrets) {
		s.secrets.Recall()
	}
	s.logDecisions(d.plan)
	return nil
}

func rewritesSecrets(op operation.Operation) bool {
	if op.Manifest == nil || op.Kind != operation.Update && op.Cause != operation.CauseRecreate {
		return false
	}
	all, paths := op.Manifest.Policy.Hidden()
	return all || len(paths) > 0 || op.Resource.Group == "" && op.Resource.Kind == "Secret"
}

func (s *session) logDecisions(p *plan.Plan) {
	for _, change := range p.Changes {
		if entry := s.config.Logger.Check(zap.DebugLevel, "decided"); entry != nil {
			entry.Write(zap.String("release", s.rel.Name), zap.String("resource", change.Resource.String()),
				zap.String("effect", string(change.Effect)), zap.String("reason", change.Reason))
		}
	}
}
