package deploy

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Drift is how the cluster differs from a release's deployed revision. It holds no secret value.
type Drift struct {
	Release Revision `json:"release"`
	// Objects has those that differ, of the Checked ones.
	Objects  []plan.Drift `json:"objects"`
	Checked  int          `json:"checked"`
	Warnings []string     `json:"warnings,omitempty"`
}

// Drift compares the live objects with the last revision that was deployed, and
// writes nothing. It reports what the same deploy would repair, and the fields that
// anyone but a controller has added, which a deploy leaves.
func (d *Deployer) Drift(ctx context.Context, rel Release) (*Drift, error) {
	return within(ctx, d, "drift", rel, patient(ctx), func(ctx context.Context, s *session) (*Drift, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		survey, err := s.lookBack(ctx)
		if err != nil {
			return nil, err
		}
		record, newest := survey.History.LastGoodAmong(survey.Records), survey.History.Newest()
		if record == nil {
			return nil, fmt.Errorf("%w: release %s has no deployed revision to compare with; revision %d is %s", release.ErrNotFound, rel.Name, newest.Revision, newest.Status)
		}
		if newest.Key != record.Key {
			s.events.Warning(fmt.Sprintf("revision %d is %s, and what it has written counts as drift from revision %d", newest.Revision, newest.Status, record.Revision))
		}
		resources, err := s.stored(ctx, record)
		if err != nil {
			return nil, err
		}
		s.secrets.recallFrom(survey.Records)
		resources = lo.Filter(resources, func(r resource.Resource, _ int) bool { return ordinary(r) && !r.Policy.AwaitOnly })
		objects, err := survey.Drift(ctx, record, resources, s.opts.Parallelism)
		if err != nil {
			return nil, err
		}
		return &Drift{Release: revisionOf(record), Objects: objects, Checked: len(resources), Warnings: s.events.takeWarnings()}, nil
	})
}
