package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/lock"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/store"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// ErrHistoryMoved means that another run wrote to the history after it was read.
var ErrHistoryMoved = fmt.Errorf("%w: its history changed while it was read", ErrLocked)

// Survey is what has been read of the cluster for one plan. Reading takes no lock.
type Survey struct {
	History release.History
	// Records are those of [release.History.InCluster], once [Survey.ReadRecords] has read them.
	Records []*release.Record

	session *Session
	// lease is nil if there is none, or if it may not be read.
	lease *coordinationv1.Lease
	seen  *observe.Observation
	// deployed holds the records that were read beside the history.
	deployed []*release.Record
}

// Look makes the first round of requests, all at once: the history and its
// deployed record, the lock, and the kinds and objects of the given resources. It returns what it has read beside an error.
func (s *Session) Look(ctx context.Context, resources []resource.Resource) (*Survey, error) {
	v := &Survey{session: s, seen: observe.New(s.client, s.opts.Release)}
	if err := release.ValidateName(s.opts.Release); err != nil {
		return v, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v.History, err = s.List(ctx, s.opts.Namespace, s.opts.Release)
		return err
	})
	group.Go(func() (err error) {
		if v.lease, err = lock.Peek(ctx, s.client, s.opts.Namespace, s.opts.Release); api.Denied(err) {
			return nil
		}
		return err
	})
	if secrets, ok := s.store.(*store.Store); ok {
		group.Go(func() error {
			v.deployed = secrets.Deployed(ctx, s.opts.Namespace, s.opts.Release)
			return nil
		})
	}
	v.foresee(ctx, group, resources)
	err := group.Wait()
	if err == nil {
		s.history = v.History
	}
	return v, err
}

func (v *Survey) foresee(ctx context.Context, group *errgroup.Group, resources []resource.Resource) {
	group.Go(func() error {
		_, err := observe.Kinds(ctx, v.session.client, resources)
		return err
	})
	group.Go(func() error {
		v.seen.Foresee(ctx, v.session.opts.Namespace, resources)
		return nil
	})
}

// HasLock reports whether the release's Lease exists, held or not.
func (v *Survey) HasLock() bool { return v.lease != nil }

// Contested reports whether a run, alive or not, held the lock when it was read.
func (v *Survey) Contested() bool { return lock.Holder(v.lease) != "" }

// Killed reports whether the run before this one has not given up the lock.
func (v *Survey) Killed() bool {
	if held := v.session.lock; held != nil {
		return held.Abandoned
	}
	return v.Contested()
}

// NewestUnnoted reports whether the run that made the newest revision was killed
// before its last act, which is to note that revision on the lock.
func (v *Survey) NewestUnnoted() bool {
	noted := lock.Revisions(v.lease)
	return v.Contested() && len(noted) > 0 && slices.Max(noted) < v.History.Newest().Revision
}

// ReadRecords fills Records, unless it has done so before.
func (v *Survey) ReadRecords(ctx context.Context) error {
	if v.Records != nil {
		return nil
	}
	needed := v.History.InCluster()
	records := make([]*release.Record, len(needed))
	group, ctx := errgroup.WithContext(ctx)
	for i, summary := range needed {
		if records[i], _ = lo.Find(v.deployed, func(r *release.Record) bool { return r.Summary == summary }); records[i] != nil {
			continue
		}
		group.Go(func() (err error) {
			records[i], err = v.session.Get(ctx, summary.Key)
			switch {
			case errors.Is(err, release.ErrDamaged):
				return fmt.Errorf("%w. Restore it, or delete it to go on without it: objects that only it lists are then not pruned", err)
			case errors.Is(err, release.ErrNotFound) || (err == nil && records[i].Token != summary.Token):
				return ErrHistoryMoved
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if v.Records = records; len(records) > 0 {
		lock.Journal(v.lease).Replay(records[0])
	}
	return nil
}

// Record returns a revision to roll back to or to uninstall. Meanwhile it looks
// at the newest revision's objects, most of which the plan will be about.
func (v *Survey) Record(ctx context.Context, key release.Key) (*release.Record, error) {
	group, ctx := errgroup.WithContext(ctx)
	if newest := lo.FirstOrEmpty(v.Records); newest != nil && newest.State != nil {
		v.foresee(ctx, group, lo.Map(newest.State.Objects, func(e release.Entry, _ int) resource.Resource { return e.Stub() }))
	}
	record, known := lo.Find(v.Records, func(r *release.Record) bool { return r.Key == key })
	if !known {
		group.Go(func() (err error) {
			record, err = v.session.Get(ctx, key)
			return err
		})
	}
	err := group.Wait()
	return record, err
}

// Observe reads the state of resolved resources. It may run beside other calls of the survey's methods that read.
func (v *Survey) Observe(ctx context.Context, resources []resource.Resource) error {
	return v.seen.Add(ctx, resources)
}

// ObserveNamespace finds out whether the release's namespace exists, as far as the user may.
func (v *Survey) ObserveNamespace(ctx context.Context) error {
	return v.seen.AddHome(ctx, v.session.opts.Namespace, v.HasLock())
}

// Deepen reads more of the few observed objects whose metadata is not enough. Records must have been read.
func (v *Survey) Deepen(ctx context.Context, wanted, previous []resource.Resource) error {
	return v.seen.Deepen(ctx, wanted, previous, lo.FromPtr(lo.FirstOrEmpty(v.Records)).State)
}

// ObserveUser finds out who the user is, if their rights may come from one of the resources.
func (v *Survey) ObserveUser(ctx context.Context, resources []resource.Resource) error {
	return v.seen.AddUser(ctx, resources)
}

// Snapshot returns what has been observed, as the builder takes it.
func (v *Survey) Snapshot(wanted []resource.Resource) *resource.Snapshot {
	snapshot := v.seen.Snapshot(wanted)
	snapshot.LostRecords = !lo.Every(v.History.Numbers(), lock.Revisions(v.lease))
	return snapshot
}
