package deploy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/release"
)

// perform plans, takes the lock if there is anything to write, and runs the plan.
// Planning comes first so that bad input and a no-op write nothing, not even the
// lock; it is done again if another run came in between.
func (s *session) perform(ctx context.Context, build planner) (*Result, error) {
	v, spent, err := s.prepare(ctx, build)
	contested := bridge.LockHolder(v.lease) != ""
	// A killed uninstall may leave nothing but its lock.
	unsettled := errors.Is(err, errHistoryMoved) || (v.lease != nil && errors.Is(err, release.ErrNotFound))
	if err != nil && !unsettled {
		return nil, err
	}
	if unsettled || contested || v.plan.HasChanges() {
		waited, err := s.takeLock(ctx, v)
		if err != nil {
			return nil, err
		}
		var cancel context.CancelFunc
		ctx, cancel = s.whileLocked(ctx)
		defer cancel()
		moved, err := s.historyMoved(ctx, v)
		if err == nil && (unsettled || waited || moved) {
			v, spent, err = s.prepare(ctx, build)
		}
		if err != nil {
			return nil, err
		}
	}

	bounded, cancel := s.bounded(ctx, spent)
	defer cancel()
	result, err := s.execute(bounded, v, RoleRun)
	if failure, ok := errors.AsType[*RunError](err); ok && s.opts.RollbackOnFailure && ctx.Err() == nil && result.Release.Status == release.Failed && s.lock != nil {
		var undoErr error
		result.Rollback, undoErr = s.undo(ctx, v.plan)
		failure.undone(result.Rollback, undoErr)
	}
	return result, err
}

func (s *session) prepare(ctx context.Context, build planner) (*survey, time.Duration, error) {
	began := time.Now()
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	v, err := build(ctx)
	if err == nil && s.opts.Validate {
		err = s.preview(ctx, v, false)
	}
	return v, time.Since(began), err
}

func (s *session) historyMoved(ctx context.Context, v *survey) (bool, error) {
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	now, err := s.list(ctx)
	return !slices.Equal(now, v.history), err
}
