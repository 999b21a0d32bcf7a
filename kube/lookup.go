package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Request describes the next revision to an input, and reads the records for that.
func (v *Survey) Request(ctx context.Context) (resource.Request, error) {
	s := v.session
	request := resource.Request{Name: s.opts.Release, Namespace: s.opts.Namespace, Cluster: answers{s.client}}
	request.Revision, request.Install = v.History.Next()
	err := v.ReadRecords(ctx)
	if err != nil || len(v.Records) == 0 || v.Records[0].Status == release.Uninstalled {
		return request, err
	}
	request.Newest, err = v.Records[0].Stored()
	switch oldest := lo.LastOrEmpty(v.Records); {
	case err != nil || request.Install:
	case oldest == v.Records[0]:
		request.Deployed = request.Newest
	default:
		request.Deployed, err = oldest.Stored()
	}
	return request, err
}

// answers is the cluster as a chart may ask of it. It only reads.
type answers struct{ client *api.Client }

func (a answers) Version(ctx context.Context) (info version.Info, err error) {
	body, err := a.client.Do(ctx, api.Request{Path: "/version"})
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	return info, err
}

func (a answers) APIVersions(ctx context.Context) ([]string, error) {
	catalogue, err := a.client.Catalogue(ctx)
	// The rendered objects' kinds then need no requests of their own.
	a.client.Learn(lo.Map(catalogue.Entries, func(e api.Entry, _ int) api.Kind { return e.Kind })...)
	return catalogue.Served, err
}

func (a answers) Lookup(ctx context.Context, query resource.Lookup) ([]unstructured.Unstructured, error) {
	gv, err := schema.ParseGroupVersion(query.APIVersion)
	for _, part := range []string{gv.Group, gv.Version, query.Namespace, query.Name} {
		if err == nil && len(content.IsPathSegmentName(part)) > 0 {
			err = fmt.Errorf("%q cannot be part of an object's address", part)
		}
	}
	if err != nil || gv.Version == "" {
		return nil, err
	}
	kind, err := a.client.Kind(ctx, gv.WithKind(query.Kind))
	if err != nil {
		return nil, lo.Ternary(api.IsNotServed(err), nil, err)
	}
	collection := api.In(a.client, api.Whole(), kind, query.Namespace)
	if query.Name != "" {
		object, found, err := collection.Get(ctx, query.Name)
		if !found {
			return nil, err
		}
		return []unstructured.Unstructured{*object}, nil
	}
	objects, _, err := collection.List(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	for _, object := range objects {
		object.SetGroupVersionKind(kind.GroupVersionKind) // The items of a built-in kind's list come without it.
	}
	return lo.FromSlicePtr(objects), err
}
