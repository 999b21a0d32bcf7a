package deploy

import (
	"context"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/resource"
)

// Status judges, as they are now, the resources of a release's newest revision
// and those of its hooks that exist.
func (d *Deployer) Status(ctx context.Context, rel Release) (*Status, error) {
	return within(ctx, d, "status", rel, patient(ctx), func(ctx context.Context, s *session) (*Status, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		summaries, err := s.existing(ctx)
		if err != nil {
			return nil, err
		}
		record, err := s.cluster.Get(ctx, lo.LastOrEmpty(summaries).Key)
		if err != nil {
			return nil, err
		}
		resources, err := s.stored(ctx, record)
		if err != nil {
			return nil, err
		}
		s.secrets.hide(resources)
		live, err := s.cluster.Read(ctx, resources)
		if err != nil {
			return nil, err
		}
		resources = lo.Reject(resources, func(r resource.Resource, _ int) bool {
			return live[r.ID] == nil && (r.Policy.Skip || (len(r.Policy.Hooks) > 0 && len(r.Policy.On) == 0))
		})
		verdicts, err := s.cluster.Judge(ctx, resources, live)
		return &Status{Release: revisionOf(record), Resources: lo.Map(verdicts, func(j kube.Judgement, i int) ResourceStatus {
			return ResourceStatus{ID: resources[i].ID, Verdict: j.Verdict, Evidence: j.Evidence}
		})}, err
	})
}
