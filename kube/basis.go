package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// ErrStale means that what a plan was built from has changed since.
var ErrStale = errors.New("plan is stale")

// mostStale bounds the objects that the error of a stale plan names, and mostFields the fields of each.
const (
	mostStale  = 20
	mostFields = 5
)

// Basis returns the fingerprints of what a plan was built from.
func (v *Survey) Basis(ctx context.Context, p *plan.Plan) (*plan.Basis, error) {
	identity, err := observe.Identity(ctx, v.session.client)
	if err != nil {
		return nil, err
	}
	objects := lo.FilterMap(p.Operations, func(op operation.Operation, _ int) (plan.ObjectBasis, bool) {
		if op.Kind.Waits() || op.Manifest == nil || op.If == operation.IfVanished {
			return plan.ObjectBasis{}, false
		}
		return plan.ObjectBasis{Resource: op.Resource, Version: op.Manifest.Object.GroupVersionKind().Version, Fingerprint: v.seen.Fingerprint(op.Resource)}, true
	})
	objects = lo.UniqBy(objects, func(o plan.ObjectBasis) resource.ID { return o.Resource })
	prints, err := v.fieldPrints(ctx, p, lo.Filter(objects, func(o plan.ObjectBasis, _ int) bool { return o.Fingerprint != "" }))
	for i, o := range objects {
		// An object that has changed since it was observed is not the one that the plan was built from.
		if now := prints[o.Resource]; now.Fingerprint == o.Fingerprint {
			objects[i].Fields = now.Fields
		}
		scaling := v.seen.Scaled(o.Resource)
		objects[i].Autoscaled, objects[i].ToZero, objects[i].Parked = scaling.Autoscaled, scaling.ToZero, scaling.Parked
	}
	return &plan.Basis{Cluster: strings.Join(identity, "\n"), History: v.History.Fingerprint(), Objects: objects}, err
}

// fieldPrints reads objects of a plan whole, and gives the fingerprints that they have now.
func (v *Survey) fieldPrints(ctx context.Context, p *plan.Plan, objects []plan.ObjectBasis) (map[resource.ID]plan.ObjectBasis, error) {
	manifests := lo.KeyBy(p.Manifests(), func(r resource.Resource) resource.ID { return r.ID })
	live, err := v.session.Read(ctx, lo.FilterMap(objects, func(o plan.ObjectBasis, _ int) (resource.Resource, bool) {
		manifest, found := manifests[o.Resource]
		return manifest, found
	}))
	return lo.MapValues(live, func(object api.Object, id resource.ID) plan.ObjectBasis {
		return plan.ObjectBasis{Fingerprint: v.seen.FingerprintOf(id, object), Fields: v.seen.FieldPrints(new(manifests[id]), object)}
	}), err
}

