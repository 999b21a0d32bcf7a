package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// ending is how one member's part ended; failure is nil if it succeeded or never started.
type ending struct {
	*member
	result  *Result
	failure *RunError
}

// conclude explains what went wrong in each release, runs the failure plans, and sums up.
func (g *group) conclude(ctx context.Context, steps *plan.Result) (*Result, *RunError) {
	result, whole := &Result{Report: plan.Report{Plan: g.plan, Result: steps}, Releases: []*Result{}}, &RunError{}
	all := byOperation(steps)
	var endings []ending
	for _, m := range g.planned() {
		e := ending{member: m, result: &Result{Report: plan.Report{Plan: m.part, Result: stepsOf(m.part, all)}}}
		if e.result.Result.Started.IsZero() {
			whole.Skipped = append(whole.Skipped, m.Target)
		} else if m.failed.Load() {
			e.failure = m.explain(e.result.Result)
		}
		endings = append(endings, e)
	}
	if err := g.cleanUp(ctx, endings, result); err != nil {
		whole.Cleanup = append(whole.Cleanup, err)
	}

	for _, e := range endings {
		e.s.sumUp(e.result, e.runner, !e.failed.Load())
		result.Releases, result.Changed = append(result.Releases, e.result), result.Changed || e.result.Changed
		for _, kept := range e.result.Kept {
			kept.Target = e.Target
			result.Kept = append(result.Kept, kept)
		}
		if e.failure != nil {
			whole.include("release "+e.name(), e.failure)
		}
	}
	// The causes come before the releases that they have stopped.
	slices.SortStableFunc(whole.parts, func(a, b errorPart) int { return min(len(b.causes), 1) - min(len(a.causes), 1) })
	own := &plan.Plan{Operations: lo.Filter(g.plan.Operations, func(op operation.Operation, _ int) bool { return op.Kind == operation.RecordStack })}
	ownSteps := stepsOf(own, all)
	if slices.ContainsFunc(ownSteps.Steps, func(step plan.Step) bool { return step.Err != nil }) {
		whole.include("the stack's record", g.lead.explain(ctx, own, ownSteps))
	}
	result.Changed = result.Changed || !ownSteps.Started.IsZero()
	g.lead.complete(result)

	if !slices.ContainsFunc(steps.Steps, func(step plan.Step) bool { return step.Outcome != plan.Succeeded }) {
		return result, nil
	}
	if len(whole.causes) == 0 {
		// The run ended between two releases.
		between := g.lead.explain(ctx, &plan.Plan{}, &plan.Result{})
		whole.headline, whole.causes = between.headline, lo.Ternary(len(between.causes) > 0, between.causes, []error{ErrFailed})
	}
	return result, whole
}

func (m *member) explain(steps *plan.Result) *RunError {
	failure := m.s.explain(lo.Ternary(m.clock.expired(), m.clock.ctx, m.locked), m.part, steps)
	if len(failure.causes) == 0 {
		failure.headline = "stopped because of " + m.s.secrets.Clean(cmp.Or(m.blockedBy, "another release"))
	}
	if m.runner != nil {
		m.runner.SetFailure(failure.summary(), !errors.Is(failure, ErrFailed))
	}
	return failure
}

// cleanUp runs the failure plans of all releases as one.
func (g *group) cleanUp(ctx context.Context, endings []ending, result *Result) error {
	var plans []*plan.Plan
	failed := map[operation.Target]ending{}
	for _, e := range endings {
		if e.failure == nil || e.runner == nil {
			continue
		}
		if p := e.s.failurePlan(e.result, e.failure); p != nil {
			plans, failed[e.Target] = append(plans, p), e
		}
	}
	if len(plans) == 0 {
		return nil
	}
	p, err := plan.Join(plans, nil)
	if err != nil {
		return err
	}
	g.lead.announce(p, RoleFailure)
	parts, scopes := p.Split(), map[operation.Target]context.Context{}
	for _, part := range parts {
		e := failed[part.Target()]
		ctx, cancel := e.s.cleanupContext(ctx, part)
		defer cancel()
		defer e.runner.Begin(ctx, part, e.s.opts.CleanupTimeout)()
		scopes[e.Target] = ctx
	}
	steps, err := g.lead.drive(context.WithoutCancel(ctx), p,
		func(ctx context.Context, op operation.Operation) error {
			return failed[op.Target].s.dispatch(ctx, failed[op.Target].runner, op)
		},
		executor.Options{OnFailure: executor.RunAll, Scope: func(op operation.Operation) context.Context { return scopes[op.Target] }})
	if steps == nil {
		return err
	}
	result.FailurePlan, result.FailureResult = p, steps
	all := byOperation(steps)
	for _, part := range parts {
		e := failed[part.Target()]
		e.s.noteCleanup(e.result, e.failure, part, stepsOf(part, all))
	}
	return nil
}

