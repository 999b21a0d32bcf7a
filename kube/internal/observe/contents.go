package observe

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

const (
	contentReaders = 16
	// fewNamespaces is how many Namespaces are looked into one by one. For more, each kind is listed across the cluster.
	fewNamespaces = 2
)

// passingKinds hold nothing but the cluster's own bookkeeping.
var passingKinds = map[schema.GroupKind]bool{
	{Kind: "Event"}: true, {Group: "events.k8s.io", Kind: "Event"}: true, {Kind: "Endpoints"}: true,
	api.LeaseKind.GroupKind(): true,
}

// contents lists what a Namespace or a CRD would take with it.
func (s *Scout) contents(ctx context.Context, container resource.ID) (impact guard.Impact, err error) {
	kinds, unknown, err := s.kindsIn(ctx, container)
	if unknown != "" || err != nil {
		return guard.Impact{Unknown: unknown}, err
	}
	namespace := ""
	if guard.IsNamespace(container) {
		namespace = container.Name
	}
	// A dependant is judged by its owner, if that goes with the Namespace too.
	goesToo := func(ref metav1.OwnerReference) bool {
		owner := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		return namespace != "" && (passingKinds[owner] || slices.ContainsFunc(kinds, func(k api.Kind) bool { return k.GroupKind() == owner }))
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(contentReaders)
	for _, kind := range kinds {
		group.Go(func() error {
			objects, err := s.listIn(ctx, kind, namespace)
			mu.Lock()
			defer mu.Unlock()
			for _, object := range objects {
				b, owners := s.bystander(Place{kind.GroupKind(), object.Namespace}.ID(object.Name), object), object.OwnerReferences
				b.Follows = len(owners) > 0 && lo.EveryBy(owners, goesToo) || lo.SomeBy(owners, func(o metav1.OwnerReference) bool { return s.goes(o.UID) })
				impact.Contents = append(impact.Contents, b)
			}
			return err
		})
	}
	if err = group.Wait(); api.Denied(err) {
		return guard.Impact{Unknown: "what it holds cannot be checked: " + err.Error()}, nil
	}
	return impact, err
}

func (s *Scout) listIn(ctx context.Context, kind api.Kind, namespace string) ([]api.Meta, error) {
	if namespace != "" && namespace != s.guard.Namespace && s.namespaces > fewNamespaces {
		if all, err := s.list(ctx, kind, ""); !api.Denied(err) {
			return lo.Filter(all, func(object api.Meta, _ int) bool { return object.Namespace == namespace }), err
		}
	}
	// Not the shared list: the run may have deleted some of these a moment ago.
	objects, _, err := api.In(s.seen.client, api.Metadata(), kind, namespace).List(ctx)
	return objects, lo.Ternary(apierrors.IsNotFound(err), nil, err)
}

// kindsIn gives the kinds that a container holds, or says why they are unknown.
func (s *Scout) kindsIn(ctx context.Context, container resource.ID) (kinds []api.Kind, unknown string, err error) {
	if container.IsCRD() {
		crd, found, err := api.In(s.seen.client, api.Whole(), api.CRDKind, "").Get(ctx, container.Name)
		if !found {
			return nil, "", err
		}
		if kinds = lo.Slice(api.DefinedBy(crd), 0, 1); len(kinds) == 0 {
			unknown = "it serves no version, so its objects cannot be checked"
		}
		return kinds, unknown, nil
	}
	catalogue, err := s.catalogue.get(struct{}{}, func() (api.Catalogue, error) { return s.seen.client.Catalogue(ctx) })
	if err != nil {
		return nil, "", err
	}
	if len(catalogue.Unavailable) > 0 {
		return nil, "what it holds cannot be checked while " + strings.Join(catalogue.Unavailable, ", ") + " does not answer", nil
	}
	return lo.FilterMap(catalogue.Entries, func(e api.Entry, _ int) (api.Kind, bool) {
		return e.Kind, e.Namespaced && lo.Every(e.Verbs, []string{"list", "delete"}) && !passingKinds[e.GroupKind()]
	}), "", nil
}
