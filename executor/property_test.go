package executor_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// behaviour is what one operation does, and what it was seen to do.
type behaviour struct {
	takes        time.Duration
	retries      int
	end          string
	needs        []int
	calls        int
	done         bool
	starts, ends int
}

// witness is a runner that checks the order and the bound from inside the run.
type witness struct {
	plan       *plan.Plan
	opts       executor.Options
	behaviours []behaviour
	index      map[string]int

	mu              sync.Mutex
	writing, active int
	breaches        []string
}

func drawWitness(t *rapid.T) *witness {
	w := &witness{plan: &plan.Plan{}, index: map[string]int{}, opts: executor.Options{
		Parallelism: rapid.IntRange(1, 4).Draw(t, "parallelism"),
		OnFailure:   rapid.SampledFrom([]executor.FailureMode{executor.Stop, executor.SkipDependents, executor.RunAll}).Draw(t, "mode"),
	}}
	n := rapid.IntRange(0, 25).Draw(t, "n")
	w.behaviours, w.plan.Operations = make([]behaviour, n), make([]operation.Operation, n)
	for v := range n {
		w.index[fmt.Sprint(v)] = v
		w.plan.Operations[v] = operation.Operation{ID: fmt.Sprint(v), Kind: rapid.SampledFrom([]operation.Kind{
			operation.Create, operation.Delete, "own", operation.TrackReadiness, operation.Barrier,
		}).Draw(t, "kind")}
		b := &w.behaviours[v]
		b.takes = time.Duration(rapid.IntRange(0, 3).Draw(t, "takes")) * time.Second
		b.retries = rapid.IntRange(0, 2).Draw(t, "retries")
		b.end = rapid.SampledFrom([]string{"", "", "", "", "", "", "", "error", "panic", ""}).Draw(t, "end")
		// Edges lead down the list, so that its order is no help.
		if v < n-1 {
			b.needs = rapid.SliceOfN(rapid.IntRange(v+1, n-1), 0, 3).Draw(t, "needs")
		}
		for _, need := range b.needs {
			w.plan.Edges = append(w.plan.Edges, plan.Edge{From: fmt.Sprint(need), To: fmt.Sprint(v)})
		}
	}
	w.opts.OnStart = func(op operation.Operation) { w.behaviours[w.index[op.ID]].starts++ }
	w.opts.OnEnd = func(op operation.Operation, _ plan.Step) { w.behaviours[w.index[op.ID]].ends++ }
	return w
}

func (w *witness) Run(ctx context.Context, op operation.Operation) error {
	v := w.index[op.ID]
	b, slot := &w.behaviours[v], 1
	if op.Kind.Waits() {
		slot = 0
	}
	w.mu.Lock()
	b.calls++
	w.active++
	if w.writing += slot; w.writing > w.opts.Parallelism || op.Kind == operation.Barrier || !w.mayStart(v) {
		w.breaches = append(w.breaches, fmt.Sprintf("%s %s ran, with %d slots taken", op.Kind, op.ID, w.writing))
	}
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.writing, w.active, b.done = w.writing-slot, w.active-1, b.calls > b.retries
	}()

	select {
	case <-time.After(b.takes):
	case <-ctx.Done():
		return ctx.Err()
	}
	switch {
	case b.calls <= b.retries:
		return &operation.Again{Wait: after(b.takes, nil)}
	case b.end == "error":
		return errBroken
	case b.end == "panic":
		panic(errBroken)
	}
	return nil
}

func (w *witness) mayStart(v int) bool {
	for _, need := range w.behaviours[v].needs {
		b := &w.behaviours[need]
		if w.plan.Operations[need].Kind == operation.Barrier {
			if !w.mayStart(need) {
				return false
			}
		} else if !b.done || (b.end != "" && w.opts.OnFailure != executor.RunAll) {
			return false
		}
	}
	return true
}

// worstAncestor searches anew what the executor works out in one pass.
func (w *witness) worstAncestor(steps []plan.Step, v int, seen map[string]bool) (worst plan.Outcome) {
	for _, need := range w.behaviours[v].needs {
		if seen[steps[need].Operation] {
			continue
		}
		seen[steps[need].Operation] = true
		for _, o := range []plan.Outcome{steps[need].Outcome, w.worstAncestor(steps, need, seen)} {
			if o == plan.Failed || (o == plan.Cancelled && worst == "") {
				worst = o
			}
		}
	}
	return worst
}

// A run that never ended would be a deadlock of the bubble, and so fail.
func TestRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWitness(t)
		timeout := rapid.SampledFrom([]time.Duration{time.Hour, 3 * time.Second, 7500 * time.Millisecond}).Draw(t, "timeout")
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			result, err := executor.Run(ctx, w.plan, w, w.opts)
			if len(w.breaches) > 0 || w.active > 0 {
				t.Fatalf("%d still run; breaches: %q", w.active, w.breaches)
			}
			if (err == nil) != (summary(result) == "") {
				t.Fatalf("error %v beside %q", err, summary(result))
			}
			stopped := ctx.Err() != nil || (err != nil && w.opts.OnFailure == executor.Stop)
			for v := range result.Steps {
				w.checkStep(t, result.Steps, v, stopped)
			}
		})
	})
}

func (w *witness) checkStep(t *rapid.T, steps []plan.Step, v int, stopped bool) {
	step, b, barrier := steps[v], w.behaviours[v], w.plan.Operations[v].Kind == operation.Barrier
	if b.ends != 1 || b.starts > 1 || (b.starts == 0) != (step.Outcome == plan.Skipped) || (!barrier && step.Attempts != b.calls) {
		t.Fatalf("step %+v after %+v", step, b)
	}
	ancestors := map[string]bool{}
	worst := w.worstAncestor(steps, v, ancestors)
	var right bool
	switch step.Outcome {
	case plan.Succeeded:
		right = barrier || (b.done && b.end == "")
	case plan.Failed:
		right = b.done && b.end != "" && step.Err != nil
	case plan.Cancelled:
		right = stopped && step.Err != nil
	case plan.Skipped:
		if right = stopped && worst == ""; step.BlockedBy != "" {
			right = ancestors[step.BlockedBy] && steps[w.index[step.BlockedBy]].Outcome == worst
		}
	}
	if !right {
		t.Fatalf("step %+v after %+v, with a %q ancestor", step, b, worst)
	}
}
