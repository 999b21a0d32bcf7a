package deploy

import (
	"context"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/reconcile"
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
		record, err := s.cluster.Get(ctx, summaries.Newest().Key)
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
			return live[r.ID] == nil && mayBeAbsent(r)
		})
		verdicts, err := s.cluster.Judge(ctx, resources, live)
		return &Status{Release: revisionOf(record), Resources: lo.Map(verdicts, func(j kube.Judgement, i int) ResourceStatus {
			return ResourceStatus{ID: resources[i].ID, Verdict: j.Verdict, Evidence: j.Evidence}
		})}, err
	})
}

// mayBeAbsent reports whether a healthy release may lack the object: a hook, work
// that is removed once it has ended, or an object that not every deploy creates.
func mayBeAbsent(r resource.Resource) bool {
	return !ordinary(r) || reconcile.Expires(&r) || r.Policy.Cleanup.Succeeded || r.Policy.UpdateOnly ||
		len(r.Policy.On) > 0 && !lo.Every(r.Policy.On, []resource.Action{resource.Install, resource.Upgrade})
}
