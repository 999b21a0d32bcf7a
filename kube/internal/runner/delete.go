package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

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
	"github.com/planrun/planrun/readiness/track"
)

// delete makes one attempt at a delete operation.
func (r *Runner) delete(ctx context.Context, op operation.Operation) error {
	if op.Cause == operation.CausePrune && op.Phase == operation.PhasePrune {
		// What is old must not go while what replaces it has broken.
		if err := r.pass(&r.stage.beforePrune); err != nil {
			return err
		}
	}
	r.mu.Lock()
	if r.backoffs[op.ID] != nil {
		// The object may have changed since the builder asked the guard.
		op.ResourceVersion = ""
	}
	r.mu.Unlock()

	reason, err := r.remove(ctx, op)
	switch {
	case err != nil:
		return r.retry(op, err)
	case reason == "":
		return nil
	case op.Cause == operation.CauseRecreate && track.RunsOnce(op.Resource):
		// Applying over a finished Job would look like a success.
		return errors.New("the earlier one must be deleted before it can run again, but " + reason)
	}
	r.update(op.Resource, func(o *object) {
		o.settled = true
		r.kept = append(r.kept, plan.Change{Resource: op.Resource, Effect: plan.Kept, Source: sourceOf(op), Reason: r.follower.Clean(reason)})
	})
	return nil
}

// remove is the only way by which planrun deletes an object. It returns the
// reason if the object must stay.
func (r *Runner) remove(ctx context.Context, op operation.Operation) (spared string, err error) {
	kind, err := r.client.AnyVersion(ctx, versionOf(op))
	if api.IsNotServed(err) {
		r.noteDeleted(op, "", true)
		return "", nil
	}
	if err != nil {
		return "", err
	}

	// With both preconditions the server deletes only the very state that the guard saw.
	uid, version := op.UID, op.ResourceVersion
	if uid == "" || version == "" {
		live, found, err := api.In(r.client, api.Metadata(), kind, op.Resource.Namespace).Get(ctx, op.Resource.Name)
		if err != nil {
			return "", err
		}
		meant := cmp.Or(uid, r.object(op.Resource).uid)
		if !found || (op.Cause == operation.CauseCleanup && meant != "" && live.UID != meant) {
			r.noteDeleted(op, meant, true)
			return "", nil
		}
		if reason := r.guard.Spare(requestFor(op, live)); reason != "" {
			return reason, nil
		}
		uid, version = live.UID, live.ResourceVersion
	}
	if reason, err := r.contents(ctx, op); reason != "" || err != nil {
		return reason, err
	}
	if err := r.checkReplacement(ctx, op); err != nil {
		return "", err
	}
	if op.Resource.GroupKind() == api.NamespaceKind.GroupKind() && op.Resource.Name == r.guard.Namespace {
		r.unlock(ctx)
	}
	return "", r.sendDelete(ctx, op, kind, uid, version)
}

func requestFor(op operation.Operation, live api.Meta) guard.Request {
	policy := policyOf(op)
	return guard.Request{
		ID: op.Resource, Cause: op.Cause, Stored: policy, Live: observe.Live(live), Adopt: op.Adopt,
		// Only the object that the builder saw is known to be a hook that Helm left unmarked.
		Hook: len(policy.Hooks) > 0 && op.UID == live.UID,
	}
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

func (r *Runner) sendDelete(ctx context.Context, op operation.Operation, kind api.Kind, uid types.UID, version string) error {
	// Without a policy the server orphans the pods of Jobs and ReplicationControllers.
	propagation := cmp.Or(policyOf(op).Propagation, metav1.DeletePropagationBackground)
	body, err := json.Marshal(metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &uid, ResourceVersion: &version}, PropagationPolicy: &propagation,
	})
	if err != nil {
		return err
	}
	reply, err := api.Whole().Decode(r.client.Once(ctx, api.Request{
		Method: http.MethodDelete, Path: kind.Path(op.Resource.Namespace, op.Resource.Name), Body: body,
	}))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	// What is gone at once is answered with a Status, or with its last state unmarked.
	r.noteDeleted(op, uid, err != nil || reply.GetDeletionTimestamp() == nil)
	return nil
}

func (r *Runner) noteDeleted(op operation.Operation, uid types.UID, gone bool) {
	r.update(op.Resource, func(o *object) {
		*o = object{uid: uid, settled: gone}
		r.deleted[uid] = uid != ""
		delete(r.passed, op.Resource)
	})
}

func versionOf(op operation.Operation) schema.GroupVersionKind {
	if op.Manifest == nil {
		return op.Resource.GroupKind().WithVersion("")
	}
	return op.Manifest.Object.GroupVersionKind()
}
