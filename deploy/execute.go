package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// mostDiagnostics bounds the memory of a run in which everything fails.
const mostDiagnostics = 50

// execute runs a plan, within the time-out less what has been spent, and if that goes wrong its failure plan.
func (s *session) execute(ctx context.Context, d *draft, spent time.Duration, role Role) (*Result, error) {
	ctx, cancel := s.bounded(ctx, spent)
	defer cancel()
	p := d.plan
	run := d.Start(ctx, p, s.lockOptions())
	defer run.Close()

	steps, err := s.runPlan(ctx, run, p, stage{role: role})
	if steps == nil {
		return nil, err
	}
	result := &Result{Report: plan.Report{Plan: p, Result: steps}}
	if err != nil {
		failure := s.explain(ctx, p, steps)
		run.SetFailure(failure.summary(), !errors.Is(failure, ErrFailed))
		s.cleanUp(ctx, run, result, failure)
		err = failure
	}
	s.sumUp(result, run, err == nil)
	s.complete(result)
	return result, err
}

// sumUp says what a run has left of the release. run is nil if it never began.
func (s *session) sumUp(result *Result, run *kube.Runner, succeeded bool) {
	p, steps := result.Plan, result.Result.Steps
	result.Release = s.outcome(p, succeeded)
	result.Changed = slices.ContainsFunc(lo.Range(len(p.Operations)), func(i int) bool {
		return !p.Operations[i].Kind.Waits() && steps[i].Outcome != plan.Skipped && !steps[i].Unneeded
	})
	if result.Kept = lo.Filter(p.Changes, func(c plan.Change, _ int) bool { return c.Effect == plan.Kept }); run != nil {
		result.Kept = append(result.Kept, run.Kept()...)
	}
	if succeeded && (p.Action == resource.Install || p.Action == resource.Upgrade) && p.Record != nil {
		result.Notes = s.secrets.Scrub(p.Record.Notes)
	}
}

// cleanUp runs the failure plan.
func (s *session) cleanUp(ctx context.Context, run *kube.Runner, result *Result, failure *RunError) {
	p := s.failurePlan(result, failure)
	if p == nil {
		return
	}
	ctx, cancel := s.cleanupContext(ctx, p)
	defer cancel()
	steps, err := s.runPlan(ctx, run, p, stage{role: RoleFailure, onFailure: executor.RunAll, absenceTimeout: s.opts.CleanupTimeout})
	if steps == nil {
		failure.Cleanup = append(failure.Cleanup, err)
		return
	}
	s.noteCleanup(result, failure, p, steps)
}

// failurePlan returns nil if there is nothing to do, or no lock to do it under.
func (s *session) failurePlan(result *Result, failure *RunError) *plan.Plan {
	if !s.cluster.Locked() {
		return nil
	}
	steps := result.Result
	if errors.Is(failure, errCallbackPanic) {
		steps = asTimedOut(steps)
	}
	p := builder.Failure(result.Plan, steps)
	return lo.Ternary(len(p.Operations) > 0, p, nil)
}

// cleanupContext gives a failure plan a context of its own, since the run's may have ended.
func (s *session) cleanupContext(ctx context.Context, p *plan.Plan) (context.Context, context.CancelFunc) {
	limit := 3 * s.opts.CleanupTimeout
	if slices.ContainsFunc(p.Operations, operation.Operation.Writes) {
		limit += s.opts.Timeout
	}
	ctx, unhook := s.cluster.WhileLocked(context.WithoutCancel(ctx))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timeout(limit))
	return ctx, func() {
		cancel()
		unhook()
	}
}

func (s *session) noteCleanup(result *Result, failure *RunError, p *plan.Plan, steps *plan.Result) {
	result.FailurePlan, result.FailureResult = p, steps
	for i, step := range steps.Steps {
		if step.Err != nil {
			failure.Cleanup = append(failure.Cleanup, cleaned{s.secrets.Clean(fmt.Sprintf("%s: %s", p.Operations[i], step.Error)), step.Err})
		}
	}
}

// asTimedOut makes a run that was stopped from outside count as failed, as a time-out
// does: its failure hooks run, and what it cut short is left alone.
func asTimedOut(result *plan.Result) *plan.Result {
	return &plan.Result{Steps: lo.Map(result.Steps, func(step plan.Step, _ int) plan.Step {
		step.Err = context.DeadlineExceeded
		return step
	})}
}

// stage says how one plan is run.
type stage struct {
	role           Role
	onFailure      executor.FailureMode
	absenceTimeout time.Duration
}

func (s *session) runPlan(ctx context.Context, run *kube.Runner, p *plan.Plan, how stage) (*plan.Result, error) {
	s.announce(p, how.role)
	defer run.Begin(ctx, p, how.absenceTimeout)()
	return s.drive(ctx, p, func(ctx context.Context, op operation.Operation) error { return s.dispatch(ctx, run, op) }, executor.Options{OnFailure: how.onFailure})
}

func (s *session) announce(p *plan.Plan, role Role) {
	for _, warning := range p.Warnings {
		s.events.Warning(warning)
	}
	s.events.plan(p, role)
}

// dispatch hands an operation of the session's release to its runner, or to an embedder's.
func (s *session) dispatch(ctx context.Context, run *kube.Runner, op operation.Operation) error {
	custom := s.config.Runners[op.Kind]
	if custom == nil {
		return run.Run(ctx, op)
	}
	defer run.Active()()
	if err := s.cluster.MayWrite(ctx); err != nil {
		return err
	}
	return custom.Run(ctx, op)
}

// drive runs a plan with the session's events, spans and log, beside the callbacks of opts.
func (s *session) drive(ctx context.Context, p *plan.Plan, perform executor.RunnerFunc, opts executor.Options) (*plan.Result, error) {
	spans, given := newSpans(ctx, s.tracer), opts
	opts.Parallelism, opts.Logger = s.opts.Parallelism, s.config.Logger
	opts.OnStart = func(op operation.Operation) {
		spans.start(op)
		s.events.started(op)
		if given.OnStart != nil {
			given.OnStart(op)
		}
	}
	opts.OnEnd = func(op operation.Operation, step plan.Step) {
		spans.end(op, step)
		s.events.ended(op, step)
		if given.OnEnd != nil {
			given.OnEnd(op, step)
		}
	}
	result, err := executor.Run(ctx, p, executor.RunnerFunc(func(ctx context.Context, op operation.Operation) error {
		return perform(spans.context(ctx, op), op)
	}), opts)
	if result != nil {
		// An embedder's runner, or a panic, may have said anything.
		for i, step := range result.Steps {
			if step.Error != "" && step.Evidence == nil {
				result.Steps[i].Error = s.secrets.Clean(step.Error)
			}
		}
	}
	return result, err
}

func (s *session) diagnose(d kube.Diagnostic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.diagnostics) < mostDiagnostics {
		s.diagnostics = append(s.diagnostics, Diagnostic(d))
	}
}

// outcome is the state in which a run leaves its revision.
func (s *session) outcome(p *plan.Plan, succeeded bool) release.Summary {
	if summary, ok := s.cluster.History().Find(p.Release.Revision); ok {
		return summary
	}
	return release.Summary{Key: p.Release, Status: lo.Ternary(succeeded, release.Uninstalled, release.Unknown)}
}

func (s *session) complete(result *Result) {
	result.Warnings = s.events.takeWarnings()
	s.mu.Lock()
	defer s.mu.Unlock()
	result.Diagnostics, s.diagnostics = s.diagnostics, nil
	slices.SortStableFunc(result.Diagnostics, func(a, b Diagnostic) int { return a.Resource.Compare(b.Resource) })
}
