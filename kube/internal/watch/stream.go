// Package watch keeps a run's view of the cluster current, and waits on it. A [Hub] has one
// watch for each kind and namespace. A [Waiter] feeds the pure tracker from those until an
// object is ready, present or gone, streams logs meanwhile, and gathers the evidence of a failure.
//
// It does not use informers. They begin by listing, and keep every object they
// see; here a watch starts from a version, and only the run's objects are kept.
package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
)

const (
	// pollInterval serves users who may not list or watch.
	pollInterval = 500 * time.Millisecond
	// shortWatch is the age under which a watch that ends counts as refused.
	shortWatch = time.Second
)

// Hub owns the watches of one run.
type Hub struct {
	ctx    context.Context
	stop   context.CancelFunc
	group  sync.WaitGroup
	client *api.Client
	// label is a hint of how the run's objects can be listed.
	label string

	mu     sync.Mutex
	boards map[boardKey]*Board
	events map[string]*eventWatch
	owners map[string]*ownerIndex
	// children holds the view of each family, by its text.
	children map[string]Children
}

// NewHub returns a hub whose watches last until [Hub.Close].
func NewHub(ctx context.Context, client *api.Client, label string) *Hub {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &Hub{
		ctx: ctx, stop: stop, client: client, label: label,
		boards: map[boardKey]*Board{}, events: map[string]*eventWatch{}, owners: map[string]*ownerIndex{}, children: map[string]Children{},
	}
}

// Close ends every watch, and returns when all have.
func (h *Hub) Close() {
	h.stop()
	h.group.Wait()
}

// signal wakes one waiter. Signals that arrive while it is busy become one.
type signal chan struct{}

// newSignal returns a signal that has not been raised.
func newSignal() signal { return make(signal, 1) }

// Raise wakes the waiter, and never blocks.
func (s signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// listeners is a set of signals; its owner guards it.
type listeners map[signal]struct{}

func (l *listeners) add(s signal) {
	if *l == nil {
		*l = listeners{}
	}
	(*l)[s] = struct{}{}
}

func (l listeners) raise() {
	for s := range l {
		s.Raise()
	}
}

// stream is a watch that outlives cuts, stalls and expiry, and becomes polling
// where it is not allowed.
type stream[T metav1.Object] struct {
	collection api.Collection[T]
	// resync reads the present state, and returns the version to watch from; an
	// empty one means that only polling is possible.
	resync  func(context.Context) (string, error)
	deliver func(object T, deleted bool)

	once sync.Once
	// synced is closed after the first resync, whose error is err.
	synced chan struct{}
	err    error
}

func (s *stream[T]) start(h *Hub) {
	s.once.Do(func() {
		s.synced = make(chan struct{})
		h.group.Go(func() { s.run(h.ctx) })
	})
}

// open starts the stream, and waits until it misses nothing that happens later.
func (s *stream[T]) open(ctx context.Context, h *Hub) error {
	s.start(h)
	select {
	case <-s.synced:
		return s.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *stream[T]) run(ctx context.Context) {
	version, err := s.resync(ctx)
	s.err = err
	close(s.synced)
	if err != nil {
		return
	}
	var backoff api.Backoff
	var refused time.Time
	for ctx.Err() == nil {
		if version == "" || time.Since(refused) < time.Minute {
			if api.Sleep(ctx, pollInterval) == nil {
				version, _ = s.resync(ctx)
			}
			continue
		}
		began := time.Now()
		version, err = s.collection.Watch(ctx, version, s.deliver)
		if api.Denied(err) || apierrors.IsNotFound(err) {
			refused = time.Now()
			continue
		}
		if time.Since(began) >= shortWatch {
			backoff = api.Backoff{}
		} else if api.Sleep(ctx, backoff.Next(err)) != nil {
			return
		}
		// A watch that keeps failing must not leave the view stale either.
		if api.Expired(err) || errors.Is(err, api.ErrStalled) || backoff.Age() > shortWatch {
			version, _ = s.resync(ctx)
		}
	}
}
