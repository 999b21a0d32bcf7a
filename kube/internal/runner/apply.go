package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/managed"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

var errLeaving = errors.New("the object is being deleted")

// apply makes one attempt at a create or an update.
func (r *Runner) apply(ctx context.Context, op operation.Operation) error {
	if op.Manifest == nil {
		return errors.New("the operation has no manifest")
	}
	target, err := r.writable(ctx, op)
	if err != nil {
		return r.retry(op, err)
	}
	if target.Exists {
		if err := r.writer.TakeOver(ctx, target, op.Adopt); err != nil {
			return fmt.Errorf("take over its fields: %w", err)
		}
	}
	switch other, err := r.squatter(ctx, op.Resource, target.Kind); {
	case err != nil:
		return err
	case other != nil && op.Manifest.Policy.CreateOnly && !track.RunsOnce(op.Resource):
		r.update(op.Resource, func(o *object) { *o = object{uid: other.UID} })
		return nil
	case other != nil:
		return squatted(other)
	}
	runsOnce := op.Hook != "" && track.RunsOnce(op.Resource)
	if runsOnce {
		if err := r.ledger.noteHook(ctx, op, release.HookRunning, ""); err != nil {
			return err
		}
	}

	live, err := r.send(ctx, op, target)
	switch {
	case write.Immutable(err) && op.Manifest.Policy.Recreate != "" && target.Exists:
		return r.replace(ctx, op, err)
	case err != nil:
		return r.retry(op, err)
	case live.GetDeletionTimestamp() != nil && !runsOnce:
		// The write is lost with the object, so it is made again afterwards.
		r.update(op.Resource, func(o *object) { *o = object{uid: live.GetUID(), replaced: true} })
		return &operation.Again{Cause: errLeaving, Wait: func(ctx context.Context) error { return r.awaitAbsence(ctx, op, live.GetUID()) }}
	}

	hash := managed.Hash(live.GetManagedFields(), r.client.FieldManager(), r.seen.LeftAlone(op.Manifest))
	r.update(op.Resource, func(o *object) {
		*o = object{uid: live.GetUID(), written: true, fields: hash}
		if op.Resource.GroupKind() == api.CRDKind.GroupKind() {
			r.crdWritten = time.Now()
		}
	})
	if _, awaited := r.stage.awaited[op.Resource]; op.Hook != "" && !awaited {
		return r.ledger.noteHook(ctx, op, release.HookSucceeded, live.GetUID())
	}
	if runsOnce {
		return r.ledger.noteHook(ctx, op, release.HookRunning, live.GetUID())
	}
	return nil
}

func (r *Runner) writable(ctx context.Context, op operation.Operation) (write.Object, error) {
	kind, err := r.client.Kind(ctx, op.Manifest.Object.GroupVersionKind())
	return write.Object{
		Resource: op.Manifest, Kind: kind, HookRun: r.ledger.hookRun(op.Hook),
		Exists: op.Kind == operation.Update && !r.object(op.Resource).replaced,
	}, err
}

// send applies the object. One that is ready by existing needs only its metadata
// back; any other is watched from before the write, and the reply is its first state.
func (r *Runner) send(ctx context.Context, op operation.Operation, target write.Object) (metav1.Object, error) {
	if !r.stage.awaited[target.ID] {
		return api.Metadata().Decode(r.writer.Apply(ctx, target, api.Metadata().Accept(), false))
	}
	board := r.hub.Board(target.Kind, target.ID.Namespace)
	if err := board.Open(ctx); err != nil {
		return nil, err
	}
	cell := board.Cell(target.ID.Name, true)
	if track.RunsOnce(target.ID) {
		// Its pods may come and go within moments, and they are the evidence.
		// The wait reports it if they cannot be watched.
		_ = r.stage.children[target.ID].Open(ctx)
		if started := r.startedAlready(op, cell, target.HookRun); started != nil {
			return started, nil
		}
	}
	live, err := api.Whole().Decode(r.writer.Apply(ctx, target, api.Whole().Accept(), false))
	if err == nil {
		cell.Offer(live)
	}
	return live, err
}

// startedAlready finds the hook that an earlier attempt made, although its reply was
// lost. It may have ended and expired since, and another apply would run it again.
func (r *Runner) startedAlready(op operation.Operation, cell *watch.Cell, hookRun string) api.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	if hookRun == "" || r.backoffs[op.ID] == nil {
		return nil
	}
	return cell.Find(func(o api.Object) bool {
		return o.GetAnnotations()[marks.HookRun] == hookRun && o.GetUID() != op.UID && !r.deleted[o.GetUID()]
	})
}

// replace deletes an object whose update changes an immutable field, so that the
// operation's next attempt creates it.
func (r *Runner) replace(ctx context.Context, op operation.Operation, refusal error) error {
	removal := op
	removal.Cause, removal.ResourceVersion = operation.CauseRecreate, ""
	var reason string
	err := r.client.RetryConflicts(ctx, func() (err error) {
		reason, err = r.remove(ctx, removal)
		return err
	})
	if err != nil {
		return err
	}
	if reason != "" {
		return r.fail(op, refusal, write.Explain(refusal, op.Manifest)+". It cannot be recreated: "+reason)
	}
	r.follower.Listener.Warning(op.Resource.String() + " is deleted and created anew: " + r.follower.Clean(write.Explain(refusal, op.Manifest)))
	r.update(op.Resource, func(o *object) { o.replaced = true })
	removal.UID = ""
	return &operation.Again{Cause: errLeaving, Wait: func(ctx context.Context) error { return r.trackAbsence(ctx, removal) }}
}

// definedHere reports whether the plan brings the object's kind or its Namespace.
func (r *Runner) definedHere(id resource.ID) bool {
	return r.stage.defined[id.GroupKind()] || r.stage.namespaces[id.Namespace]
}
