package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// repeatWindow is how long a second signal counts as a copy of the first. timeout(1)
// and some process supervisors signal both the process and its group.
const repeatWindow = 50 * time.Millisecond

// signalHandler exits at the first signal, unless a run has something to clean up.
type signalHandler struct {
	exit        func()
	cancel      context.CancelFunc
	run         atomic.Pointer[onSignal]
	interrupted atomic.Bool
}

// onSignal holds what a run does at each signal. Both functions write to the user, so they may
// block on a stalled pipe; the handler does not depend on their return.
type onSignal struct {
	// Stopping follows the first signal, just before the context is cancelled.
	Stopping func()
	// Abandoned follows the second, just before the exit.
	Abandoned func()
}

// watchSignals handles SIGINT, SIGTERM and SIGHUP for the rest of the process's life.
func watchSignals(parent context.Context, exit func()) (context.Context, *signalHandler) {
	ctx, cancel := context.WithCancel(parent)
	h := &signalHandler{exit: exit, cancel: cancel}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Under nohup SIGHUP is ignored, and the run is meant to outlive its terminal.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go h.handle(signals)
	return ctx, h
}

// surviveClosedPipes makes a write to a closed stdout or stderr an error, where
// it would kill the process. Ignoring SIGPIPE would do so too, but credential
// plugins would inherit that.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Protect makes the first signal from now on cancel the context instead of exiting.
func (h *signalHandler) Protect(run onSignal) { h.run.Store(&run) }

// Interrupted reports whether a signal has arrived.
func (h *signalHandler) Interrupted() bool { return h.interrupted.Load() }

func (h *signalHandler) handle(signals <-chan os.Signal) {
	defer h.exit()
	<-signals
	h.interrupted.Store(true)
	run := h.run.Load()
	if run == nil {
		return
	}
	first := time.Now()
	briefly(run.Stopping, repeatWindow/2)
	h.cancel()
	for s := range signals {
		// A terminal that closes sends SIGHUP twice, from the kernel and from the shell.
		if s != syscall.SIGHUP && time.Since(first) > repeatWindow {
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