// Confirm reads again what a plan was built from, and returns [ErrStale] if that
// has changed. It returns what it has read beside an error.
func (s *Session) Confirm(ctx context.Context, p *plan.Plan) (*Survey, error) {
	manifests := p.Manifests()
	v, err := s.Look(ctx, manifests)
	if err != nil {
		return v, err
	}
	identity, err := observe.Identity(ctx, s.client)
	if err != nil {
		return v, err
	}
	if !sameCluster(strings.Split(p.Basis.Cluster, "\n"), identity) {
		return v, fmt.Errorf("%w: it was made for another cluster", ErrStale)
	}
	if v.History.Fingerprint() != p.Basis.History {
		now := "it has no history now"
		if newest := v.History.Newest(); newest.Revision > 0 {
			now = fmt.Sprintf("its newest revision is now %d, %s", newest.Revision, newest.Status)
		}
		return v, fmt.Errorf("%w: release %s has changed since it was made; %s", ErrStale, s.opts.Release, now)
	}
	touched := lo.Map(p.Basis.Objects, func(o plan.ObjectBasis, _ int) resource.Resource {
		return release.Entry{ID: o.Resource, Version: o.Version}.Stub()
	})
	touched = append(touched, manifests...)
	// A kept object has no operation, and may have gained an owner that the plan deletes.
	if p.Record != nil && p.Record.State != nil && slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return op.Kind == operation.Delete }) {
		for _, entry := range slices.Concat(p.Record.State.Objects, p.Record.State.Leftovers) {
			touched = append(touched, entry.Stub())
		}
	}
	if err := v.Observe(ctx, lo.UniqBy(touched, func(r resource.Resource) resource.ID { return r.ID })); err != nil {
		return v, err
	}
	// An autoscaler that the plan deletes no longer holds a workload's replicas.
	v.seen.Expect(lo.Reject(manifests, func(r resource.Resource, _ int) bool {
		return observe.IsScaler(r.ID) && slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Resource == r.ID && c.Effect == plan.Deleted })
	}))
	var touchedSince []plan.ObjectBasis
	for _, o := range p.Basis.Objects {
		// The plan has no operation on an autoscaler that it neither writes nor waits for.
		if scaling := (reconcile.Scaling{Autoscaled: o.Autoscaled, ToZero: o.ToZero, Parked: o.Parked}); scaling.ByOthers() {
			v.seen.ExpectScaled(o.Resource, scaling)
		}
		if o.Fields != nil && v.seen.Fingerprint(o.Resource) != o.Fingerprint {
			touchedSince = append(touchedSince, o)
		}
	}
	prints, err := v.fieldPrints(ctx, p, touchedSince)
	if err != nil {
		return v, err
	}
	changes := v.changedSince(p, prints)
	if len(changes) == 0 {
		findings, err := v.Inspect(ctx, p, false)
		if err != nil {
			return v, err
		}
		for _, op := range p.Operations {
			if op.Kind == operation.Update && len(findings[op.Resource].Impact.Drops) > 0 {
				changes = append(changes, "objects have gained fields that "+op.Resource.String()+" would drop")
			}
		}
	}
	if len(changes) == 0 {
		return v, nil
	}
	if more := len(changes) - mostStale; more > 0 {
		changes = append(changes[:mostStale], fmt.Sprintf("and %d more", more))
	}
	return v, fmt.Errorf("%w: since it was made, %s", ErrStale, s.opts.Secrets.Clean(strings.Join(changes, ", ")))
}

func (v *Survey) changedSince(p *plan.Plan, prints map[resource.ID]plan.ObjectBasis) (changes []string) {
	for _, object := range p.Basis.Objects {
		// The session may have created the release's Namespace itself, to take the lock.
		ownNamespace := object.Resource == guard.Namespace(p.Release.Namespace) && v.session.lock != nil
		switch now := v.seen.Fingerprint(object.Resource); {
		case now == object.Fingerprint || (ownNamespace && object.Fingerprint == ""):
		case now == "":
			changes = append(changes, object.Resource.String()+" was deleted")
		case object.Fingerprint == "":
			changes = append(changes, object.Resource.String()+" was created")
		case prints[object.Resource].Fields == nil:
			changes = append(changes, object.Resource.String()+" was changed")
		default:
			if how := describeChange(object.Fields, prints[object.Resource].Fields); how != "" {
				changes = append(changes, object.Resource.String()+" "+how)
			}
		}
	}
	// An object that is only waited for may change, but must still be the same one.
	for _, op := range p.Operations {
		if live := v.seen.Meta(op.Resource); op.Kind == operation.TrackReadiness && op.UID != "" && op.Hook == "" && !op.Settle && (live == nil || live.UID != op.UID) {
			changes = append(changes, op.Resource.String()+" was deleted")
		}
	}
	return lo.Uniq(changes)
}

// describeChange names the fields whose fingerprints differ; it is empty if none does.
func describeChange(then, now map[string]string) string {
	paths := lo.Filter(lo.UniqKeys(then, now), func(path string, _ int) bool { return then[path] != now[path] })
	switch slices.Sort(paths); {
	case len(paths) == 0:
		return ""
	case slices.Contains(paths, "metadata.uid"):
		return "was changed (deleted and created again)"
	case slices.Contains(paths, "metadata.deletionTimestamp"):
		return "was deleted"
	case len(paths) > mostFields+1:
		paths = append(paths[:mostFields], fmt.Sprintf("and %d more fields", len(paths)-mostFields))
	}
	return "was changed (" + strings.Join(paths, ", ") + ")"
}

// sameCluster compares by the best name that both sides know: the plan may have
// been made with other rights, or through another address.
func sameCluster(then, now []string) bool {
	if len(then) == len(now) {
		return then[0] == now[0]
	}
	return lo.LastOrEmpty(then) == lo.LastOrEmpty(now)
}
