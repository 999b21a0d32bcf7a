package lock

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/kube/internal/api"
)

const (
	pollInterval   = 200 * time.Millisecond
	releaseTimeout = 5 * time.Second
	// clockSkew is the most by which two machines' clocks are assumed to differ.
	// A Lease older than that is dead without being watched for its duration.
	clockSkew = 5 * time.Minute
)

// Options say which lock to take, and how.
type Options struct {
	Namespace, Release string
	// Holder names this run, and is unique to it.
	Holder string
	// Duration is how long the lock outlives its last renewal.
	Duration time.Duration
	// Patience is how long to wait for another holder.
	Patience time.Duration
	// Seen is the Lease as [Peek] returned it, which saves a request.
	Seen *coordinationv1.Lease
	// OnWait is told whom the run waits for, and OnLost that the lock is gone.
	OnWait func(holder string)
	OnLost func(error)
}

// Peek reads a release's Lease; it returns nil if there is none.
func Peek(ctx context.Context, client *api.Client, namespace, release string) (*coordinationv1.Lease, error) {
	lease, _, err := api.In(client, api.Leases(), api.LeaseKind, namespace).Get(ctx, leaseName(release))
	return lease, err
}

// Acquire takes the lock, waiting for its holder to finish or to expire. If the
// namespace does not exist, the error is the server's NotFound.
func Acquire(ctx context.Context, client *api.Client, opts Options) (*Lock, error) {
	l := leases{client, opts.Namespace, opts.Release}
	deadline := time.Now().Add(opts.Patience)
	var watched expiry
	var backoff api.Backoff
	announced, abandoned := "", false
	for lease := opts.Seen; ; {
		holder := Holder(lease)
		var err error
		if holder == "" || holder == opts.Holder || watched.passed(lease) {
			abandoned = abandoned || (holder != "" && holder != opts.Holder)
			sent := time.Now()
			var taken *coordinationv1.Lease
			if taken, err = l.take(ctx, lease, opts); err == nil {
				lock := hold(ctx, l, opts, taken, sent)
				lock.Abandoned, lock.Undisturbed = abandoned, lease == opts.Seen
				l.log("lock taken")
				return lock, nil
			}
			raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (lease != nil && apierrors.IsNotFound(err))
			if !raced && !client.Passing(err, backoff.Age()) {
				return nil, fmt.Errorf("take the lock: %w", err)
			}
			err = client.Pause(ctx, &backoff, err)
		} else {
			// A Lease that looks overdue is watched for its duration, whatever the patience.
			if !time.Now().Before(deadline) && !overdue(lease, watched.versions) {
				return nil, fmt.Errorf("%w by %s%s", ErrLocked, holder, since(lease))
			}
			if holder != announced {
				announced = holder
				l.log("waiting for the lock")
				opts.OnWait(holder)
			}
			err = api.Sleep(ctx, pollInterval)
		}
		if err == nil {
			lease, err = Peek(ctx, client, opts.Namespace, opts.Release)
		}
		if err != nil {
			return nil, fmt.Errorf("take the lock: %w", err)
		}
	}
}

// expiry tells a dead holder by our own clock: its Lease stays the same for the
// whole of its duration.
type expiry struct {
	version string
	since   time.Time
	// versions counts the versions that have been seen.
	versions int
}

func (e *expiry) passed(lease *coordinationv1.Lease) bool {
	if lease.ResourceVersion != e.version {
		e.version, e.since, e.versions = lease.ResourceVersion, time.Now(), e.versions+1
	}
	if lease.Spec.LeaseDurationSeconds == nil || lease.Spec.RenewTime == nil {
		return true
	}
	duration := time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second
	return time.Since(e.since) >= duration || time.Since(lease.Spec.RenewTime.Time) >= duration+clockSkew
}

// overdue reports whether the Lease has run out by our clock, and has not been
// renewed while we looked. That proves nothing, since the holder's clock may differ.
func overdue(lease *coordinationv1.Lease, versionsSeen int) bool {
	return versionsSeen == 1 && time.Since(lease.Spec.RenewTime.Time) > time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second
}

func since(lease *coordinationv1.Lease) string {
	if lease.Spec.AcquireTime == nil {
		return ""
	}
	return " since " + lease.Spec.AcquireTime.UTC().Format(time.RFC3339)
}
