package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/kube/internal/lock"
	"github.com/planrun/planrun/kube/internal/store"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// ErrLocked means that another run has the release's lock, or has taken it from this one.
var ErrLocked = lock.ErrLocked

// LockOptions say how a session takes and holds the lock.
type LockOptions struct {
	// Duration is how long the lock outlives a killed run, and Patience how long to wait for another holder.
	Duration, Patience time.Duration
}

// Lock takes the release's lock; from then on each write asks whether it is
// still held. It returns [ErrHistoryMoved], with the lock taken, if the plan that
// was built from the survey may be out of date. That plan may be nil.
func (s *Session) Lock(ctx context.Context, v *Survey, p *plan.Plan, opts LockOptions) error {
	// Asked beside the lock, the user's name costs no round trip of its own.
	var asking sync.WaitGroup
	defer asking.Wait()
	if p == nil || p.Action != resource.Uninstall && p.Action != resource.Test {
		asking.Go(func() { s.user = whoAmI(ctx, s.client) })
	}
	host, _ := os.Hostname()
	waited := false
	// While the Lease stays as it was seen no run can write, so the history may be read again beside the taking.
	var again errgroup.Group
	var now release.History
	readAgain := func() (err error) {
		now, err = s.List(ctx, s.opts.Namespace, s.opts.Release)
		return err
	}
	if now = v.History; p != nil && !v.Contested() && !v.vouchesFor(p) {
		again.Go(readAgain)
	}
	held, err := lock.Acquire(ctx, s.client, lock.Options{
		Namespace: s.opts.Namespace, Release: s.opts.Release, Seen: v.lease, OnLost: s.lose,
		Holder:   fmt.Sprintf("planrun on %s, pid %d, run %s", host, os.Getpid(), s.opts.Run),
		Duration: opts.Duration, Patience: opts.Patience,
		OnWait: func(holder string) {
			waited = true
			s.opts.Listener.Notice("waiting for the lock, which is held by " + holder)
		},
	})
	readErr := again.Wait()
	switch {
	case apierrors.IsNotFound(err):
		return missingNamespace(s.opts.Namespace)
	case err != nil:
		return err
	}
	s.lock = held
	s.client.SetFence(held.Fence)
	if waited || p == nil {
		return ErrHistoryMoved
	}
	if !held.Undisturbed || v.Contested() {
		readErr = readAgain()
	}
	if readErr == nil && !slices.Equal(now, v.History) {
		return ErrHistoryMoved
	}
	return readErr
}

// vouchesFor reports whether a Lease that has not changed since the survey shows
// that no run has ended since the history was read, which spares reading it again.
// Helm takes no lock, but would have taken the number of the plan's new revision.
func (v *Survey) vouchesFor(p *plan.Plan) bool {
	settled := !slices.ContainsFunc(v.History, func(s release.Summary) bool { return s.Status.Pending() || s.Status == release.Uninstalling })
	return p.NewRevision && settled && slices.Equal(lock.Revisions(v.lease), v.History.Numbers())
}

func missingNamespace(name string) error {
	return resource.Problems{{Message: fmt.Sprintf("namespace %q does not exist; --create-namespace creates it", name)}}
}

// Locked reports whether the session has taken the lock, and has not lost it.
func (s *Session) Locked() bool { return s.lock != nil && s.lost.Err() == nil }

// LockLost returns how the lock was lost, or nil.
func (s *Session) LockLost() error { return context.Cause(s.lost) }

// MayWrite returns once the lock is certain to last a while longer, or with why it is not.
func (s *Session) MayWrite(ctx context.Context) error { return s.client.MayWrite(ctx) }

// WhileLocked returns a context that also ends when the lock is lost.
func (s *Session) WhileLocked(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.lost, func() { cancel(context.Cause(s.lost)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Unlock gives up the lock, if the session has it. It may be called more than once.
func (s *Session) Unlock(ctx context.Context) {
	if s.lock == nil {
		return
	}
	s.sweepChunks(ctx)
	if err := s.lock.Release(ctx, s.history); err != nil {
		s.opts.Listener.Warning(fmt.Sprintf("%v; it expires by itself within %s", err, s.lock.Duration()))
	}
}

const sweepTime = 30 * time.Second

// sweepChunks finishes a record's write or delete that a killed run, or an error
// in this one, left half done. Other runs make no request for it.
func (s *Session) sweepChunks(ctx context.Context) {
	secrets, ok := s.store.(*store.Store)
	if !ok || !s.Locked() || !s.lock.Abandoned && !secrets.Untidy() {
		return
	}
	s.lock.Abandoned = false
	ctx, unhook := s.WhileLocked(context.WithoutCancel(ctx))
	defer unhook()
	ctx, cancel := context.WithTimeoutCause(ctx, sweepTime, errors.New("timed out"))
	defer cancel()
	if err := secrets.Tidy(ctx, s.opts.Namespace, s.opts.Release); err != nil {
		s.opts.Listener.Warning("chunks of earlier records were not tidied up: " + err.Error())
	}
}
