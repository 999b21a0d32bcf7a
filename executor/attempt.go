package executor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

type eventKind int

const (
	// ended is the end of the operation.
	ended eventKind = iota
	// paused gives the slot back while the attempt waits to be repeated.
	paused
	// resumed asks for the next attempt; err is why the last did not finish.
	resumed
)

type event struct {
	ending
	kind       eventKind
	op         *operation.Operation
	vertex     int
	afterPause bool
}

type ending struct {
	outcome  plan.Outcome
	unneeded bool
	at       time.Time
	err      error
	text     string
	evidence *plan.Evidence
}

func endingOf(outcome plan.Outcome, err error) ending {
	e := ending{outcome: outcome, at: time.Now(), err: err}
	if err != nil {
		e.text = fmt.Sprint(err) // survives an Error method that panics
		errors.As(err, &e.evidence)
	}
	return e
}

var errGoexit = errors.New("the runner called runtime.Goexit")

// attempt runs an operation once, and waits if it asks to be run again. However
// the embedder's code leaves, the deferred call reports it.
func attempt(ctx context.Context, runner Runner, op *operation.Operation, v int, events chan<- event) {
	last := event{op: op, vertex: v}
	defer func() {
		if value := recover(); value != nil {
			last.ending = endingOf(plan.Failed, panicError(value))
		} else if last.kind == ended && last.outcome == "" {
			last.ending = endingOf(plan.Failed, errGoexit)
		}
		events <- last
	}()

	err := runner.Run(ctx, *op)
	if err == nil || errors.Is(err, operation.ErrUnneeded) {
		last.ending = endingOf(plan.Succeeded, nil)
		last.unneeded = err != nil
		return
	}
	again, ok := errors.AsType[*operation.Again](err)
	switch {
	case !ok && over(ctx):
		last.ending = endingOf(plan.Cancelled, err)
		return
	case !ok:
		last.ending = endingOf(plan.Failed, err)
		return
	}

	events <- event{kind: paused, op: op, vertex: v}
	last.afterPause, err = true, nil
	if again.Wait != nil && !over(ctx) {
		err = again.Wait(ctx)
	}
	switch {
	case over(ctx):
		cause := interruption(ctx, again.Cause)
		if _, explained := errors.AsType[*plan.Evidence](err); explained && errors.Is(err, context.Cause(ctx)) {
			cause = err
		} else if err != nil && !errors.Is(err, ctx.Err()) && !errors.Is(cause, err) {
			cause = fmt.Errorf("%w; %w", err, cause)
		}
		last.ending = endingOf(plan.Cancelled, cause)
	case err != nil:
		last.ending = endingOf(plan.Failed, err)
	default:
		last.kind, last.err = resumed, again.Cause
	}
}

// over reports whether the run's context has ended. A connection that was given
// the same deadline may notice it just before the context does.
func over(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// interruption is the error of an operation that was not running when ctx ended.
func interruption(ctx context.Context, lastAttempt error) error {
	if lastAttempt == nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w; last attempt: %w", context.Cause(ctx), lastAttempt)
}

// panicError names the place of a panic; it must be called while recovering. It
// holds no stack trace, since errors end up in reports and release records.
func panicError(value any) error {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	place := ""
	for more := true; more && place == ""; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			place = fmt.Sprintf(" at %s:%d", path.Base(frame.File), frame.Line)
		}
	}
	if err, ok := value.(error); ok {
		return fmt.Errorf("panic%s: %w", place, err)
	}
	return fmt.Errorf("panic%s: %v", place, value)
}
