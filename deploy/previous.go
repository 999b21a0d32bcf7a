package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// previous lists what the records, newest first, may have applied. A record all
// of whose objects are still wanted need not be parsed, and that is the usual case.
func (s *session) previous(ctx context.Context, records []*release.Record, wanted map[resource.ID]bool) ([]resource.Resource, error) {
	var all []resource.Resource
	listed := map[resource.ID]bool{}
	missing := func(e release.Entry) bool { return !wanted[e.ID] && !listed[e.ID] }
	add := func(r resource.Resource) {
		if !listed[r.ID] {
			listed[r.ID], all = true, append(all, r)
		}
	}
	for _, record := range records {
		if record.Status == release.Uninstalled || (record.State != nil && !slices.ContainsFunc(record.State.Objects, missing)) {
			continue
		}
		resources, err := s.stored(ctx, record)
		if err != nil {
			return nil, err
		}
		lo.ForEach(resources, func(r resource.Resource, _ int) { add(r) })
	}
	for _, record := range records {
		if record.State == nil {
			continue
		}
		for _, entry := range record.State.Leftovers {
			if missing(entry) {
				add(stub(entry))
			}
		}
	}
	return all, nil
}

// stored returns a record's resources, resolved. What cannot be read is left out
// with a warning: the history never blocks a deploy.
func (s *session) stored(ctx context.Context, record *release.Record) ([]resource.Resource, error) {
	resources, err := record.Resources()
	if err != nil {
		s.events.Warning(fmt.Sprintf("part of revision %d cannot be read, and is passed over: %v", record.Revision, err))
	}
	set, err := s.resolve(ctx, resources)
	if !errors.Is(err, ErrInvalid) {
		return set.Resources, err
	}
	// Helm stores an object that a chart renders twice.
	var resolved []resource.Resource
	for _, r := range resources {
		one, err := s.resolve(ctx, []resource.Resource{r})
		if err != nil && !errors.Is(err, ErrInvalid) {
			return nil, err
		}
		resolved = append(resolved, one.Resources...)
	}
	return lo.UniqBy(resolved, func(r resource.Resource) resource.ID { return r.ID }), nil
}

// stub stands for an object of which only an entry is left.
func stub(entry release.Entry) resource.Resource {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(entry.GroupKind().WithVersion(entry.Version))
	object.SetNamespace(entry.Namespace)
	object.SetName(entry.Name)
	return resource.Resource{ID: entry.ID, Object: object, Policy: resource.Policy{Keep: entry.Keep}}
}
