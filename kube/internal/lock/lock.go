// Package lock lets one run at a time write to a release, by a renewed Lease.
//
// client-go's leader election does not fit: it cannot say whether the lease is
// still good at the moment of a write, which is what stops a paused run.
package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
)

// ErrLocked means that another run has the lock, or has taken it.
var ErrLocked = errors.New("release is locked")

// Lock is a held lock. It is renewed until [Lock.Release].
type Lock struct {
	// Abandoned is set if the holder before never gave the lock up, and so may have left work half done.
	Abandoned bool
	// Undisturbed is set if the Lease was still as [Options.Seen] shows it.
	Undisturbed bool

	leases
	holder   string
	duration time.Duration
	onLost   func(error)
	stop     context.CancelFunc
	stopped  chan struct{}

	// writing is held across a write of the Lease.
	writing sync.Mutex

	mu    sync.Mutex
	lease *coordinationv1.Lease
	// sent is when the last successful renewal was sent: the server cannot have
	// seen it earlier, so no rival counts from earlier.
	sent    time.Time
	lost    error
	renewed chan struct{}
}

func hold(ctx context.Context, l leases, opts Options, lease *coordinationv1.Lease, sent time.Time) *Lock {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	lock := &Lock{
		leases: l, holder: opts.Holder, duration: opts.Duration, onLost: opts.OnLost,
		stop: stop, stopped: make(chan struct{}), lease: lease, sent: sent, renewed: make(chan struct{}),
	}
	go lock.keep(ctx)
	return lock
}

// Duration is how long the lock outlives its last renewal.
func (l *Lock) Duration() time.Duration { return l.duration }

// Fence returns once the lock is certain to last a while longer, or is lost. A
// run that was paused or cut off thus writes nothing until it has renewed.
func (l *Lock) Fence(ctx context.Context) error {
	for {
		l.mu.Lock()
		lost, renewed := l.lost, l.renewed
		// The monotonic clock stands still while a laptop sleeps; the wall clock may be set back.
		age := max(time.Since(l.sent), time.Since(l.sent.Round(0)))
		l.mu.Unlock()
		if lost != nil || age < l.duration*2/3 {
			return lost
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Lock) keep(ctx context.Context) {
	defer close(l.stopped)
	for pause := l.duration / 5; api.Sleep(ctx, pause) == nil; {
		err := l.change(ctx, l.duration/3, func(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
			return l.put(ctx, renewed(lease))
		})
		// A restarted server refuses for a moment. A refusal that outlasts the lease is
		// a missing right, and the fence would wait in silence until the time-out.
		denied := api.Denied(err) && time.Since(l.sent) > l.duration && !l.client.Passing(err, 0)
		if denied {
			err = fmt.Errorf("the lock could not be renewed, so this run has stopped writing: %w", err)
			l.settle(func() { l.lost = err })
		}
		if denied || errors.Is(err, ErrLocked) {
			l.log("lock lost")
			l.onLost(err)
			return
		}
		if pause = l.duration / 5; err != nil {
			// The server's Retry-After counts, as far as the lease can afford it.
			seconds, _ := apierrors.SuggestsClientDelay(err)
			pause = min(pause, max(l.duration/30, time.Duration(seconds)*time.Second))
		}
	}
}

type edit func(context.Context, *coordinationv1.Lease) (*coordinationv1.Lease, error)

// change makes one attempt to edit the Lease, provided that it is still ours.
func (l *Lock) change(ctx context.Context, limit time.Duration, write edit) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	sent := time.Now()
	lease, err := write(ctx, l.lease.DeepCopy())
	if err == nil {
		l.settle(func() { l.lease, l.sent = lease, sent })
		return nil
	}
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// A conflict may be with our own write, whose reply was lost.
	current, getErr := l.get(ctx)
	if getErr != nil {
		return getErr
	}
	if Holder(current) == l.holder {
		l.settle(func() { l.lease = current })
		return err
	}
	lost := fmt.Errorf("%w: this run lost the lock, and has stopped writing", ErrLocked)
	if holder := Holder(current); holder != "" {
		lost = fmt.Errorf("%w: %s took the lock, so this run has stopped writing", ErrLocked, holder)
	}
	l.settle(func() { l.lost = lost })
	return lost
}

func (l *Lock) settle(update func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	update()
	close(l.renewed)
	l.renewed = make(chan struct{})
}

// Release gives the lock up. The Lease stays, with a note of the revisions that
// exist for those who may not list them; it goes with the last revision. It may
// be called more than once.
func (l *Lock) Release(ctx context.Context, history release.History) error {
	l.stop()
	<-l.stopped
	if l.lost != nil {
		return nil
	}
	defer l.settle(func() { l.lost = fmt.Errorf("%w: this run has released the lock", ErrLocked) })
	// Past the lease's duration it has released itself.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(l.duration, releaseTimeout))
	defer cancel()
	for backoff := (api.Backoff{}); ; {
		err := l.change(ctx, releaseTimeout, func(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
			if len(history) == 0 {
				return lease, l.remove(ctx, lease)
			}
			// An unfinished revision may still need the journal.
			if status := history.Newest().Status; !status.Pending() && status != release.Uninstalling {
				delete(lease.Annotations, journalAnnotation)
			}
			return l.put(ctx, vacated(lease, history.Numbers()))
		})
		if err == nil || errors.Is(err, ErrLocked) {
			l.log("lock released")
			return nil
		}
		if api.Denied(err) || api.Sleep(ctx, backoff.Next(err)) != nil {
			return fmt.Errorf("release the lock: %w", err)
		}
	}
}
