package observe

import (
	"context"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// Read returns those of the resolved resources that exist, in the given form.
// label is a hint of how most of them can be listed.
func Read[T metav1.Object](ctx context.Context, client *api.Client, form api.Form[T], label string, resources []resource.Resource) (map[resource.ID]T, error) {
	// An object that has only a generateName cannot exist yet.
	named := lo.Filter(lo.ToSlicePtr(resources), func(r *resource.Resource, _ int) bool { return r.Object.GetName() != "" })

	var mu sync.Mutex
	objects := make(map[resource.ID]T, len(named))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(collections)
	for place, members := range lo.GroupBy(named, func(r *resource.Resource) Place { return placeOf(r.ID) }) {
		group.Go(func() error {
			gvk := members[0].Object.GroupVersionKind()
			kind, err := api.Common(gvk), error(nil)
			if kind.Plural == "" {
				kind, err = client.AnyVersion(ctx, gvk)
			}
			if api.IsNotServed(err) {
				return nil
			}
			if err != nil {
				return err
			}
			names := lo.Map(members, func(r *resource.Resource, _ int) string { return r.ID.Name })
			found, err := api.In(client, form, kind, place.Namespace).Labelled(label).Named(ctx, names)
			mu.Lock()
			defer mu.Unlock()
			for name, object := range found {
				objects[place.ID(name)] = object
			}
			return wrapRead(place, err)
		})
	}
	return objects, group.Wait()
}
