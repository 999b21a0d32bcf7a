package observe

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// AddUser finds out who the user is, if one of the resources may give them rights and the server tells.
func (o *Observation) AddUser(ctx context.Context, resources []resource.Resource) error {
	if !slices.ContainsFunc(resources, func(r resource.Resource) bool {
		return r.ID.Group == "rbac.authorization.k8s.io" || r.ID.Group == "" && r.ID.Kind == "ServiceAccount"
	}) {
		return nil
	}
	reply, err := o.client.Do(ctx, api.Request{
		Method: http.MethodPost, Path: "/apis/authentication.k8s.io/v1/selfsubjectreviews", Query: url.Values{"dryRun": {"All"}},
		Body: []byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`),
	})
	if api.Denied(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	var review struct {
		Status struct{ UserInfo resource.User }
	}
	err = json.Unmarshal(reply, &review)
	o.user = review.Status.UserInfo
	return err
}
