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

func (s *session) uninstallPlanner(ctx context.Context) (*draft, error) {
	d, err := s.lookBack(ctx)
	if err != nil {
		return d, err
	}
	newest, err := d.Record(ctx, d.History.Newest().Key)
	if err != nil {
		return d, err
	}
	var stored resource.Set
	if newest.Status != release.Uninstalled {
		if stored.Resources, err = s.stored(ctx, newest); err != nil {
			return d, err
		}
	}
	if err := d.ObserveUser(ctx, stored.Resources); err != nil {
		return d, err
	}
	return d, s.draft(ctx, d, stored, builder.Uninstall)
}
