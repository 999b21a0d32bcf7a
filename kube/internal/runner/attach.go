package runner

import (
	"context"
	"encoding/json"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/operation"
)

// attach makes a binding the owner of an object that the guard lets go. A user who
// may not do that can still try to delete it.
func (r *Runner) attach(ctx context.Context, op operation.Operation) error {
	kind, err := r.client.AnyVersion(ctx, versionOf(op))
	if err != nil {
		return r.retry(op, err)
	}
	live, err := r.doomed(ctx, op, kind)
	if err != nil {
		return r.retry(op, err)
	}
	owner := r.seen.Meta(op.For)
	if live == nil || owner == nil || r.guard.Judge(observe.Request(op, live, guard.Impact{})).Reason != "" {
		return operation.ErrUnneeded
	}
	body, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		ResourceVersion: live.ResourceVersion,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: op.For.Group + "/v1", Kind: op.For.Kind, Name: op.For.Name, UID: owner.UID}},
	}})
	if err == nil {
		_, err = r.client.Once(ctx, api.Request{
			Method: http.MethodPatch, Path: kind.Path(op.Resource.Namespace, op.Resource.Name), ContentType: string(types.MergePatchType), Body: body,
		})
	}
	switch {
	case api.Denied(err) || apierrors.IsNotFound(err):
		return operation.ErrUnneeded
	case err != nil:
		return r.retry(op, err)
	}
	r.update(op.Resource, func(o *object) { o.attached = true })
	return nil
}

// hurry deletes an attached object without waiting for the garbage collector, if the user still may.
func (r *Runner) hurry(ctx context.Context, op operation.Operation) error {
	kind, err := r.client.AnyVersion(ctx, versionOf(op))
	if err == nil {
		_, err = r.sendDelete(ctx, kind.Path(op.Resource.Namespace, op.Resource.Name), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &op.UID}})
	}
	if err != nil {
		return operation.ErrUnneeded
	}
	return nil
}
