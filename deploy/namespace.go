package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// mayCreateNamespace returns a problem unless the option or the manifests ask
// for the release's namespace.
func (s *session) mayCreateNamespace(p *plan.Plan) error {
	id := resource.ID{Kind: bridge.ApiNamespaceKind.Kind, Name: s.rel.Namespace}
	if s.opts.CreateNamespace || (p != nil && (p.CreateNamespace ||
		slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return isWrite(op) && op.Resource == id }))) {
		return nil
	}
	return resource.Problems{{Message: fmt.Sprintf("namespace %q does not exist; --create-namespace creates it", s.rel.Namespace)}}
}

func (s *session) createNamespace(ctx context.Context, p *plan.Plan) error {
	if err := s.mayCreateNamespace(p); err != nil {
		return err
	}
	body, err := json.Marshal(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.rel.Namespace}})
	if err != nil {
		return err
	}
	err = s.client.RetryConflicts(ctx, func() error {
		_, err := s.client.Once(ctx, bridge.ApiRequest{Method: http.MethodPost, Path: bridge.ApiNamespaceKind.Path("", ""), Body: body})
		return err
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create namespace %s: %w", s.rel.Namespace, err)
	}
	return nil
}
