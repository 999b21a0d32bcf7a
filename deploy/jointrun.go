package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
)

// progress is a member's share of a running plan. Where no comment says otherwise,
// only the executor's own goroutine writes it.
type progress struct {
	// part is the member's operations, with the ids that they have in the joint plan.
	part *plan.Plan
	// next is the draft that an operation has made in place of the plan's.
	next *draft
	// litter is set for a release of which only the lock is left.
	litter *draft

	// locked ends with the run or the lock, and going also at the release's first failure.
	locked, going context.Context
	unhook        context.CancelFunc
	stop          context.CancelCauseFunc
	clock         clock
	// left counts the operations that have not ended, and running those that have started.
	left, running int
	failed        atomic.Bool
	// blockedBy names what stopped the release from outside.
	blockedBy string

	// mu guards runner and end, which the first operation that needs them sets.
	mu     sync.Mutex
	runner *kube.Runner
	end    func()
}

// clock measures a release's time-out, and stands still while the release only waits for others.
type clock struct {
	spent  time.Duration
	began  time.Time
	ctx    context.Context
	cancel context.CancelFunc
}

func (c *clock) expired() bool {
	return c.ctx != nil && errors.Is(c.ctx.Err(), context.DeadlineExceeded)
}

func (c *clock) pause() {
	if c.ctx != nil && !c.expired() {
		c.cancel()
		c.ctx, c.spent = nil, c.spent+time.Since(c.began)
	}
}

// perform is [session.perform] for a group. Each release is locked only while it
// runs, so no run holds a lock while it waits for a release that has not started.
func (g *group) perform(ctx context.Context, prepare func(*group) error) (*Result, error) {
	if err := prepare(g); err != nil {
		return nil, err
	}
	// Another run is waited for now, so that nothing has been written if it does not end.
	contested := lo.Filter(g.members, func(m *member, _ int) bool {
		return m.litter != nil || m.draft != nil && m.Task != TaskAwait && m.draft.Contested()
	})
	if len(contested) > 0 {
		if err := outwait(ctx, contested); err != nil {
			return nil, err
		}
		g = newGroup(g.Joint, g.lead, g.role)
		if err := prepare(g); err != nil {
			return nil, err
		}
	}
	result, failure := g.execute(ctx)
	if failure == nil {
		return result, nil
	}
	if g.lead.opts.RollbackOnFailure && ctx.Err() == nil && result != nil {
		g.undo(ctx, result, failure)
	}
	return result, failure
}

// outwait takes each member's lock and gives it up again. All wait at once, since
// the lock of a killed run must be watched for its whole duration.
func outwait(ctx context.Context, members []*member) error {
	errs := make([]error, len(members))
	var waits sync.WaitGroup
	for i, m := range members {
		waits.Go(func() {
			defer m.s.cluster.Unlock(ctx)
			if errs[i] = m.s.lock(ctx, &draft{Survey: lo.CoalesceOrEmpty(m.litter, m.draft).Survey}); errors.Is(errs[i], kube.ErrHistoryMoved) {
				// The Lease is given up with a note of the revisions as they are now.
				_, errs[i] = m.s.look(ctx, nil)
			}
		})
	}
	waits.Wait()
	return blame(members, errs)
}

// execute runs the plan, and then the failure plans of the releases that it left unfinished.
func (g *group) execute(ctx context.Context) (*Result, *RunError) {
	for _, part := range partsOf(g.plan) {
		m := g.byTarget[part.Target()]
		m.part, m.left, m.live = part, len(part.Operations), true
		m.locked, m.unhook = m.s.cluster.WhileLocked(ctx)
		m.going, m.stop = context.WithCancelCause(m.locked)
	}
	defer g.close(ctx)

	first := g.plan
	g.lead.announce(g.plan, g.role)
	steps, err := g.lead.drive(ctx, g.plan, func(ctx context.Context, op operation.Operation) error { return g.dispatch(ctx, first, op) }, executor.Options{
		// An undo goes on to the next release even if one cannot be taken back.
		OnFailure: lo.Ternary(g.role == RoleRollback, executor.RunAll, executor.SkipDependents),
		Scope:     func(op operation.Operation) context.Context { return g.scope(ctx, op) },
		OnStart: func(op operation.Operation) {
			if m := g.byTarget[op.Target]; m != nil {
				m.running++
			}
		},
		OnEnd:  func(op operation.Operation, step plan.Step) { g.ended(ctx, op, step) },
		Revise: g.revise,
	})
	g.unlocking.Wait()
	if steps == nil {
		return nil, &RunError{headline: err.Error(), causes: []error{err}}
	}
	return g.conclude(ctx, steps)
}

