package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Execute runs exactly the given plan, which came from [Deployer.Plan] or its
// like and may have been saved or extended since. If the cluster, the release or
// an object that the plan would touch has changed, it writes nothing and returns
// [ErrStale]. The options that shape a plan have no effect here.
func (d *Deployer) Execute(ctx context.Context, p *plan.Plan, opts Options) (*Result, error) {
	if err := d.runnable(p); err != nil {
		return nil, err
	}
	opts.CreateNamespace = false
	opts.RollbackOnFailure = opts.RollbackOnFailure && (p.Action == resource.Install || p.Action == resource.Upgrade)
	opts.Adopt = slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return op.Adopt })
	return within(ctx, d, "execute", Release{p.Release.Name, p.Release.Namespace}, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, func(ctx context.Context) (*survey, error) { return s.confirm(ctx, p) })
	})
}

func (d *Deployer) runnable(p *plan.Plan) error {
	if p == nil || p.Basis == nil {
		return resource.Problems{{Message: "the plan was not made against a cluster, so it cannot be run"}}
	}
	for _, op := range p.Operations {
		if !bridge.RunnerHandles(op.Kind) && d.config.Runners[op.Kind] == nil {
			return resource.Problems{{Message: fmt.Sprintf("operation %q is of kind %q, for which there is no runner", op.ID, op.Kind)}}
		}
	}
	return p.Validate()
}

// confirm reads again what a plan was built from.
func (s *session) confirm(ctx context.Context, p *plan.Plan) (*survey, error) {
	manifests := lo.FilterMap(p.Operations, func(op operation.Operation, _ int) (resource.Resource, bool) {
		return lo.FromPtr(op.Manifest), op.Manifest != nil
	})
	manifests = append(lo.UniqBy(manifests, func(r resource.Resource) resource.ID { return r.ID }), p.FailureHooks...)
	s.hide(manifests)
	touched := lo.Map(p.Basis.Objects, func(o plan.ObjectBasis, _ int) resource.Resource {
		return stub(release.Entry{ID: o.Resource, Version: o.Version})
	})

	v, err := s.look(ctx, manifests)
	if err != nil {
		return v, err
	}
	// A copy, since validation notes its findings in the changes.
	own := *p
	own.Changes = slices.Clone(p.Changes)
	v.plan = &own
	identity, err := bridge.ObserveIdentity(ctx, s.client)
	if err != nil {
		return v, err
	}
	if !sameCluster(strings.Split(p.Basis.Cluster, "\n"), identity) {
		return v, fmt.Errorf("%w: it was made for another cluster", ErrStale)
	}
	if fingerprint(v.history) != p.Basis.History {
		now := "it has no history now"
		if newest, ok := lo.Last(v.history); ok {
			now = fmt.Sprintf("its newest revision is now %d, %s", newest.Revision, newest.Status)
		}
		return v, fmt.Errorf("%w: release %s has changed since it was made; %s", ErrStale, s.rel.Name, now)
	}
	if err := v.seen.Add(ctx, lo.UniqBy(append(touched, manifests...), func(r resource.Resource) resource.ID { return r.ID })); err != nil {
		return v, err
	}
	v.seen.Expect(lo.Filter(manifests, func(r resource.Resource, _ int) bool { return !deletes(p, r.ID) }))
	return v, s.unchanged(v)
}

func deletes(p *plan.Plan, id resource.ID) bool {
	// Asked only about autoscalers, so the scan is rare.
	return bridge.ObserveIsAutoscaler(id) && slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Resource == id && c.Effect == plan.Deleted })
}

func (s *session) unchanged(v *survey) error {
	var changes []string
	for _, object := range v.plan.Basis.Objects {
		now := v.seen.Fingerprint(object.Resource)
		ownNamespace := object.Resource == resource.ID{Kind: "Namespace", Name: s.rel.Namespace}
		switch {
		case now == object.Fingerprint || (ownNamespace && object.Fingerprint == "" && s.lock != nil):
		case now == "":
			changes = append(changes, object.Resource.String()+" was deleted")
		case object.Fingerprint == "":
			changes = append(changes, object.Resource.String()+" was created")
		default:
			changes = append(changes, object.Resource.String()+" was changed")
		}
	}
	// An object that is only waited for may change, but must still be the same one.
	for _, op := range v.plan.Operations {
		if live := v.seen.Meta(op.Resource); op.Kind == operation.TrackReadiness && op.UID != "" && op.Hook == "" && !op.Settle && (live == nil || live.UID != op.UID) {
			changes = append(changes, op.Resource.String()+" was deleted")
		}
	}
	if changes = lo.Uniq(changes); len(changes) == 0 {
		return nil
	}
	if more := len(changes) - mostShown; more > 0 {
		changes = append(changes[:mostShown], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("%w: since it was made, %s", ErrStale, s.clean(strings.Join(changes, ", ")))
}

func (s *session) basis(ctx context.Context, v *survey) (*plan.Basis, error) {
	identity, err := bridge.ObserveIdentity(ctx, s.client)
	if err != nil {
		return nil, err
	}
	objects := lo.FilterMap(v.plan.Operations, func(op operation.Operation, _ int) (plan.ObjectBasis, bool) {
		if op.Kind.Waits() || op.Manifest == nil {
			return plan.ObjectBasis{}, false
		}
		return plan.ObjectBasis{Resource: op.Resource, Version: op.Manifest.Object.GroupVersionKind().Version, Fingerprint: v.seen.Fingerprint(op.Resource)}, true
	})
	return &plan.Basis{
		Cluster: strings.Join(identity, "\n"), History: fingerprint(v.history),
		Objects: lo.UniqBy(objects, func(o plan.ObjectBasis) resource.ID { return o.Resource }),
	}, nil
}

// sameCluster compares by the best name that both sides know: the plan may have
// been made with other rights, or through another address.
func sameCluster(then, now []string) bool {
	if len(then) == len(now) {
		return then[0] == now[0]
	}
	return lo.LastOrEmpty(then) == lo.LastOrEmpty(now)
}

func fingerprint(history []release.Summary) string {
	return strings.Join(lo.Map(history, func(s release.Summary, _ int) string {
		return fmt.Sprintf("%d:%s:%s", s.Revision, s.Status, s.Token)
	}), " ")
}
