package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

const (
	// admissionDelay lets the server load a new admission rule, which it does
	// from a watch of its own and reports nowhere.
	admissionDelay = 250 * time.Millisecond
	// discoveryInterval spaces the looks for a kind that is not served yet.
	discoveryInterval = 2 * time.Second
)

func (r *Runner) trackReadiness(ctx context.Context, op operation.Operation) error {
	if op.Background {
		s := r.stage
		s.waits.Go(func() {
			if _, err := r.awaitReadiness(s.background, op); err != nil && s.background.Err() == nil {
				r.waiter.Listener.Warning(fmt.Sprintf("%s failed, and does not block the deploy: %v", op.Resource, r.fit(op, err)))
			}
		})
		return nil
	}
	if op.Settle {
		target, err := r.target(ctx, op)
		if err != nil {
			return err
		}
		return r.waiter.Settled(ctx, target)
	}

	target, err := r.awaitReadiness(ctx, op)
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil && target.Policy.Tracking.FailMode == resource.FailIgnore {
		r.waiter.Listener.Warning(fmt.Sprintf("%s failed, and its fail mode lets the deploy go on: %v", op.Resource, r.fit(op, err)))
		target.UID, err = "", nil
	}
	if op.Hook != "" {
		phase := release.HookSucceeded
		if err != nil {
			phase = release.HookFailed
		}
		return cmp.Or(err, r.ledger.noteHook(ctx, op, phase, target.UID))
	}
	if err != nil || target.UID == "" {
		return err
	}
	finishes := op.Manifest != nil && track.Finishes(op.Manifest.Object)
	r.update(op.Resource, func(o *object) {
		if o.finished = finishes; !finishes {
			r.passed[op.Resource] = target
		}
	})
	if finishes && reconcile.Expires(op.Manifest) {
		// Once the cluster has removed the Job, only the record can tell the run after a kill that it is done.
		return r.ledger.amend(ctx, r.rememberFinished)
	}
	return nil
}

func (r *Runner) awaitReadiness(ctx context.Context, op operation.Operation) (watch.Target, error) {
	state := r.object(op.Resource)
	if needsWatch, awaited := r.stage.awaited[op.Resource]; awaited && !needsWatch && (state.uid != "" || op.UID != "") {
		r.waiter.Listener.Status(op, readiness.Verdict{State: readiness.Ready, Reason: "exists"})
		target := watch.Target{Op: op, UID: r.meant(op)}
		if state.written && op.Resource.Group == "admissionregistration.k8s.io" {
			return target, api.Sleep(ctx, admissionDelay)
		}
		return target, nil
	}

	target, err := r.target(ctx, op)
	if err != nil {
		return target, err
	}
	began, trackingOf := time.Now(), r.waiter.TrackingOf
	if _, known := r.stage.children[op.Resource]; (!known || trackingOf != nil) && target.UID == "" {
		// Only the object itself can say where its pods are.
		if err := r.waiter.Appeared(ctx, target); err != nil {
			return target, err
		}
		object, gone := target.Cell.State("")
		if !gone && !known {
			target.Children = r.hub.Children([]watch.Family{watch.FamilyOf(target.Op.Resource, object)})[0]
		}
		if !gone && trackingOf != nil {
			target.Policy.Tracking = trackingOf(object)
			target.Deadline = watch.DeadlineOf(target.Policy, began)
		}
	}
	verdict, err := r.waiter.Ready(ctx, target)
	if err == nil && verdict.State != readiness.Ready {
		r.waiter.Caution(op.Resource, verdict)
		r.update(op.Resource, func(o *object) {
			if verdict.State == readiness.Unknown && !fields.Builtin(op.Resource.Group) && (o.created || o.written && r.ledger.arrives(op.Resource)) {
				r.unanswered = append(r.unanswered, op.Resource)
			}
		})
	}
	return target, err
}

// meant is the UID that an operation is about, or empty if any will do.
func (r *Runner) meant(op operation.Operation) types.UID {
	if op.External || op.Kind == operation.TrackPresence {
		return op.UID
	}
	if state := r.object(op.Resource); state.written && !op.Settle || op.UID == "" {
		return state.uid
	}
	return op.UID
}

func (r *Runner) trackPresence(ctx context.Context, op operation.Operation) error {
	target, err := r.target(ctx, op)
	if err != nil {
		return err
	}
	return r.waiter.Present(ctx, target)
}

func (r *Runner) trackAbsence(ctx context.Context, op operation.Operation) error {
	state := r.object(op.Resource)
	if state.settled {
		return nil
	}
	limit := r.stage.absenceTimeout
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("not gone after %s", limit))
		defer cancel()
	}
	return r.awaitAbsence(ctx, op, cmp.Or(state.uid, op.UID))
}

func (r *Runner) awaitAbsence(ctx context.Context, op operation.Operation, uid types.UID) error {
	kind, err := r.client.AnyVersion(ctx, versionOf(op))
	if api.IsNotServed(err) {
		return nil
	}
	if err != nil {
		return err
	}
	target := r.targetOf(op, kind)
	target.UID = uid
	if !op.External {
		// The cell may be behind the delete's reply, and not know the object at all.
		if err := errors.Join(r.hub.Board(kind, op.Resource.Namespace).Open(ctx), target.Cell.Refresh(ctx)); err != nil {
			return err
		}
	}
	return r.waiter.Absent(ctx, target)
}

// target finds the object of a wait, and waits for its kind to be served if need be.
func (r *Runner) target(ctx context.Context, op operation.Operation) (watch.Target, error) {
	for told := false; ; told = true {
		kind, err := r.kindOf(ctx, op)
		if !api.IsNotServed(err) {
			return r.targetOf(op, kind), err
		}
		reason := "the cluster does not serve the kind " + op.Resource.Kind
		if !told {
			r.waiter.Listener.Status(op, readiness.Verdict{State: readiness.Absent, Reason: r.waiter.Clean(reason)})
		}
		if err := api.Sleep(ctx, discoveryInterval); err != nil {
			return watch.Target{}, r.fail(op, err, reason)
		}
		r.client.Rediscover()
	}
}

func (r *Runner) kindOf(ctx context.Context, op operation.Operation) (api.Kind, error) {
	kind, err := r.client.AnyVersion(ctx, versionOf(op))
	if op.Manifest != nil || !api.IsNotServed(err) {
		return kind, err
	}
	// An annotation may spell a kind as kubectl does.
	catalogue, catalogueErr := r.client.Catalogue(ctx)
	if kind, ok := catalogue.Find(op.Resource.Group, op.Resource.Kind); ok {
		return kind, nil
	}
	return kind, cmp.Or(catalogueErr, err)
}

func (r *Runner) targetOf(op operation.Operation, kind api.Kind) watch.Target {
	target := watch.Target{
		Op: op, Kind: kind, Policy: policyOf(op), Source: sourceOf(op),
		UID: r.meant(op), Written: r.object(op.Resource).written, Children: r.stage.children[op.Resource],
		Deadline: watch.DeadlineOf(policyOf(op), time.Now()),
	}
	if kind.Plural == "" {
		return target
	}
	id := resource.ID{Group: kind.Group, Kind: kind.Kind, Name: op.Resource.Name}
	if kind.Namespaced {
		id.Namespace = cmp.Or(op.Resource.Namespace, r.guard.Namespace)
	}
	target.Op.Resource = id
	target.Cell = r.hub.Board(kind, id.Namespace).Cell(id.Name, true)
	return target
}
