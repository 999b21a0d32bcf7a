package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/internal/history"
	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Rollback deploys an earlier revision's manifests as a new revision. Revision 0
// means the last good one before the newest.
func (d *Deployer) Rollback(ctx context.Context, rel Release, revision int, opts Options) (*Result, error) {
	opts.RollbackOnFailure = false
	return within(ctx, d, "rollback", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.rollbackPlanner(revision, nil))
	})
}

// rollbackPlanner plans a rollback that does not delete the objects in spare.
func (s *session) rollbackPlanner(revision int, spare map[resource.ID]bool) planner {
	return func(ctx context.Context) (*survey, error) {
		v, err := s.look(ctx, nil)
		if err != nil {
			return v, err
		}
		key, err := s.rollbackTarget(ctx, v, revision)
		if err != nil {
			return v, err
		}
		target, err := s.get(ctx, key)
		if err != nil {
			return v, err
		}
		// Whatever could not be read would be pruned.
		if _, err := target.Resources(); err != nil {
			return v, fmt.Errorf("revision %d cannot be read in full: %w", key.Revision, err)
		}
		wanted, err := s.stored(ctx, target)
		if err != nil {
			return v, err
		}
		in, err := s.input(ctx, v, wanted)
		if err != nil {
			return v, err
		}
		for i := range in.Previous {
			if spare[in.Previous[i].ID] {
				in.Previous[i].Policy.Keep.Always = true
			}
		}
		if v.plan, err = builder.Rollback(in, target); err != nil {
			return v, pendingIsLocked(err)
		}
		for i, change := range v.plan.Changes {
			if change.Effect == plan.Kept && spare[change.Resource] {
				v.plan.Changes[i].Reason = "it was there before the deploy that failed"
			}
		}
		if revision == 0 && !v.plan.NewRevision && target.Status == release.Deployed {
			v.plan.Warnings = append(v.plan.Warnings, fmt.Sprintf(
				"revision %d is a rollback whose run did not end; it is finished instead of being rolled back", key.Revision))
		}
		return v, s.checkVersions(ctx, v)
	}
}

func (s *session) rollbackTarget(ctx context.Context, v *survey, revision int) (release.Key, error) {
	all := v.history
	newest, exists := lo.Last(all)
	switch {
	case !exists:
		return release.Key{}, s.notFound()
	case revision != 0:
		if found, ok := lo.Find(all, func(r release.Summary) bool { return r.Revision == revision }); ok {
			return found.Key, nil
		}
		revisions := lo.Map(all, func(r release.Summary, _ int) int { return r.Revision })
		return release.Key{}, resource.Problems{{Message: fmt.Sprintf("release %s has no revision %d; it has %v", s.rel.Name, revision, revisions)}}
	case newest.Status == release.PendingRollback || newest.Status == release.Uninstalled:
		// The first is a rollback that was killed, and holds its target's manifests.
		return newest.Key, nil
	}
	if good, _ := history.LastGood(all); good.Status == release.Uninstalling {
		return good.Key, nil
	}
	if unfinished, err := s.unfinishedRollback(ctx, v, newest); unfinished || err != nil {
		return newest.Key, err
	}
	if good, ok := history.LastGood(all[:len(all)-1]); ok {
		return good.Key, nil
	}
	return release.Key{}, resource.Problems{{Message: fmt.Sprintf("release %s has no good revision before revision %d to roll back to", s.rel.Name, newest.Revision)}}
}

// unfinishedRollback reports whether the newest revision is a rollback that was
// interrupted, or killed in its last moments. The revision before it is then the
// very one that the user is trying to leave.
func (s *session) unfinishedRollback(ctx context.Context, v *survey, newest release.Summary) (bool, error) {
	// A run notes its revision on the lock as its last act.
	noted := bridge.LockRevisions(v.lease)
	unnoted := bridge.LockHolder(v.lease) != "" && len(noted) > 0 && slices.Max(noted) < newest.Revision
	twoDeployed := lo.CountBy(v.history, func(r release.Summary) bool { return r.Status == release.Deployed }) > 1
	killed := newest.Status == release.Deployed && (unnoted || twoDeployed)
	if !killed && newest.Status != release.Failed {
		return false, nil
	}
	if err := s.readRecords(ctx, v); err != nil {
		return false, err
	}
	state := v.records[0].State
	return state != nil && strings.HasPrefix(state.Run, string(resource.Rollback)+"-") && (killed || state.Interrupted), nil
}

// undo follows a failed deploy, under the same lock. What the deploy adopted was
// there before it, and so outlasts it. An earlier attempt that failed or was
// killed may have done the adopting, so all that the deploy found in place counts.
func (s *session) undo(ctx context.Context, failed *plan.Plan) (*Result, error) {
	adopted := lo.FilterSliceToMap(failed.Changes, func(c plan.Change) (resource.ID, bool, bool) {
		return c.Resource, true, c.Effect == plan.Adopted || (s.opts.Adopt && (c.Effect == plan.Updated || c.Effect == plan.Unchanged))
	})
	good, exists := history.LastGood(s.revisions)
	if !exists && s.opts.Adopt {
		return nil, errors.New("there is no good revision, and a release that adopts objects is not uninstalled automatically")
	}
	s.opts.RerunHooks, s.opts.Adopt = false, false
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	v, err := lo.Ternary(exists, s.rollbackPlanner(good.Revision, adopted), s.uninstallPlanner)(ctx)
	if err != nil {
		return nil, err
	}
	return s.execute(ctx, v, RoleRollback)
}

func (s *session) notFound() error {
	return fmt.Errorf("%w: there is no release %s in namespace %s", release.ErrNotFound, s.rel.Name, s.rel.Namespace)
}
