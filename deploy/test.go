package deploy

import (
	"context"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Test runs the test hooks of a release's newest revision, one at a time, and
// stops at the first that fails. It makes no revision. A revision without tests
// gives a result whose plan has no changes.
func (d *Deployer) Test(ctx context.Context, rel Release, opts Options) (*Result, error) {
	opts.RollbackOnFailure = false
	return within(ctx, d, "test", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.testPlanner)
	})
}

func (s *session) testPlanner(ctx context.Context) (*draft, error) {
	d, err := s.lookBack(ctx)
	if err != nil {
		return d, err
	}
	if d.Records[0].Status == release.Uninstalled {
		return d, s.notFound()
	}
	all, err := d.Records[0].Resources()
	if err != nil {
		return d, err
	}
	// A test may print any of the release's Secrets.
	s.secrets.hide(all)
	tests, err := s.resolveStored(ctx, lo.FilterMap(all, func(r resource.Resource, _ int) (resource.Resource, bool) { return r.AsTest() }))
	if err != nil {
		return d, err
	}
	return d, s.draft(ctx, d, resource.Set{Resources: tests}, builder.Test)
}
