package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/planrun/planrun/kube/internal/api"
)

// userTime bounds the wait for a fact that a deploy can do without.
const userTime = 5 * time.Second

// whoAmI returns the user's name as the API server knows it, or "" if it does not say.
func whoAmI(ctx context.Context, client *api.Client) string {
	ctx, cancel := context.WithTimeout(ctx, userTime)
	defer cancel()
	// A review stores nothing. As a dry run it needs no lock, and is no write in an audit log.
	body, err := client.Once(ctx, api.Request{
		Method: http.MethodPost, Path: "/apis/authentication.k8s.io/v1/selfsubjectreviews", Query: url.Values{"dryRun": {"All"}},
		Body: []byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`),
	})
	var review authenticationv1.SelfSubjectReview
	if err != nil || json.Unmarshal(body, &review) != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}
