package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// delete makes one attempt at a delete operation.
func (r *Runner) delete(ctx context.Context, op operation.Operation) error {
	if r.object(op.Resource).attached {
		return r.hurry(ctx, op)
	}
	if op.Hook != "" && op.Cause == operation.CauseCleanup {
		if err := r.ledger.flush(ctx); err != nil {
			return err
		}
	}
	immutable := r.object(op.Resource).immutable
	verdict, err := r.remove(ctx, op)
	switch {
	case err != nil:
		return r.retry(op, err)
	case verdict.Reason == "" && op.If == operation.IfImmutable:
		r.waiter.Listener.Warning(op.Resource.String() + " is deleted and created anew: " + r.waiter.Clean(immutable))
		return nil
	case verdict.Reason == "":
		return nil
	case op.If == operation.IfImmutable:
		return errors.New(immutable + ". It cannot be recreated: " + verdict.Reason)
	case op.Cause == operation.CauseRecreate && op.Resource.RunsOnce():
		// Applying over a finished Job would look like a success.
		return errors.New("the earlier one must be deleted before it can run again, but " + verdict.Reason)
	}
	r.stage.scout.Note(op.Resource, op.UID, false)
	r.update(op.Resource, func(o *object) {
		o.settled, o.held = true, verdict.Held
		r.kept = append(r.kept, plan.Change{Resource: op.Resource, Effect: plan.Kept, Source: sourceOf(op), Reason: r.waiter.Clean(verdict.Reason)})
	})
	return nil
}

// remove is the only way by which planrun deletes an object of a release. It
// returns the guard's verdict if the object must stay.
func (r *Runner) remove(ctx context.Context, op operation.Operation) (guard.Verdict, error) {
	var gone guard.Verdict
	kind, err := r.client.AnyVersion(ctx, versionOf(op))
	if api.IsNotServed(err) {
		r.noteDeleted(op, "", true)
		return gone, nil
	}
	if err != nil {
		return gone, err
	}
	live, err := r.doomed(ctx, op, kind)
	if live == nil {
		return gone, err
	}
	if verdict := r.guard.Judge(observe.Request(op, live, guard.Impact{})); verdict.Reason != "" {
		return verdict, nil
	}
	impact, err := r.stage.scout.OfDelete(ctx, op, live.UID)
	if err != nil {
		return gone, err
	}
	impact.Unanswered = r.unansweredObject()
	if verdict := r.guard.Judge(observe.Request(op, live, impact)); verdict.Reason != "" {
		return verdict, nil
	}
	if err := r.checkReplacement(ctx, op); err != nil {
		return gone, err
	}
	// What is deleted after the records holds the lock, or gives the right to it.
	if op.Resource == guard.Namespace(r.guard.Namespace) || op.Phase == operation.PhaseEnd {
		r.unlocking.Do(func() { r.unlock(ctx) })
	}
	// Without a policy the server orphans the pods of Jobs and ReplicationControllers.
	propagation := cmp.Or(policyOf(op).Propagation, metav1.DeletePropagationBackground)
	if impact.Child.Kind != "" {
		// The schedule must end now, and the Job must not.
		propagation = metav1.DeletePropagationOrphan
	}
	// With both preconditions the server deletes only the very state that the guard saw.
	atOnce, err := r.sendDelete(ctx, kind.Path(op.Resource.Namespace, op.Resource.Name), metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion}, PropagationPolicy: &propagation,
	})
	if err == nil {
		r.noteDeleted(op, live.UID, atOnce)
		if impact.Child.Kind != "" {
			r.waiter.Listener.Warning(fmt.Sprintf("%s is deleted without its Jobs, because %s is still running; delete them once it has ended", op.Resource, impact.Child))
		}
	}
	return gone, err
}

// doomed returns the object that a delete is about, or nil if it is gone. It is
// read only if it may have changed since it was observed.
func (r *Runner) doomed(ctx context.Context, op operation.Operation, kind api.Kind) (api.Meta, error) {
	r.mu.Lock()
	retried := r.backoffs[op.ID] != nil
	r.mu.Unlock()
	if seen := r.seen.Meta(op.Resource); seen != nil && seen.UID == op.UID && !retried && op.If == "" {
		return seen, nil
	}
	live, found, err := api.In(r.client, api.Metadata(), kind, op.Resource.Namespace).Get(ctx, op.Resource.Name)
	meant := cmp.Or(op.UID, r.object(op.Resource).uid)
	if err == nil && (!found || op.Cause == operation.CauseCleanup && meant != "" && live.UID != meant) {
		r.noteDeleted(op, meant, true)
		return nil, nil
	}
	return live, err
}

// checkReplacement makes sure that what is deleted to be recreated can be. A
// hook's replacement may need hooks that have not run yet, and holds no data.
func (r *Runner) checkReplacement(ctx context.Context, op operation.Operation) error {
	if op.Cause != operation.CauseRecreate || op.Hook != "" || op.Manifest == nil {
		return nil
	}
	target, err := r.writable(ctx, op)
	if err == nil {
		err = r.writer.CheckReplacement(ctx, target)
	}
	if err != nil {
		return r.fail(op, err, "it was not deleted, because its replacement is refused: "+write.Explain(err, op.Manifest))
	}
	return nil
}

// sendDelete makes one attempt, and reports whether the object is gone at once.
func (r *Runner) sendDelete(ctx context.Context, path string, opts metav1.DeleteOptions) (gone bool, err error) {
	body, err := json.Marshal(opts)
	if err != nil {
		return false, err
	}
	reply, err := api.Whole().Decode(r.client.Once(ctx, api.Request{Method: http.MethodDelete, Path: path, Body: body}))
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	// What is gone at once is answered with a Status, or with its last state unmarked.
	return err == nil && reply.GetDeletionTimestamp() == nil, err
}

func (r *Runner) noteDeleted(op operation.Operation, uid types.UID, gone bool) {
	if uid != "" {
		r.stage.scout.Note(op.Resource, uid, true)
	}
	r.update(op.Resource, func(o *object) {
		*o = object{uid: uid, settled: gone, immutable: o.immutable}
		r.deleted[uid] = uid != ""
		delete(r.passed, op.Resource)
	})
}

func (r *Runner) wasDeleted(uid types.UID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.deleted[uid]
}

// unansweredObject returns a custom object that the run has created and that no controller has answered, or zero.
func (r *Runner) unansweredObject() resource.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return lo.MinBy(r.unanswered, func(a, b resource.ID) bool { return a.Compare(b) < 0 })
}

func versionOf(op operation.Operation) schema.GroupVersionKind {
	if op.Manifest == nil {
		return op.Resource.GroupKind().WithVersion("")
	}
	return op.Manifest.Object.GroupVersionKind()
}
