// Package interrupt turns SIGINT and SIGTERM into an orderly end.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// echo is how long a second signal counts as a copy of the first. timeout(1)
// and some process supervisors signal both the process and its group.
const echo = 50 * time.Millisecond

// Handler exits at the first signal, unless a run has something to clean up.
type Handler struct {
	exit        func()
	cancel      context.CancelFunc
	run         atomic.Pointer[Run]
	interrupted atomic.Bool
}

// Run is told about signals. Both functions write to the user, so they may
// block on a stalled pipe; the handler does not depend on their return.
type Run struct {
	// Stopping follows the first signal, just before the context is cancelled.
	Stopping func()
	// Abandoned follows the second, just before the exit.
	Abandoned func()
}

// Watch handles signals for the rest of the process's life.
func Watch(parent context.Context, exit func()) (context.Context, *Handler) {
	ctx, cancel := context.WithCancel(parent)
	h := &Handler{exit: exit, cancel: cancel}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go h.handle(signals)
	return ctx, h
}

// SurviveClosedPipes makes a write to a closed stdout or stderr an error, where
// it would kill the process. Ignoring SIGPIPE would do so too, but credential
// plugins would inherit that.
func SurviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Protect makes the first signal from now on cancel the context instead of exiting.
func (h *Handler) Protect(run Run) { h.run.Store(&run) }

// Interrupted reports whether a signal has arrived.
func (h *Handler) Interrupted() bool { return h.interrupted.Load() }

func (h *Handler) handle(signals <-chan os.Signal) {
	defer h.exit()
	<-signals
	h.interrupted.Store(true)
	run := h.run.Load()
	if run == nil {
		return
	}
	first := time.Now()
	briefly(run.Stopping, echo/2)
	h.cancel()
	for range signals {
		if time.Since(first) > echo {
			break
		}
	}
	briefly(run.Abandoned, 200*time.Millisecond)
}

func briefly(f func(), limit time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
