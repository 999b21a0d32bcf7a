package runner

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

var errDeleted = errors.New("it was deleted during the deploy")

// verify looks at the blocking resources again: one that was ready early in the
// run may not be at its end. It returns once all are ready at one look.
func (r *Runner) verify(ctx context.Context, _ operation.Operation) error {
	// A run that waited for nothing took no time in which things could change.
	if !slices.Contains(lo.Values(r.stage.awaited), true) && !r.ledger.ranHooks() {
		return nil
	}
	r.mu.Lock()
	// What the run has cleaned up itself is not missed.
	targets := slices.DeleteFunc(lo.Values(r.passed), func(t watch.Target) bool { return r.deleted[t.UID] })
	r.mu.Unlock()
	slices.SortFunc(targets, func(a, b watch.Target) int { return a.Op.Resource.Compare(b.Op.Resource) })
	manifests := lo.FilterMap(targets, func(t watch.Target, _ int) (resource.Resource, bool) {
		return lo.FromPtr(t.Op.Manifest), t.Op.Manifest != nil
	})
	for {
		// The server is asked, not the watches: they may lag or have stalled.
		live, err := observe.Read(ctx, r.client, api.Metadata(), observe.Label(r.guard.Name), manifests)
		if err != nil {
			return err
		}
		var waited atomic.Bool
		group, looking := errgroup.WithContext(ctx)
		errs := make([]error, len(targets))
		for i, t := range targets {
			meta := live[t.Op.Resource]
			if r.lost(t.Op, meta) {
				t.Op.UID = t.UID
				err := taken(t.Op, meta)
				group.Go(func() error { return r.fail(t.Op, err, err.Error()) })
				continue
			}
			if t.Cell == nil {
				if meta == nil || meta.DeletionTimestamp != nil {
					group.Go(func() error { return r.fail(t.Op, errDeleted, errDeleted.Error()) })
				}
				continue
			}
			group.Go(func() error {
				if meta == nil || meta.ResourceVersion != t.Cell.Version() {
					if err := t.Cell.Refresh(looking); err != nil {
						return err
					}
				}
				again, err := r.waiter.StillReady(looking, t)
				if again {
					waited.Store(true)
				}
				errs[i] = err
				return err
			})
		}
		err = group.Wait()
		if all := errors.Join(errs...); all != nil && ctx.Err() != nil {
			// A time-out names all that is not ready.
			return all
		}
		if err != nil || !waited.Load() {
			return err
		}
	}
}

// lost reports whether another release has adopted an object that was this one's, and so has written its own manifest over it.
func (r *Runner) lost(op operation.Operation, live api.Meta) bool {
	if live == nil || op.Manifest == nil || op.Manifest.Policy.Shared || guard.IsNamespace(op.Resource) {
		return false
	}
	seen := r.seen.Meta(op.Resource)
	had := r.object(op.Resource).written || seen != nil && r.guard.Owns(observe.Live(seen), false)
	owner, _ := guard.Owner(observe.Live(live))
	return had && owner != "" && !r.guard.Owns(observe.Live(live), false)
}
