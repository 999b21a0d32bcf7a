package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/planshape"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

// script says what operations do; the others succeed at once.
type script map[string]func(ctx context.Context) error

func (s script) Run(ctx context.Context, op operation.Operation) error {
	if f := s[op.ID]; f != nil {
		return f(ctx)
	}
	return nil
}

func hang(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) }

func after(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return err }
}

func again(wait func(context.Context) error) func(context.Context) error {
	return func(context.Context) error { return &operation.Again{Wait: wait, Cause: errors.New("throttled")} }
}

// summary gives "id:outcome<blockedBy" for each step that did not succeed.
func summary(r *plan.Result) string {
	var words []string
	for _, s := range r.Steps {
		if s.Outcome != plan.Succeeded {
			words = append(words, strings.TrimSuffix(fmt.Sprintf("%s:%s<%s", s.Operation, s.Outcome, s.BlockedBy), "<"))
		}
	}
	return strings.Join(words, " ")
}

// All cases run on a fake clock, with a time-out of one minute.
func TestOutcomes(t *testing.T) {
	fail := after(time.Second, errBroken)
	for name, c := range map[string]struct {
		plan      string
		script    script
		opts      executor.Options
		want, err string
		texts     map[string]string
	}{
		"empty plan":               {},
		"barriers need no runner":  {plan: "a>x>b", script: script{"x": fail}},
		"late success is success":  {plan: "a", script: script{"a": after(time.Hour, nil)}},
		"waits hold no slot":       {plan: "w1 w2 a b", script: script{"w1": hang, "w2": hang}, opts: executor.Options{Parallelism: 1}, want: "w1:cancelled w2:cancelled", err: "deadline exceeded"},
		"time-out":                 {plan: "a>x>b c", script: script{"a": hang}, opts: executor.Options{Parallelism: 1}, want: "a:cancelled x:skipped<a b:skipped<a c:skipped", err: "deadline exceeded"},
		"error after the time-out": {plan: "a", script: script{"a": after(time.Hour, errBroken)}, want: "a:cancelled", err: "deadline exceeded", texts: map[string]string{"a": "broken"}},
		"stop": {
			plan: "w>c>d a>d w>e", script: script{"a": fail, "w": hang},
			want: "w:cancelled c:skipped<w d:skipped<a a:failed e:skipped<w", err: "a: broken",
			texts: map[string]string{"w": "stopped because a failed"},
		},
		"skip dependents": {
			plan: "a>b>c d>e", script: script{"a": fail, "d": after(2*time.Second, nil)}, opts: executor.Options{OnFailure: executor.SkipDependents},
			want: "a:failed b:skipped<a c:skipped<a", err: "a: broken",
		},
		"run all": {
			plan: "a>x>b>c", script: script{"a": fail, "b": fail}, opts: executor.Options{OnFailure: executor.RunAll},
			want: "a:failed b:failed", err: "a: broken",
		},
		"a pause holds no slot": {
			plan: "a b", script: script{"a": again(hang)}, opts: executor.Options{Parallelism: 1},
			want: "a:cancelled", err: "deadline exceeded", texts: map[string]string{"a": "deadline exceeded; last attempt: throttled"},
		},
		"cancelled while queued again": {
			plan: "a b", script: script{"a": again(after(time.Second, nil)), "b": hang}, opts: executor.Options{Parallelism: 1},
			want: "a:cancelled b:cancelled", err: "deadline exceeded", texts: map[string]string{"a": "last attempt: throttled"},
		},
		"the pause fails": {plan: "a", script: script{"a": again(fail)}, want: "a:failed", err: "a: broken"},
		"panic":           {plan: "a>b", script: script{"a": func(context.Context) error { panic("boom") }}, want: "a:failed b:skipped<a", err: "a: panic at executor_test.go:"},
		"panic in a pause": {
			plan: "a", script: script{"a": again(func(context.Context) error { panic(errBroken) })}, want: "a:failed", err: "broken",
		},
		"nil Again": {plan: "a", script: script{"a": after(0, (*operation.Again)(nil))}, want: "a:failed", err: "panic"},
		"Goexit":    {plan: "a>b", script: script{"a": func(context.Context) error { runtime.Goexit(); return nil }}, want: "a:failed b:skipped<a", err: "Goexit"},
		"panic in OnStart": {
			plan: "a>b", opts: executor.Options{OnStart: func(operation.Operation) { panic("boom") }},
			want: "a:cancelled b:skipped<a", err: "OnStart of a: panic",
		},
		"a panicking OnEnd does not stop a cleanup": {
			plan: "a>b", opts: executor.Options{OnFailure: executor.RunAll, OnEnd: func(operation.Operation, plan.Step) { panic("boom") }},
			err: "OnEnd of a: panic",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				result, err := executor.Run(ctx, planshape.Parse(c.plan), c.script, c.opts)
				if (err == nil) != (c.err == "") || (err != nil && !strings.Contains(err.Error(), c.err)) {
					t.Errorf("error %v, want %q", err, c.err)
				}
				if got := summary(result); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
				for _, step := range result.Steps {
					if !strings.Contains(step.Error, c.texts[step.Operation]) {
						t.Errorf("%s has the error %q", step.Operation, step.Error)
					}
				}
			})
		})
	}
}

