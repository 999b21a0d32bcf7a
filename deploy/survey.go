package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/internal/history"
	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// survey is what was read for one plan, and then the plan. Reading takes no lock.
type survey struct {
	history []release.Summary
	// lease is nil if there is none, or if it may not be read.
	lease *coordinationv1.Lease
	// records are those since the last good revision, newest first.
	records []*release.Record
	seen    *bridge.ObserveObservation
	plan    *plan.Plan
}

// planner reads the cluster and builds a plan. It returns what it has read beside an error.
type planner func(context.Context) (*survey, error)

// look makes the first round of requests, all at once: the history, the lock,
// and the kinds of the given resources.
func (s *session) look(ctx context.Context, resources []resource.Resource) (*survey, error) {
	v := &survey{}
	if err := release.ValidateName(s.rel.Name); err != nil {
		return v, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v.history, err = s.list(ctx)
		return err
	})
	group.Go(func() (err error) {
		if v.lease, err = bridge.LockPeek(ctx, s.client, s.rel.Namespace, s.rel.Name); bridge.ApiDenied(err) {
			return nil
		}
		return err
	})
	group.Go(func() error {
		_, err := bridge.ObserveKinds(ctx, s.client, resources)
		return err
	})
	err := group.Wait()
	if err == nil {
		s.revisions = v.history
	}
	v.seen = bridge.ObserveNew(s.client, s.rel.Name, len(v.history) > 0)
	return v, err
}

func (s *session) list(ctx context.Context) ([]release.Summary, error) {
	return protect(func() ([]release.Summary, error) { return s.store.List(ctx, s.rel.Namespace, s.rel.Name) })
}

func (s *session) get(ctx context.Context, key release.Key) (*release.Record, error) {
	return protect(func() (*release.Record, error) { return s.store.Get(ctx, key) })
}

// readRecords reads the revisions whose objects may be in the cluster.
func (s *session) readRecords(ctx context.Context, v *survey) error {
	good, _ := history.LastGood(v.history)
	var needed []release.Summary
	for _, summary := range slices.Backward(v.history) {
		if summary.Revision < good.Revision || (summary.Status == release.Uninstalled && len(needed) > 0) {
			break
		}
		if needed = append(needed, summary); summary.Status == release.Uninstalled {
			break
		}
	}
	v.records = make([]*release.Record, len(needed))
	group, ctx := errgroup.WithContext(ctx)
	for i, summary := range needed {
		group.Go(func() (err error) {
			v.records[i], err = s.get(ctx, summary.Key)
			switch {
			case errors.Is(err, release.ErrDamaged):
				return fmt.Errorf("%w. Restore it, or delete it to go on without it: objects that only it lists are then not pruned", err)
			case errors.Is(err, release.ErrNotFound) || (err == nil && v.records[i].Token != summary.Token):
				return errHistoryMoved
			}
			return err
		})
	}
	return group.Wait()
}

// errHistoryMoved means that another run wrote to the history while it was read.
var errHistoryMoved = fmt.Errorf("%w: its history changed while it was read", ErrLocked)

// input observes the wanted resources while it finds, and observes, what
// earlier revisions applied.
func (s *session) input(ctx context.Context, v *survey, wanted []resource.Resource) (builder.Input, error) {
	in := builder.Input{
		Name: s.rel.Name, Namespace: s.rel.Namespace, Resources: wanted, History: v.history, Now: time.Now(),
		Adopt: s.opts.Adopt, TakeOverPending: s.opts.TakeOverPending, AllowEmpty: s.opts.AllowEmpty, RerunHooks: s.opts.RerunHooks,
		KeepHistory: s.opts.KeepHistory, AllowDelete: s.opts.AllowDelete, SkipWait: s.opts.SkipWait,
	}
	isWanted := lo.SliceToMap(wanted, func(r resource.Resource) (resource.ID, bool) { return r.ID, true })
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return v.seen.Add(ctx, wanted) })
	group.Go(func() (err error) {
		if v.records == nil {
			if err := s.readRecords(ctx, v); err != nil {
				return err
			}
		}
		if in.Previous, err = s.previous(ctx, v.records, isWanted); err != nil {
			return err
		}
		return v.seen.Add(ctx, lo.Reject(in.Previous, func(r resource.Resource, _ int) bool { return isWanted[r.ID] }))
	})
	if err := group.Wait(); err != nil {
		return in, err
	}
	in.Newest, _ = lo.First(v.records)
	in.Snapshot = v.seen.Snapshot(wanted)
	s.hide(slices.Concat(wanted, in.Previous))
	return in, nil
}

// resolve settles the resources' namespaces by what the cluster says of their kinds.
func (s *session) resolve(ctx context.Context, resources []resource.Resource) (resource.Set, error) {
	if err := checkLoaded(resources); err != nil {
		return resource.Set{}, err
	}
	kinds, err := bridge.ObserveKinds(ctx, s.client, resources)
	if err != nil {
		return resource.Set{}, err
	}
	return resource.Resolve(resources, s.rel.Namespace, bridge.ObserveScopes(kinds))
}

func checkLoaded(resources []resource.Resource) error {
	if lo.SomeBy(resources, func(r resource.Resource) bool { return r.Object == nil }) {
		return resource.Problems{{Message: "a resource has no object; make resources with the resource package's loaders"}}
	}
	return nil
}
