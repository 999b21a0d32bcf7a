package executor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/dag"
)

const nobody = -1

// vertex is what scheduling needs to know of one operation.
type vertex struct {
	// height counts the operations on the longest path from this one.
	height int
	// waiting counts the dependencies that have not ended.
	waiting int
	// blame is the failed or cancelled operation that this one is, or follows.
	blame int
	// released is set once its turn has come.
	released bool
}

// coordinator owns all of a run's state. Attempts reach it only through events.
type coordinator struct {
	operations []operation.Operation
	graph      *dag.Graph
	runner     Runner
	opts       Options

	result   *plan.Result
	vertices []vertex
	// released lists operations whose dependencies have just ended. Working through
	// a list, not by recursion, keeps the stack flat along a long chain.
	released []int
	next     int
	queue    queue
	// places finds an operation by its id, once the plan has been revised.
	places map[string]int
	// retries holds the last attempt's cause for operations that are to run again.
	retries map[int]error
	// slots counts the taken ones, and attempts the goroutines yet to report their end.
	slots, attempts int
	events          chan event
	goroutines      sync.WaitGroup

	stop       context.CancelCauseFunc
	failure    error
	incomplete bool
}

func (c *coordinator) run(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	c.stop = stop
	// Attempts are left only if a callback called runtime.Goexit, as t.Fatal does.
	defer func() {
		stop(nil)
		for c.attempts > 0 {
			if e := <-c.events; e.kind != paused {
				c.attempts--
			}
		}
		c.goroutines.Wait()
	}()

	c.result.Started = time.Now()
	for c.advance(ctx); c.attempts > 0; c.advance(ctx) {
		c.handle(ctx, <-c.events)
	}
	c.result.Ended = time.Now()

	if c.failure == nil && c.incomplete {
		return context.Cause(ctx)
	}
	return c.failure
}

// advance does all that can be done without waiting. News comes before each
// start, so that a failure stops it and a slot goes to the best candidate.
func (c *coordinator) advance(ctx context.Context) {
	for {
		switch {
		case len(c.events) > 0:
			c.handle(ctx, <-c.events)
		case c.next < len(c.released):
			c.next++
			c.release(ctx, c.released[c.next-1])
		case len(c.queue) > 0 && (c.slots < c.opts.Parallelism || ctx.Err() != nil):
			c.start(ctx, c.queue.pop())
		default:
			c.released, c.next = c.released[:0], 0
			return
		}
	}
}

// release decides what becomes of an operation whose dependencies have all
// ended. Each edge is looked at once, which makes BlockedBy linear.
func (c *coordinator) release(ctx context.Context, v int) {
	if c.vertices[v].released {
		return
	}
	steps := c.result.Steps
	queued, blame, met := c.result.Started, nobody, true
	for _, w := range c.graph.Predecessors(v) {
		if steps[w].Ended.After(queued) {
			queued = steps[w].Ended
		}
		blame, met = c.worse(blame, c.vertices[w].blame), met && steps[w].Outcome == plan.Succeeded
	}
	c.vertices[v].blame, c.vertices[v].released = blame, true
	if !met && c.opts.OnFailure != RunAll {
		c.end(v, ending{outcome: plan.Skipped})
		return
	}
	steps[v].Queued = queued
	c.enqueue(ctx, v)
}

// worse chooses whom to blame: a failed operation before a cancelled one.
func (c *coordinator) worse(a, b int) int {
	steps := c.result.Steps
	if a == nobody || (b != nobody && steps[b].Outcome == plan.Failed && steps[a].Outcome != plan.Failed) {
		return b
	}
	return a
}

func (c *coordinator) enqueue(ctx context.Context, v int) {
	if c.operations[v].Kind.Waits() {
		c.start(ctx, v)
		return
	}
	c.queue.push(v, c.vertices[v].height)
}