// undo takes back, in reverse order, each release to which the run gave a revision.
func (g *group) undo(ctx context.Context, result *Result, failure *RunError) {
	refuse := func(m *member, err error) {
		failure.Cleanup = append(failure.Cleanup, fmt.Errorf("release %s was not rolled back: %w", m.name(), err))
	}
	back, undos := Joint{Clusters: g.Clusters, Needs: g.Needs, Reverse: true}, map[operation.Target]builder.Undo{}
	for i, m := range g.planned() {
		// The others keep their objects, whatever their inputs say.
		given := Member{Target: m.Target, Task: TaskNone, Input: resource.Set{}, Timeout: m.Timeout}
		if _, stored := m.s.cluster.History().Find(m.part.Release.Revision); stored && builder.Revised(m.part, result.Releases[i].Result) {
			if undo, err := builder.UndoOf(m.part, m.part.History); err != nil {
				refuse(m, err)
			} else {
				// The plan's own limit was raised for the sake of this undo.
				undo.Shape.HistoryLimit = m.Shape.HistoryLimit
				given.Task, given.Input, given.Shape = lo.Ternary(undo.Revision > 0, TaskDeploy, TaskUninstall), nil, undo.Shape
				undos[m.Target] = undo
			}
		}
		back.Members = append(back.Members, given)
	}
	// A release that cannot be planned does not keep the others from being taken back.
	var u *group
	for len(undos) > 0 {
		u = newGroup(back, g.lead, RoleRollback)
		for target, undo := range undos {
			m, earlier := u.byTarget[target], g.byTarget[target]
			m.resources, m.planner = earlier.resources, m.undoPlanner(undo, earlier.part.Release.Revision)
		}
		err := u.prepare(ctx, forRunning)
		if err == nil {
			break
		}
		culprit, found := errors.AsType[memberError](err)
		if !found {
			failure.undone(nil, err)
			return
		}
		refuse(culprit.member, culprit.own)
		delete(undos, culprit.member.Target)
		back.Members[slices.Index(u.members, culprit.member)] = Member{Target: culprit.member.Target, Task: TaskNone, Input: resource.Set{}}
	}
	if len(undos) == 0 {
		return
	}
	undone, err := u.execute(ctx)
	if result.Rollback = undone; undone != nil {
		result.Report.Rollback = &undone.Report
	}
	if err != nil {
		failure.undone(nil, err)
		return
	}
	names := lo.Map(u.planned(), func(m *member, _ int) string { return m.name() })
	failure.epilogue = "took back " + text.Count(len(names), "release") + ": " + listed(names)
}

// undoPlanner takes back the revision that the run made, unless another run has made a later one.
func (m *member) undoPlanner(undo builder.Undo, made int) planner {
	build := lo.Ternary(undo.Revision > 0, m.s.rollbackPlanner(undo.Revision), m.s.uninstallPlanner)
	return func(ctx context.Context) (*draft, error) {
		d, err := build(ctx)
		if err != nil {
			return d, err
		}
		if newest := d.History.Newest().Revision; newest != made {
			return d, fmt.Errorf("another run has made revision %d since", newest)
		}
		d.input.Found = undo.Found
		return d, nil
	}
}

// errorPart is the report on one release within that of a joint run.
type errorPart struct {
	name string
	*RunError
}

func (e *RunError) include(name string, part *RunError) {
	e.parts, e.causes = append(e.parts, errorPart{name, part}), append(e.causes, part.causes...)
	e.Evidence, e.NotStarted = append(e.Evidence, part.Evidence...), append(e.NotStarted, part.NotStarted...)
}

// jointLines is the part of a joint run's report that tells of its releases.
func (e *RunError) jointLines() (lines []string) {
	for _, part := range lo.Slice(e.parts, 0, mostShown) {
		lines = append(lines, part.name+": "+strings.ReplaceAll(part.Error(), "\n", "\n  "))
	}
	if more := len(e.parts) - mostShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if len(e.Skipped) > 0 {
		lines = append(lines, "releases not started: "+listed(lo.Map(e.Skipped, func(t operation.Target, _ int) string { return t.Short() })))
	}
	return lines
}
