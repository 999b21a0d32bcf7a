package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

const (
	contentReaders = 16
	namedContents  = 3
)

// passingKinds hold nothing but the cluster's own bookkeeping.
var passingKinds = map[schema.GroupKind]bool{
	{Kind: "Event"}: true, {Group: "events.k8s.io", Kind: "Event"}: true, {Kind: "Endpoints"}: true,
	api.LeaseKind.GroupKind(): true,
}

// furniture is what the cluster puts into every namespace.
var furniture = map[resource.ID]bool{
	{Kind: "ServiceAccount", Name: "default"}:             true,
	{Kind: "ConfigMap", Name: "kube-root-ca.crt"}:         true,
	{Kind: "ConfigMap", Name: "openshift-service-ca.crt"}: true,
}

// contents says why a Namespace or a CRD must stay for the sake of what would
// go with it. What cannot be seen counts as a reason.
func (r *Runner) contents(ctx context.Context, op operation.Operation) (reason string, err error) {
	var kinds []api.Kind
	namespace := ""
	switch op.Resource.GroupKind() {
	case api.NamespaceKind.GroupKind():
		catalogue, err := r.client.Catalogue(ctx)
		if err != nil {
			return "", err
		}
		if len(catalogue.Unavailable) > 0 {
			return "what it holds cannot be checked while " + strings.Join(catalogue.Unavailable, ", ") + " does not answer", nil
		}
		namespace = op.Resource.Name
		kinds = lo.FilterMap(catalogue.Entries, func(e api.Entry, _ int) (api.Kind, bool) {
			return e.Kind, e.Namespaced && lo.Every(e.Verbs, []string{"list", "delete"}) && !passingKinds[e.GroupKind()]
		})
	case api.CRDKind.GroupKind():
		crd, found, err := api.In(r.client, api.Whole(), api.CRDKind, "").Get(ctx, op.Resource.Name)
		if !found {
			return "", err
		}
		if kinds = lo.Slice(api.DefinedBy(crd), 0, 1); len(kinds) == 0 {
			return "it serves no version, so its objects cannot be checked", nil
		}
	default:
		return "", nil
	}

	lost, err := r.wouldBeLost(ctx, op.Cause, kinds, namespace)
	switch {
	case api.Denied(err):
		return "what it holds cannot be checked: " + err.Error(), nil
	case err != nil || len(lost) == 0:
		return "", err
	}
	names := lo.Map(lo.Slice(lost, 0, namedContents), func(id resource.ID, _ int) string { return id.String() })
	if more := len(lost) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return "objects that are kept or are not this release's would go with it: " + strings.Join(names, ", "), nil
}

func (r *Runner) wouldBeLost(ctx context.Context, cause operation.Cause, kinds []api.Kind, namespace string) ([]resource.ID, error) {
	var mu sync.Mutex
	var lost []resource.ID
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(contentReaders)
	for _, kind := range kinds {
		group.Go(func() error {
			objects, _, err := api.In(r.client, api.Metadata(), kind, namespace).List(ctx)
			if apierrors.IsNotFound(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			for _, object := range objects {
				id := resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}
				// A dependant is judged by its owner, if that goes with the Namespace too.
				follows := namespace != "" && len(object.OwnerReferences) > 0 && lo.EveryBy(object.OwnerReferences, func(o metav1.OwnerReference) bool {
					owner := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
					return passingKinds[owner] || slices.ContainsFunc(kinds, func(k api.Kind) bool { return k.GroupKind() == owner })
				})
				if !r.expendable(cause, id, object, namespace != "", follows) {
					lost = append(lost, id)
				}
			}
			return err
		})
	}
	err := group.Wait()
	slices.SortFunc(lost, resource.ID.Compare)
	return lost, err
}

// expendable reports whether an object may go with its Namespace or CRD.
func (r *Runner) expendable(cause operation.Cause, id resource.ID, object api.Meta, withNamespace, followsOwner bool) bool {
	live := observe.Live(object)
	r.mu.Lock()
	defer r.mu.Unlock()
	orphaned := slices.ContainsFunc(object.OwnerReferences, func(o metav1.OwnerReference) bool { return r.deleted[o.UID] })
	switch {
	case live.Deleting:
		return true
	case r.stage.wanted[id] || slices.ContainsFunc(r.kept, func(c plan.Change) bool { return c.Resource == id }):
		return false
	case guard.Keeps(resource.KeepOf(live.Labels, live.Annotations), cause) || r.guard.LacksConsent(id):
		return false
	case orphaned || followsOwner:
		return true
	case withNamespace:
		if furniture[resource.ID{Group: id.Group, Kind: id.Kind, Name: id.Name}] ||
			(id.Kind == "Secret" && live.Annotations[corev1.ServiceAccountNameKey] != "") {
			return true
		}
	}
	return r.guard.Owns(live, false)
}
