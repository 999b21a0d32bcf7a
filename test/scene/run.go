package scene

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/testbed"
)

// Run is a call that goes on in the background.
type Run struct {
	// Result is set once Succeeds, Fails or TimesOut has returned.
	Result *deploy.Result

	s    *Scene
	err  error
	done chan struct{}
	ctx  *deadline

	mu     sync.Mutex
	events []deploy.Event
}

// deadline is a context that times out when it is told to, so that a test of a
// time-out does not race a busy machine.
type deadline struct {
	context.Context
	passed chan struct{}
	pass   func()
}

func (d *deadline) Done() <-chan struct{} { return d.passed }

func (d *deadline) Err() error {
	select {
	case <-d.passed:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// Start makes the call. It is ended, and waited for, when the test ends.
func (s *Scene) Start(call func(context.Context, func(deploy.Event)) (*deploy.Result, error)) *Run {
	r := &Run{s: s, done: make(chan struct{}), ctx: &deadline{Context: context.Background(), passed: make(chan struct{})}}
	r.ctx.pass = sync.OnceFunc(func() { close(r.ctx.passed) })
	go func() {
		defer close(r.done)
		r.Result, r.err = call(r.ctx, func(e deploy.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
		})
	}()
	s.Cleanup(func() {
		r.ctx.pass()
		if <-r.done; s.Failed() {
			s.Logf("events:\n%s", r.Transcript())
		}
	})
	return r
}

// Events returns the events so far.
func (r *Run) Events() []deploy.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Transcript gives a line for each event so far: type, Kind/name, the state,
// outcome or container, and message.
func (r *Run) Transcript() string {
	return strings.Join(lo.Map(r.Events(), func(e deploy.Event, _ int) string {
		object := lo.Ternary(e.Resource.Kind == "", "", e.Resource.Kind+"/"+e.Resource.Name)
		return strings.Join(lo.Compact([]string{string(e.Type), object, string(e.State), string(e.Outcome), e.Container, e.Message}), " ")
	}), "\n")
}

// Logs returns the streamed lines so far as "container: line", sorted.
func (r *Run) Logs() []string {
	return slices.Sorted(slices.Values(lo.FilterMap(r.Events(), func(e deploy.Event, _ int) (string, bool) {
		return e.Container + ": " + e.Message, e.Type == deploy.EventLog
	})))
}

// Sees waits for a line of the [Run.Transcript] that holds all the texts.
func (r *Run) Sees(texts ...string) *Run {
	r.s.Helper()
	testbed.Eventually(r.s, func() error {
		r.s.Helper()
		ended := r.ended()
		for line := range strings.Lines(r.Transcript()) {
			if lo.EveryBy(texts, func(text string) bool { return strings.Contains(line, text) }) {
				return nil
			}
		}
		if ended {
			r.s.Fatalf("the run ended without an event that says %q; its error: %v", texts, r.err)
		}
		return fmt.Errorf("no event says %q", texts)
	})
	return r
}

func (r *Run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Succeeds waits for the end, which must be a success with warnings that hold the texts.
func (r *Run) Succeeds(warnings ...string) *Run {
	r.s.Helper()
	if <-r.done; r.err != nil {
		r.s.Fatalf("the run failed: %v", r.err)
	}
	r.s.Says(strings.Join(r.Result.Warnings, "\n"), warnings...)
	return r
}

// Report is what a [deploy.RunError] says.
type Report struct {
	Text       string
	Evidence   []*plan.Evidence
	NotStarted []resource.ID
}

// Fails waits for the end, which must be a failure whose report holds the texts.
func (r *Run) Fails(texts ...string) Report {
	r.s.Helper()
	return r.endsWith(deploy.ErrFailed, deploy.ErrTimedOut, texts)
}

// TimesOut ends the run's time now, and is otherwise like [Run.Fails].
func (r *Run) TimesOut(texts ...string) Report {
	r.s.Helper()
	r.ctx.pass()
	return r.endsWith(deploy.ErrTimedOut, deploy.ErrFailed, texts)
}

func (r *Run) endsWith(want, other error, texts []string) Report {
	r.s.Helper()
	<-r.done
	failure, ok := errors.AsType[*deploy.RunError](r.err)
	if !ok || !errors.Is(r.err, want) || errors.Is(r.err, other) {
		r.s.Fatalf("want an error of the kind %q, got: %v", want, r.err)
	}
	r.s.Logf("report:\n%v", failure)
	r.s.Says(failure.Error(), texts...)
	return Report{failure.Error(), failure.Evidence, failure.NotStarted}
}

// State is the last state that an event gave for Kind/name.
func (r *Run) State(object string) readiness.State {
	e, _, _ := lo.FindLastIndexOf(r.Events(), func(e deploy.Event) bool {
		return e.Type == deploy.EventStatus && e.Resource.Kind+"/"+e.Resource.Name == object
	})
	return e.State
}

// Says checks that text holds every part.
func (s *Scene) Says(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Omits checks that text holds none of the parts.
func (s *Scene) Omits(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			s.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}
