package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/internal/kube/api"
	"github.com/planrun/planrun/internal/kube/follow"
	"github.com/planrun/planrun/internal/kube/observe"
	"github.com/planrun/planrun/resource"
)

var errDeleted = errors.New("it was deleted during the deploy")

// verify looks at the blocking resources again: one that was ready early in the
// run may not be at its end. It returns once all are ready at one look.
func (r *Runner) verify(ctx context.Context) error {
	r.mu.Lock()
	targets := slices.Collect(maps.Values(r.passed))
	r.mu.Unlock()
	// A run that waited for nothing took no time in which things could change.
	if !lo.ContainsBy(targets, func(t follow.Target) bool { return t.Cell != nil }) && !r.ledger.ranHooks() {
		return nil
	}
	manifests := lo.FilterMap(targets, func(t follow.Target, _ int) (resource.Resource, bool) {
		return lo.FromPtr(t.Op.Manifest), t.Op.Manifest != nil
	})
	for {
		// The server is asked, not the watches: they may lag or have stalled.
		live, err := observe.Read(ctx, r.client, api.Metadata(), observe.Label(r.guard.Name), manifests)
		if err != nil {
			return err
		}
		var waited atomic.Bool
		group, ctx := errgroup.WithContext(ctx)
		for _, t := range targets {
			meta := live[t.Op.Resource]
			if t.Cell == nil {
				if meta == nil || meta.DeletionTimestamp != nil {
					group.Go(func() error { return r.fail(t.Op, errDeleted, errDeleted.Error()) })
				}
				continue
			}
			group.Go(func() error {
				if meta == nil || meta.ResourceVersion != t.Cell.Version() {
					if err := t.Cell.Refresh(ctx); err != nil {
						return err
					}
				}
				again, err := r.follower.StillReady(ctx, t)
				if again {
					waited.Store(true)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil || !waited.Load() {
			return err
		}
	}
}
