package kube

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// inspectors bounds the objects whose surroundings are read at once.
const inspectors = 16

// Inspect asks the cluster about a draft of a plan. It refuses a manifest in a
// version that is no longer served, and returns findings on the steps that the
// guard would not allow for what else they destroy.
//
// The runner judges each delete again, so those that can wait are inspected only
// if thorough is set: for a plan that someone will read.
func (v *Survey) Inspect(ctx context.Context, p *plan.Plan, thorough bool) (map[resource.ID]builder.Finding, error) {
	if err := v.checkVersions(ctx, p); err != nil {
		return nil, err
	}
	if err := v.checkNamespaces(ctx, p); err != nil {
		return nil, err
	}
	// What an earlier run has held back is looked at first, or no later run would be a no-op.
	repeat := !p.NewRevision && p.Action != resource.Uninstall
	settled := lo.FilterSliceToMap(p.Operations, func(op operation.Operation) (resource.ID, bool, bool) { return op.Resource, true, op.Settle })
	rolls := slices.ContainsFunc(p.Operations, operation.Operation.Writes)
	scout, g := observe.NewScout(v.seen, p), guard.For(p)

	if err := v.checkOwnerReferences(ctx, p, scout); err != nil {
		return nil, err
	}
	// A plan that someone will read gets a dry run of every write, and a rollback restores what it can.
	if !thorough && p.Action != resource.Rollback {
		if err := v.checkImmutables(ctx, p); err != nil {
			return nil, err
		}
	}

	var mu sync.Mutex
	findings := map[resource.ID]builder.Finding{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inspectors)
	for _, op := range p.Operations {
		live := v.seen.Meta(op.Resource)
		narrows := op.Kind == operation.Update && op.Resource.IsCRD()
		container := op.Resource.IsCRD() || guard.IsNamespace(op.Resource)
		deletes := op.Kind == operation.Delete && op.UID != "" && !container && (op.Cause == operation.CauseRecreate || thorough || repeat)
		if live == nil || !narrows && !deletes {
			continue
		}
		group.Go(func() (err error) {
			var impact guard.Impact
			var objection string
			if narrows {
				impact, err = scout.OfUpdate(ctx, op.Manifest)
				objection = g.Narrows(op.Resource, impact)
			} else {
				impact, err = scout.OfDelete(ctx, op, live.UID)
				// The run itself may replace the pods, or wait for the Job.
				impact.Users, impact.Running = lo.Ternary(rolls, nil, impact.Users), impact.Running && !settled[op.Resource]
				objection = g.Judge(observe.Request(op, live, impact)).Reason
			}
			if objection != "" {
				mu.Lock()
				defer mu.Unlock()
				findings[op.Resource] = builder.Finding{Impact: impact}
			}
			return err
		})
	}
	return findings, group.Wait()
}

func (v *Survey) checkVersions(ctx context.Context, p *plan.Plan) error {
	client := v.session.client
	defined := map[schema.GroupVersionKind]bool{}
	for _, op := range p.Operations {
		if op.Writes() && op.Resource.IsCRD() {
			for _, kind := range api.DefinedBy(op.Manifest.Object) {
				defined[kind.GroupVersionKind] = true
			}
		}
	}
	var problems resource.Problems
	for _, op := range p.Operations {
		if !op.Writes() || !v.seen.Serves(op.Resource.GroupKind()) || defined[op.Manifest.Object.GroupVersionKind()] ||
			v.session.shared.coming.Versions[op.Manifest.Object.GroupVersionKind()] {
			continue
		}
		gvk := op.Manifest.Object.GroupVersionKind()
		if _, err := client.Kind(ctx, gvk); api.IsNotServed(err) {
			served, _ := client.AnyVersion(ctx, gvk)
			problems = append(problems, resource.Problem{
				Source: op.Manifest.Source, Object: op.Resource, Message: fmt.Sprintf("%v; it has %s", err, served.GroupVersion()),
			})
		} else if err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return lo.Uniq(problems)
	}
	return nil
}

// CheckHome refuses a plan whose release's namespace is missing, and is not about to be created.
func (v *Survey) CheckHome(ctx context.Context, p *plan.Plan) error {
	s := v.session
	if len(v.History) > 0 {
		return nil
	}
	err := v.ObserveNamespace(ctx)
	if err == nil && v.seen.HomeMissing() && !p.CreatesNamespace() && !s.shared.coming.Created[guard.Namespace(s.opts.Namespace)] {
		return missingNamespace(s.opts.Namespace)
	}
	return err
}

