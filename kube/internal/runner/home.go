package runner

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// createHome creates the release's Namespace, and then takes the lock that lives in it.
func (r *Runner) createHome(ctx context.Context, op operation.Operation) error {
	if op.Manifest != nil {
		if err := r.apply(ctx, op); err != nil {
			return err
		}
		return r.lock(ctx)
	}
	body, err := json.Marshal(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: op.Resource.Name}})
	if err != nil {
		return err
	}
	refusal := r.client.RetryConflicts(ctx, func() error {
		_, err := r.client.Once(ctx, api.Request{Method: http.MethodPost, Path: api.NamespaceKind.Path("", ""), Body: body})
		return err
	})
	if refusal != nil && !apierrors.IsAlreadyExists(refusal) && !api.Denied(refusal) {
		return refusal
	}
	// Someone who may neither read nor create Namespaces learns from the lock whether this one exists.
	switch err := r.lock(ctx); {
	case refusal != nil && errors.Is(err, resource.ErrInvalid):
		return refusal
	case refusal != nil && err == nil:
		return operation.ErrUnneeded
	default:
		return err
	}
}
