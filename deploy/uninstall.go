package deploy

import (
	"context"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Uninstall deletes a release's objects, but for those that are kept, and its history.
func (d *Deployer) Uninstall(ctx context.Context, rel Release, opts Options) (*Result, error) {
	opts.RollbackOnFailure = false
	return within(ctx, d, "uninstall", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.uninstallPlanner)
	})
}

func (s *session) uninstallPlanner(ctx context.Context) (*survey, error) {
	v, err := s.look(ctx, nil)
	if err != nil {
		return v, err
	}
	if len(v.history) == 0 {
		return v, s.notFound()
	}
	if err := s.readRecords(ctx, v); err != nil {
		return v, err
	}
	var resources []resource.Resource
	if newest := v.records[0]; newest.Status != release.Uninstalled {
		if resources, err = s.stored(ctx, newest); err != nil {
			return v, err
		}
	}
	in, err := s.input(ctx, v, resources)
	if err != nil {
		return v, err
	}
	v.plan, err = builder.Uninstall(in)
	return v, pendingIsLocked(err)
}
