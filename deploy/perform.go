package deploy

import (
	"context"
	"errors"
	"time"

	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/release"
)

// perform plans, takes the lock if there is anything to write, and runs the plan.
// Planning comes first so that bad input and a no-op write nothing, not even the
// lock; it is done again if another run came in between.
func (s *session) perform(ctx context.Context, build planner) (*Result, error) {
	ctx, unhook := s.cluster.WhileLocked(ctx)
	defer unhook()
	d, spent, err := s.prepare(ctx, build)
	// A killed uninstall may leave nothing but its lock.
	unsettled := errors.Is(err, kube.ErrHistoryMoved) || errors.Is(err, release.ErrNotFound) && d.HasLock()
	switch {
	case unsettled:
		d.plan = nil
		err = s.lock(ctx, d)
	case err == nil && !d.plan.CreatesNamespace() && (d.Contested() || d.plan.HasChanges()):
		err = s.lock(ctx, d)
	}
	var result *Result
	if err == nil {
		// A plan that creates the Namespace takes the lock as it runs, and so may find the history moved too.
		result, err = s.execute(ctx, d, spent, RoleRun)
	}
	if errors.Is(err, kube.ErrHistoryMoved) && s.cluster.Locked() {
		if d, spent, err = s.prepare(ctx, build); err != nil {
			return nil, err
		}
		result, err = s.execute(ctx, d, spent, RoleRun)
	}
	if failure, ok := errors.AsType[*RunError](err); ok && s.opts.RollbackOnFailure && ctx.Err() == nil && result.Release.Status == release.Failed && s.cluster.Locked() {
		var undoErr error
		result.Rollback, undoErr = s.undo(ctx, d.plan)
		if result.Rollback != nil {
			result.Report.Rollback = &result.Rollback.Report
		}
		failure.undone(result.Rollback, undoErr)
	}
	return result, err
}

// prepare makes the plan of a run, and says how much of the time-out that took.
func (s *session) prepare(ctx context.Context, build planner) (*draft, time.Duration, error) {
	began := time.Now()
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	d, err := build(ctx)
	switch {
	case err != nil:
	case s.opts.Validate && !s.undoing:
		err = s.finish(ctx, d, forValidation)
	default:
		err = s.finish(ctx, d, forRunning)
	}
	return d, time.Since(began), err
}

func (s *session) lock(ctx context.Context, d *draft) error {
	opts := s.lockOptions()
	ctx, cancel := s.bounded(ctx, -opts.Patience)
	defer cancel()
	err := s.cluster.Lock(ctx, d.Survey, d.plan, opts)
	if errors.Is(err, ErrLocked) {
		// The text names the holder, which anyone may have written.
		return cleaned{s.secrets.Clean(err.Error()), err}
	}
	return err
}

func (s *session) lockOptions() kube.LockOptions {
	return kube.LockOptions{Duration: s.opts.LockDuration, Patience: max(s.opts.LockTimeout, 0)}
}