func (g *group) close(ctx context.Context) {
	for _, m := range g.planned() {
		g.unlocking.Go(func() {
			m.retire()
			m.s.cluster.Unlock(ctx)
			m.stop(nil)
			m.unhook()
		})
	}
	g.unlocking.Wait()
	for _, site := range g.sites {
		site.cluster.Unwatch()
	}
}

// scope gives an operation its release's context. The wait for the lock is outside the time-out.
func (g *group) scope(ctx context.Context, op operation.Operation) context.Context {
	m := g.byTarget[op.Target]
	switch {
	case m == nil:
		return ctx
	case op.Kind == operation.StartRelease || op.Kind == operation.Barrier:
		return m.going
	case m.clock.ctx == nil:
		m.clock.began = time.Now()
		m.clock.ctx, m.clock.cancel = m.s.bounded(m.going, m.clock.spent)
	}
	return m.clock.ctx
}

// dispatch hands an operation to the runner of its release. first is the plan as the run began with it.
func (g *group) dispatch(ctx context.Context, first *plan.Plan, op operation.Operation) error {
	m := g.byTarget[op.Target]
	switch {
	case m == nil && op.Kind == operation.RecordStack && g.Recorder != nil:
		ctx, cancel := g.lead.bounded(ctx, 0)
		defer cancel()
		return g.Recorder.Run(ctx, op)
	case m == nil:
		return fmt.Errorf("no release of the run has the operation %q", op.ID)
	case op.Kind == operation.StartRelease:
		m.site.watch.Do(func() {
			m.site.cluster.Watch(ctx, lo.Filter(first.Operations, func(op operation.Operation, _ int) bool { return op.Target.Cluster == m.Target.Cluster }))
		})
		return g.start(ctx, m)
	case op.Tidy && m.failed.Load():
		return operation.ErrUnneeded
	}
	err := m.s.dispatch(ctx, m.begun(), op)
	if op.CreatesHome() && errors.Is(err, kube.ErrHistoryMoved) && !g.saved {
		// The lock could be taken only now, and another run had it first.
		m.next, err = m.replan(ctx)
	}
	return err
}

// start takes the release's lock if its plan writes, and plans again if that plan is out of date.
func (g *group) start(ctx context.Context, m *member) error {
	d := m.draft
	if d.plan.Provisional {
		m.s.cluster.Rediscover()
		stands, err := m.stands(ctx)
		switch {
		case err != nil || stands:
		case g.saved:
			err = fmt.Errorf("%w: its part was provisional, and the chart renders differently now that the releases it needs are deployed; plan again to go on", ErrStale)
		default:
			d, err = m.replan(ctx)
		}
		if err != nil {
			return err
		}
	}
	var err error
	if d.plan.HasChanges() && !d.plan.CreatesNamespace() {
		if err = m.s.lock(ctx, d); errors.Is(err, kube.ErrHistoryMoved) {
			d, err = m.replan(ctx)
		}
	}
	if err == nil && d != m.draft {
		m.next = d
	}
	return err
}

