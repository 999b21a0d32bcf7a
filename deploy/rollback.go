package deploy

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Rollback deploys an earlier revision's manifests as a new revision. Revision 0
// means the last good one before the newest.
func (d *Deployer) Rollback(ctx context.Context, rel Release, revision int, opts Options) (*Result, error) {
	opts.RollbackOnFailure = false
	return within(ctx, d, "rollback", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.rollbackPlanner(revision))
	})
}

func (s *session) rollbackPlanner(revision int) planner {
	return func(ctx context.Context) (*draft, error) {
		d, err := s.lookBack(ctx)
		if err != nil {
			return d, err
		}
		key, err := d.History.RollbackTarget(revision, d.Records[0].State, d.NewestUnnoted())
		if err != nil {
			return d, err
		}
		target, err := d.Record(ctx, key)
		if err != nil {
			return d, err
		}
		resources, err := target.Resources()
		if err != nil {
			// Whatever could not be read would be pruned.
			return d, fmt.Errorf("revision %d cannot be read in full: %w", key.Revision, err)
		}
		var wanted resource.Set
		if wanted.Resources, err = s.resolveStored(ctx, resources); err != nil {
			return d, err
		}
		if revision == 0 && key == d.History.Newest().Key && target.Status == release.Deployed {
			wanted.Warnings = resource.Problems{{Message: fmt.Sprintf(
				"revision %d is a rollback whose run did not end; it is finished instead of being rolled back", key.Revision)}}
		}
		return d, s.draft(ctx, d, wanted, func(in builder.Input) (*plan.Plan, error) { return builder.Rollback(in, target) })
	}
}

// lookBack reads the history, and the records whose objects may exist, of a release that must have some.
func (s *session) lookBack(ctx context.Context) (*draft, error) {
	d, err := s.look(ctx, nil)
	switch {
	case err != nil:
		return d, err
	case len(d.History) == 0:
		return d, s.notFound()
	}
	return d, d.ReadRecords(ctx)
}

// undo follows a failed deploy, under the same lock.
func (s *session) undo(ctx context.Context, failed *plan.Plan) (*Result, error) {
	undo, err := builder.UndoOf(failed, s.cluster.History())
	if err != nil {
		return nil, err
	}
	s.opts.Shape, s.undoing = undo.Shape, true
	d, spent, err := s.prepare(ctx, lo.Ternary(undo.Revision > 0, s.rollbackPlanner(undo.Revision), s.uninstallPlanner))
	if err != nil {
		return nil, err
	}
	return s.execute(ctx, d, spent, RoleRollback)
}

func (s *session) notFound() error {
	return fmt.Errorf("%w: there is no release %s in namespace %s", release.ErrNotFound, s.rel.Name, s.rel.Namespace)
}
