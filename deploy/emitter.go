package deploy

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
)

const (
	// backlogLimit is the queue's length past which logs and cluster events are dropped.
	backlogLimit = 10_000
	// flushTime is how long a finished run waits for its callback to catch up.
	flushTime = 3 * time.Second
	// mostWarnings bounds a result's warnings: a server may have one for each object.
	mostWarnings = 1000
)

var errCallbackPanic = errors.New("the event callback panicked")

// emitter hands events to the embedder's callback without ever waiting for it.
type emitter struct {
	callback func(Event)
	clean    func(string) string
	abort    func(error)
	wake     chan struct{}
	done     chan struct{}
	// abandoned stops the delivery to a callback that has not caught up in time.
	abandoned atomic.Bool

	mu       sync.Mutex
	queue    []Event
	dropped  int
	closed   bool
	panicked error
	progress Progress
	// joint is set while a plan for many releases runs.
	joint    bool
	running  map[string]bool
	said     map[string]bool
	warnings []string
}

func newEmitter(callback func(Event), clean func(string) string, abort func(error)) *emitter {
	e := &emitter{
		callback: callback, clean: clean, abort: abort, wake: make(chan struct{}, 1), done: make(chan struct{}),
		progress: Progress{State: readiness.Progressing}, running: map[string]bool{}, said: map[string]bool{},
	}
	go e.deliver()
	return e
}

func (e *emitter) deliver() {
	defer close(e.done)
	defer func() {
		if cause := recover(); cause != nil {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.closed, e.panicked = true, fmt.Errorf("%w: %v", errCallbackPanic, cause)
			e.abort(e.panicked)
		}
	}()
	for closed := false; !closed; {
		<-e.wake
		e.mu.Lock()
		if e.dropped > 0 {
			message := fmt.Sprintf("%d log lines and events were dropped, because they came faster than they were shown", e.dropped)
			e.queue = append(e.queue, Event{Time: time.Now(), Type: EventWarning, Message: message, Progress: e.progress})
		}
		batch := e.queue
		e.queue, e.dropped, closed = nil, 0, e.closed
		e.mu.Unlock()
		for _, event := range batch {
			if !e.abandoned.Load() {
				e.callback(event)
			}
		}
	}
}

// close delivers what is queued, and returns the callback's panic if it had one.
func (e *emitter) close() error {
	e.mu.Lock()
	e.closed = true
	e.signal()
	e.mu.Unlock()
	timer := time.NewTimer(flushTime)
	defer timer.Stop()
	select {
	case <-e.done:
	case <-timer.C:
		e.abandoned.Store(true)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.panicked
}

func (e *emitter) signal() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// emit queues an event; the caller holds e.mu.
func (e *emitter) emit(op operation.Operation, event Event) {
	switch {
	case e.callback == nil || e.closed:
	case len(e.queue) >= backlogLimit && (event.Type == EventLog || event.Type == EventCluster):
		e.dropped++
	default:
		event.Time, event.Progress = time.Now(), e.progress
		event.Operation, event.Kind, event.Resource = op.ID, op.Kind, op.Resource
		if e.joint {
			event.Target = op.Target
		}
		e.queue = append(e.queue, event)
		e.signal()
	}
}

func (e *emitter) send(op operation.Operation, event Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.emit(op, event)
}

func (e *emitter) plan(p *plan.Plan, role Role) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.progress, e.joint = Progress{State: readiness.Progressing, Total: len(p.Operations)}, len(p.Parts) > 0
	e.emit(operation.Operation{}, Event{Type: EventPlan, Role: role, Plan: p})
}

// revised tells of the plan that takes the running one's place. dropped counts
// the operations that have succeeded, and that it lacks.
func (e *emitter) revised(p *plan.Plan, dropped int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.progress.Total, e.progress.Succeeded = len(p.Operations), e.progress.Succeeded-dropped
	e.emit(operation.Operation{}, Event{Type: EventReplan, Plan: p})
}

func (e *emitter) started(op operation.Operation) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running[op.ID] = true
	e.progress.Running = len(e.running)
	e.emit(op, Event{Type: EventStarted})
}

func (e *emitter) ended(op operation.Operation, step plan.Step) {
	message := ""
	if step.Error != "" {
		message = e.clean(step.Error)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.running, op.ID)
	p := &e.progress
	p.Running = len(e.running)
	switch step.Outcome {
	case plan.Succeeded:
		p.Succeeded++
	case plan.Failed:
		p.Failed++
	case plan.Cancelled:
		p.Cancelled++
	case plan.Skipped:
		p.Skipped++
	}
	if step.Outcome != plan.Succeeded {
		p.State = readiness.Failed
	} else if p.Succeeded == p.Total {
		p.State = readiness.Ready
	}
	e.emit(op, Event{Type: EventEnded, Outcome: step.Outcome, Unneeded: step.Unneeded, Message: message})
}

// say emits a warning or a notice, unless it has been said before.
func (e *emitter) say(kind EventType, text string) {
	text = e.clean(text)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.said[text] || len(e.said) >= 2*mostWarnings {
		return
	}
	e.said[text] = true
	if kind == EventWarning && len(e.warnings) < mostWarnings {
		e.warnings = append(e.warnings, text)
	}
	e.emit(operation.Operation{}, Event{Type: kind, Message: text})
}

// takeWarnings returns the warnings since it was last called.
func (e *emitter) takeWarnings() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	warnings := e.warnings
	e.warnings = nil
	return warnings
}

// The methods below are those of [kube.Listener].

func (e *emitter) Notice(text string) { e.say(EventNotice, text) }

func (e *emitter) Warning(text string) { e.say(EventWarning, text) }

func (e *emitter) Status(op operation.Operation, verdict readiness.Verdict) {
	e.send(op, Event{Type: EventStatus, State: verdict.State, Message: verdict.Reason})
}

func (e *emitter) Log(op operation.Operation, pod, container, line string) {
	e.send(op, Event{Type: EventLog, Pod: pod, Container: container, Message: line})
}

func (e *emitter) ClusterEvent(op operation.Operation, pod, text string) {
	e.send(op, Event{Type: EventCluster, Pod: pod, Message: text})
}
