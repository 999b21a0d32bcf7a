package executor

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/dag"
	"github.com/planrun/planrun/resource"
)

// FailureMode says what one operation's failure does to the others.
type FailureMode int

// The failure modes.
const (
	// Stop cancels what is running and starts nothing more.
	Stop FailureMode = iota
	// SkipDependents skips what depends on the failure, and runs the rest.
	SkipDependents
	// RunAll runs an operation once its dependencies have ended, however they ended.
	RunAll
)

// DefaultParallelism is what a zero [Options.Parallelism] stands for.
const DefaultParallelism = 64

// Options steer one run. The zero value works.
type Options struct {
	// Parallelism bounds the running operations whose kind does more than wait;
	// 0 means 64.
	Parallelism int
	OnFailure   FailureMode
	// Logger gets a debug line for each operation's start, retry and end, with the
	// fields "release", "operation" and "resource". Nil discards them.
	Logger *zap.Logger
	// OnStart is called before an operation's first attempt, and OnEnd once for
	// every operation, skipped ones too. Both are called on the goroutine that
	// called [Run], so nothing starts while they work. A panic in either is a
	// failure of the run, though of no operation.
	OnStart func(operation.Operation)
	OnEnd   func(operation.Operation, plan.Step)
	// Scope gives each attempt a context in place of the run's, so that a part of
	// the plan can be stopped or time out alone. It must end when the run's does,
	// and is meant for SkipDependents and RunAll.
	Scope func(operation.Operation) context.Context
	// Revise is asked after each operation that the runner has performed with
	// success. A plan that it returns takes the place of the running one, and
	// must have, under the same id, each other operation that has had its turn.
	// The result's steps are those of the last plan. Like Scope, it is called on
	// the goroutine that called [Run].
	Revise func(operation.Operation) *plan.Plan
}

// Run runs each operation once its dependencies have succeeded; of those that
// wait for a slot, the one with the longest path ahead of it goes first.
// Barriers never reach the runner. An operation that returns an error after the
// run's context has ended is cancelled; one that panics has failed.
//
// Run returns when every goroutine that it started has ended. The error is that
// of an invalid plan, with a nil result; else the first failure; else, if
// anything did not succeed, the cause of ctx.
func Run(ctx context.Context, p *plan.Plan, runner Runner, opts Options) (*plan.Result, error) {
	if opts.Parallelism <= 0 {
		opts.Parallelism = DefaultParallelism
	}
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	c := &coordinator{
		runner: runner, opts: opts, result: &plan.Result{},
		retries: map[int]error{}, events: make(chan event, DefaultParallelism),
	}
	if err := c.load(p); err != nil {
		return nil, err
	}
	if runner == nil {
		return nil, resource.Problems{{Message: "there is no runner"}}
	}
	return c.result, c.run(ctx)
}

// prepare builds the graph once, and leaves it to Validate to say what is wrong.
func prepare(p *plan.Plan) (*dag.Graph, []int, error) {
	if p == nil {
		return nil, nil, p.Validate()
	}
	complete := !slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return op.ID == "" || op.Kind == "" })
	g, sound := p.Graph()
	order, acyclic := g.Order()
	if !complete || !sound || !acyclic {
		return nil, nil, p.Validate()
	}
	return g, order, nil
}