func (m *member) replan(ctx context.Context) (*draft, error) {
	d, err := m.read(ctx)
	if m.Task == TaskUninstall && errors.Is(err, release.ErrNotFound) && !m.s.undoing {
		d.plan = m.emptyPlan(d)
		return d, nil
	}
	if err == nil {
		err = m.assemble(d)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := m.s.bounded(ctx, 0)
	defer cancel()
	return d, m.s.finish(ctx, d, forRunning)
}

// revise puts a member's new draft into the plan. None of its operations is running.
func (g *group) revise(op operation.Operation) *plan.Plan {
	m := g.byTarget[op.Target]
	if m == nil || op.Kind != operation.StartRelease && !op.CreatesHome() || m.next == nil {
		return nil
	}
	old := m.draft
	m.retire()
	if m.draft, m.next = m.next, nil; g.saved {
		return nil
	}
	if m.draft.input != nil && g.role == RoleRun {
		m.resources = m.draft.input.Resources
	}
	revised, err := g.join()
	if err != nil {
		m.draft, m.blockedBy = old, "its new plan: "+err.Error()
		m.stop(err)
		return nil
	}
	g.plan = revised
	m.part, _ = lo.Find(revised.Split(), func(part *plan.Plan) bool { return part.Target() == m.Target })
	// Its start has ended, and so has the creation of its Namespace, which the new plan seldom has.
	m.left = lo.CountBy(m.part.Operations, func(other operation.Operation) bool { return other.Kind != operation.StartRelease && other.ID != op.ID })
	g.lead.events.revised(revised, lo.Ternary(op.CreatesHome() && !m.part.CreatesNamespace(), 1, 0))
	return revised
}

// begun returns the runner of the member's part.
func (m *member) begun() *kube.Runner {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.runner == nil {
		m.runner = m.draft.Start(m.locked, m.part, m.s.lockOptions())
		m.end = sync.OnceFunc(m.runner.Begin(m.going, m.part, 0))
	}
	return m.runner
}

func (m *member) retire() {
	if m.runner != nil {
		m.end()
		m.runner.Close()
		m.runner = nil
	}
}

// ended stops a release at its first failure, and unlocks one that is done.
func (g *group) ended(ctx context.Context, op operation.Operation, step plan.Step) {
	m := g.byTarget[op.Target]
	if m == nil {
		return
	}
	if step.Outcome != plan.Succeeded && !m.failed.Swap(true) {
		if blocker, found := lo.Find(g.plan.Operations, func(op operation.Operation) bool { return op.ID == step.BlockedBy }); found {
			m.blockedBy = blocker.String()
			if other := g.byTarget[blocker.Target]; other != nil {
				m.blockedBy = "release " + other.name()
			}
		}
		// At a time-out, each wait ends by itself and says what was not ready.
		if !m.clock.expired() {
			m.stop(fmt.Errorf("stopped because %s did not succeed", op))
		}
	}
	if !step.Started.IsZero() {
		m.running--
	}
	if m.running == 0 {
		m.clock.pause()
	}
	if m.left--; m.left > 0 {
		return
	}
	g.unlocking.Go(func() {
		if m.runner != nil {
			m.end()
		}
		// The failure plan needs the lock of a release that has begun.
		if !m.failed.Load() || m.runner == nil {
			m.s.cluster.Unlock(ctx)
		}
	})
}

// partsOf is [plan.Plan.Split] for a joint plan, which may have no release at all.
func partsOf(p *plan.Plan) []*plan.Plan { return lo.Ternary(len(p.Parts) > 0, p.Split(), nil) }

// stepsOf picks the steps of a part from those of a joint plan.
func stepsOf(part *plan.Plan, all map[string]plan.Step) *plan.Result {
	result := &plan.Result{Steps: lo.Map(part.Operations, func(op operation.Operation, _ int) plan.Step { return all[op.ID] })}
	ran := slices.DeleteFunc(slices.Clone(result.Steps), func(step plan.Step) bool { return step.Started.IsZero() })
	result.Started = lo.EarliestBy(ran, func(step plan.Step) time.Time { return step.Started }).Started
	result.Ended = lo.LatestBy(ran, func(step plan.Step) time.Time { return step.Ended }).Ended
	return result
}

func byOperation(result *plan.Result) map[string]plan.Step {
	return lo.KeyBy(result.Steps, func(step plan.Step) string { return step.Operation })
}