func (c *coordinator) start(ctx context.Context, v int) {
	op, step := &c.operations[v], &c.result.Steps[v]
	if c.opts.Scope != nil {
		ctx = c.opts.Scope(*op)
	}
	if op.Tidy {
		ctx = context.WithoutCancel(ctx)
	}
	if step.Attempts == 0 {
		if ctx.Err() != nil {
			c.end(v, ending{outcome: plan.Skipped})
			return
		}
		step.Started = time.Now()
		c.log("operation started", op, step)
		if c.opts.OnStart != nil {
			c.call("OnStart", op, func() { c.opts.OnStart(*op) })
		}
	}
	if ctx.Err() != nil {
		c.end(v, endingOf(plan.Cancelled, interruption(ctx, c.retries[v])))
		return
	}
	step.Attempts++
	if op.Kind == operation.Barrier {
		c.end(v, ending{outcome: plan.Succeeded, at: step.Started})
		return
	}
	if !op.Kind.Waits() {
		c.slots++
	}
	c.attempts++
	c.goroutines.Go(func() { attempt(ctx, c.runner, op, v, c.events) })
}

func (c *coordinator) handle(ctx context.Context, e event) {
	if c.places != nil {
		e.vertex = c.places[e.op.ID]
	}
	if !e.afterPause && !c.operations[e.vertex].Kind.Waits() {
		c.slots--
	}
	switch e.kind {
	case paused:
	case resumed:
		c.attempts--
		c.retries[e.vertex] = e.err
		c.log("operation retried", &c.operations[e.vertex], &c.result.Steps[e.vertex])
		c.enqueue(ctx, e.vertex)
	case ended:
		c.attempts--
		c.end(e.vertex, e.ending)
		if e.outcome == plan.Succeeded {
			c.revise(e.op)
		}
	}
}

func (c *coordinator) end(v int, e ending) {
	op, step, self := &c.operations[v], &c.result.Steps[v], &c.vertices[v]
	step.Operation, step.Outcome, step.Ended = op.ID, e.outcome, e.at
	step.Err, step.Error, step.Evidence = e.err, e.text, e.evidence
	step.Unneeded = e.unneeded
	c.log("operation ended", op, step)
	delete(c.retries, v)
	c.incomplete = c.incomplete || e.outcome != plan.Succeeded
	switch e.outcome {
	case plan.Succeeded:
	case plan.Skipped:
		if self.blame != nobody {
			step.BlockedBy = c.operations[self.blame].ID
		}
	case plan.Cancelled:
		self.blame = c.worse(v, self.blame)
	case plan.Failed:
		self.blame = v
		c.fail(op.String(), e.err)
	}
	if c.opts.OnEnd != nil {
		c.call("OnEnd", op, func() { c.opts.OnEnd(*op, *step) })
	}
	for _, w := range c.graph.Successors(v) {
		if c.vertices[w].waiting--; c.vertices[w].waiting == 0 {
			c.released = append(c.released, w)
		}
	}
}

// log leaves an error's text out, since it may quote a Secret.
func (c *coordinator) log(message string, op *operation.Operation, step *plan.Step) {
	entry := c.opts.Logger.Check(zap.DebugLevel, message)
	if entry == nil {
		return
	}
	object := ""
	if op.Resource.Kind != "" {
		object = op.Resource.String()
	}
	fields := []zap.Field{zap.String("release", op.Target.Release), zap.String("operation", op.ID), zap.String("resource", object), zap.Int("attempts", step.Attempts)}
	if op.Target.Cluster != "" {
		fields = append(fields, zap.String("cluster", op.Target.Cluster))
	}
	if step.Outcome != "" {
		fields = append(fields, zap.String("outcome", string(step.Outcome)))
	}
	entry.Write(fields...)
}

func (c *coordinator) fail(what string, err error) {
	if c.failure != nil {
		return
	}
	c.failure = fmt.Errorf("%s: %w", what, err)
	if c.opts.OnFailure == Stop {
		// The cause does not wrap err, or cancelled operations would take on its evidence.
		c.stop(fmt.Errorf("stopped because %s failed", what))
	}
}

func (c *coordinator) call(name string, op *operation.Operation, callback func()) {
	defer func() {
		if value := recover(); value != nil {
			c.fail(name+" of "+op.String(), panicError(value))
		}
	}()
	callback()
}
