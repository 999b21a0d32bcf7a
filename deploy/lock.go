package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/release"
)

// takeLock reports whether it had to wait. The Lease lives in the release's
// namespace, so creating that is the one write that may come first.
func (s *session) takeLock(ctx context.Context, v *survey) (waited bool, err error) {
	lost, lose := context.WithCancelCause(context.Background())
	host, _ := os.Hostname()
	opts := bridge.LockOptions{
		Namespace: s.rel.Namespace, Release: s.rel.Name, Seen: v.lease, OnLost: lose,
		Holder:   fmt.Sprintf("planrun on %s, pid %d, run %s", host, os.Getpid(), s.id),
		Duration: s.opts.LockDuration, Patience: max(s.opts.LockTimeout, 0),
		OnWait: func(holder string) {
			waited = true
			s.events.notice("waiting for the lock, which is held by " + holder)
		},
	}
	ctx, cancel := s.bounded(ctx, -opts.Patience)
	defer cancel()
	s.lock, err = bridge.LockAcquire(ctx, s.client, opts)
	if apierrors.IsNotFound(err) {
		if err = s.createNamespace(ctx, v.plan); err == nil {
			s.lock, err = bridge.LockAcquire(ctx, s.client, opts)
		}
	}
	if errors.Is(err, ErrLocked) {
		return waited, cleaned{s.clean(err.Error()), err}
	}
	if err != nil {
		return waited, err
	}
	s.lockLost = lost
	s.client.SetFence(s.lock.Fence)
	return waited, nil
}

// whileLocked returns a context that also ends when the lock is lost.
func (s *session) whileLocked(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	lost := s.lockLost
	stop := context.AfterFunc(lost, func() { cancel(context.Cause(lost)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *session) unlock(ctx context.Context) {
	if s.lock == nil {
		return
	}
	s.sweepChunks(ctx)
	err := s.lock.Release(ctx, lo.Map(s.revisions, func(r release.Summary, _ int) int { return r.Revision }))
	if err != nil {
		s.events.Warning(fmt.Sprintf("%v; it expires by itself within %s", err, s.opts.LockDuration))
	}
}

// sweepChunks deletes what is left of split records by a killed run, or by a write
// of this one that failed. Other runs make no request for it.
func (s *session) sweepChunks(ctx context.Context) {
	secrets, ok := s.store.(*bridge.StoreStore)
	if !ok || s.lockLost.Err() != nil || !s.lock.Abandoned && !secrets.Untidy() {
		return
	}
	s.lock.Abandoned = false
	ctx, unhook := s.whileLocked(context.WithoutCancel(ctx))
	defer unhook()
	ctx, cancel := context.WithTimeoutCause(ctx, s.opts.CleanupTimeout, timeout(s.opts.CleanupTimeout))
	defer cancel()
	if err := secrets.Tidy(ctx, s.rel.Namespace, s.rel.Name); err != nil {
		s.events.Warning("chunks of earlier records were not tidied up: " + err.Error())
	}
}
