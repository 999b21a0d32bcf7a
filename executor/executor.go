package executor

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/planrun/planrun/internal/defaults"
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
	g, order, err := prepare(p)
	if err != nil {
		return nil, err
	}
	if runner == nil {
		return nil, resource.Problems{{Message: "there is no runner"}}
	}
	if opts.Parallelism <= 0 {
		opts.Parallelism = defaults.Parallelism
	}
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	c := &coordinator{
		operations: p.Operations, graph: g, runner: runner, opts: opts,
		result:   &plan.Result{Steps: make([]plan.Step, g.Len())},
		vertices: make([]vertex, g.Len()),
		retries:  map[int]error{},
		events:   make(chan event, defaults.Parallelism),
	}
	for _, v := range slices.Backward(order) {
		height := 0
		for _, w := range g.Successors(v) {
			height = max(height, c.vertices[w].height)
		}
		if p.Operations[v].Kind != operation.Barrier {
			height++
		}
		c.vertices[v] = vertex{height: height, waiting: len(g.Predecessors(v)), blame: nobody}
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