func TestLongestPathGoesFirst(t *testing.T) {
	var order string
	opts := executor.Options{Parallelism: 1, OnStart: func(op operation.Operation) { order += op.ID + " " }}
	if _, err := executor.Run(t.Context(), planshape.Parse("a b>c d>e>f>g"), script{}, opts); err != nil {
		t.Fatal(err)
	}
	if want := "d e b f a c g "; order != want {
		t.Errorf("got %q, want %q", order, want)
	}
}

func TestNothingWaitsForAStageOrAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		short, long := after(time.Second, nil), after(9*time.Second, nil)
		result, err := executor.Run(t.Context(), planshape.Parse("a>b c>d"), script{"a": short, "b": long, "c": long, "d": short}, executor.Options{})
		if took := result.Ended.Sub(result.Started); err != nil || took != 10*time.Second {
			t.Errorf("took %s, %v", took, err)
		}
		if b := result.Steps[1]; b.Queued != result.Steps[0].Ended || b.Started != b.Queued {
			t.Errorf("b: %+v", b)
		}
	})
}

func TestTheDefaultParallelismIsUsedInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for size, want := range map[int]time.Duration{64: time.Second, 65: 2 * time.Second} {
			p, s := &plan.Plan{}, script{}
			for i := range size {
				p.Operations = append(p.Operations, operation.Operation{ID: fmt.Sprint(i), Kind: "own"})
				s[fmt.Sprint(i)] = after(time.Second, nil)
			}
			if result, err := executor.Run(t.Context(), p, s, executor.Options{}); err != nil || result.Ended.Sub(result.Started) != want {
				t.Errorf("%d operations took %s, %v", size, result.Ended.Sub(result.Started), err)
			}
		}
	})
}

func TestEachStepKeepsItsOwnEvidence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crash, slow := &plan.Evidence{Reason: "crashed"}, &plan.Evidence{Reason: "0 of 1 ready"}
		result, err := executor.Run(t.Context(), planshape.Parse("a w1 w2"), script{
			"a":  after(time.Second, fmt.Errorf("wait: %w", crash)),
			"w1": func(ctx context.Context) error { <-ctx.Done(); return slow },
			"w2": hang,
		}, executor.Options{})
		if s := result.Steps; !errors.Is(err, crash) || s[0].Evidence != crash || s[1].Evidence != slow || s[2].Evidence != nil {
			t.Errorf("got %+v, %v", s, err)
		}
	})
}

func TestAnEndedContextStartsNothing(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errBroken)
	result, err := executor.Run(ctx, planshape.Parse("a w x"), script{}, executor.Options{})
	if got := summary(result); !errors.Is(err, errBroken) || got != "a:skipped w:skipped x:skipped" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGoexitInACallbackLeavesNoGoroutine(t *testing.T) {
	var caller sync.WaitGroup
	cancelled := false
	caller.Go(func() {
		s := script{"w": func(ctx context.Context) error { <-ctx.Done(); cancelled = true; return nil }}
		_, _ = executor.Run(t.Context(), planshape.Parse("w a"), s, executor.Options{OnEnd: func(operation.Operation, plan.Step) { runtime.Goexit() }})
	})
	caller.Wait()
	if !cancelled {
		t.Error("the wait outlived the run")
	}
}

func TestInvalidPlans(t *testing.T) {
	for name, p := range map[string]*plan.Plan{
		"nil": nil, "cycle": planshape.Parse("a>b>a"),
		"no kind":     {Operations: []operation.Operation{{ID: "a"}}},
		"unknown end": {Edges: []plan.Edge{{From: "a", To: "b"}}},
	} {
		if result, err := executor.Run(t.Context(), p, script{}, executor.Options{}); result != nil || !errors.Is(err, resource.ErrInvalid) {
			t.Errorf("%s: got %v, %v", name, result, err)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	empty := executor.RunnerFunc(func(context.Context, operation.Operation) error { return nil })
	planshape.Benchmark(b, func(p *plan.Plan) error {
		_, err := executor.Run(context.Background(), p, empty, executor.Options{})
		return err
	})
}