// PreviewOptions steer [Survey.Preview].
type PreviewOptions struct {
	Parallelism int
	// Diffs asks for the changed fields, and not only for the server's verdict.
	Diffs bool
}

// Preview makes a dry run of each of the plan's writes, and adds the outcomes to
// findings. What the server would refuse is returned as [resource.Problems], all together.
func (v *Survey) Preview(ctx context.Context, p *plan.Plan, findings map[resource.ID]builder.Finding, opts PreviewOptions) error {
	s := v.session
	if err := v.CheckHome(ctx, p); err != nil {
		return err
	}
	if p.HasChanges() {
		// A diff shows what is live now, and that may repeat a Secret's old value.
		s.opts.Secrets.Recall()
	}
	return write.Preview(ctx, p, findings, write.PreviewOptions{
		Writer: write.Writer{Client: s.client, Seen: v.seen, Release: p.Release}, Parallelism: opts.Parallelism,
		Diffs: opts.Diffs, Coming: s.shared.coming, Clean: s.opts.Secrets.Clean, Scrub: s.opts.Secrets.Scrub,
		Earlier: func() []resource.Resource {
			return lo.FlatMap(v.Records, func(record *release.Record, _ int) []resource.Resource {
				// A manifest that cannot be read or resolved leaves its object without a diff against the history.
				stored, _ := record.Resources()
				set, _ := s.Resolve(ctx, lo.Ternary(record.Status == release.Uninstalled, nil, stored))
				return set.Resources
			})
		},
	})
}

// checkOwnerReferences refuses a manifest whose owners do not exist under the
// UIDs that it gives, as in one from another cluster. The garbage collector
// would delete the object as soon as it is written.
func (v *Survey) checkOwnerReferences(ctx context.Context, p *plan.Plan, scout *observe.Scout) error {
	var problems resource.Problems
	for _, op := range p.Operations {
		if !op.Writes() || p.Action == resource.Uninstall {
			continue
		}
		owners := op.Manifest.Object.GetOwnerReferences()
		if live := v.seen.Meta(op.Resource); len(owners) == 0 || live != nil && reflect.DeepEqual(live.OwnerReferences, owners) {
			continue
		}
		if collected, err := scout.Collects(ctx, op.Resource.Namespace, owners); err != nil {
			return err
		} else if collected {
			problems = append(problems, resource.Problem{Source: op.Manifest.Source, Object: op.Resource, Message: fmt.Sprintf(
				"its ownerReferences name %s %s by a UID that is gone or going, so the cluster would delete it; remove them, or give the owner's UID in this cluster",
				owners[0].Kind, owners[0].Name)})
		}
	}
	if len(problems) > 0 {
		return lo.Uniq(problems)
	}
	return nil
}

// checkImmutables refuses an update that the manifests suggest, and a dry run confirms, cannot be made in place.
func (v *Survey) checkImmutables(ctx context.Context, p *plan.Plan) error {
	// Charts delete a StatefulSet in a hook for this very reason.
	if slices.ContainsFunc(p.Operations, func(op operation.Operation) bool {
		return op.Writes() && op.Hook != "" && op.Phase != operation.PhasePost && op.Resource.RunsOnce()
	}) {
		return nil
	}
	s := v.session
	writer := write.Writer{Client: s.client, Seen: v.seen, Release: p.Release}
	var problems resource.Problems
	for _, op := range p.Operations {
		if op.Kind != operation.Update || op.Manifest == nil || op.Manifest.Policy.Recreate != "" || op.Adopt || !reconcile.MayBeImmutable(op.Manifest, op.Earlier) {
			continue
		}
		kind, err := s.client.Kind(ctx, op.Manifest.Object.GroupVersionKind())
		if err == nil {
			_, err = writer.DryRun(ctx, write.Object{Resource: op.Manifest, Kind: kind, Exists: true, Earlier: op.Earlier})
		}
		// Any other error comes again when the operation runs, unless an earlier step cures it.
		if write.Immutable(err) {
			s.opts.Secrets.Recall()
			problems = append(problems, resource.Problem{Source: op.Manifest.Source, Object: op.Resource, Message: s.opts.Secrets.Clean(write.Explain(err, op.Manifest))})
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}
