package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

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
				add(entry.Stub())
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
	return s.resolveStored(ctx, resources)
}

func (s *session) resolveStored(ctx context.Context, resources []resource.Resource) ([]resource.Resource, error) {
	set, err := s.cluster.Resolve(ctx, resources)
	// Helm stores an object that a chart renders twice, and the first counts.
	if errors.Is(err, ErrInvalid) {
		err = nil
	}
	return set.Resources, err
}
