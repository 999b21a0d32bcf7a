package deploy

import (
	"context"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness"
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
		record, err := s.get(ctx, lo.LastOrEmpty(summaries).Key)
		if err != nil {
			return nil, err
		}
		resources, err := s.stored(ctx, record)
		if err != nil {
			return nil, err
		}
		s.hide(resources)
		live, err := bridge.ObserveRead(ctx, s.client, bridge.ApiWhole(), bridge.ObserveLabel(s.rel.Name), resources)
		if err != nil {
			return nil, err
		}
		resources = lo.Reject(resources, func(r resource.Resource, _ int) bool {
			return live[r.ID] == nil && (r.Policy.Skip || (len(r.Policy.Hooks) > 0 && len(r.Policy.On) == 0))
		})
		verdicts, err := s.judge(ctx, resources, live)
		return &Status{Release: revisionOf(record), Resources: verdicts}, err
	})
}

func (s *session) judge(ctx context.Context, resources []resource.Resource, live map[resource.ID]bridge.ApiObject) ([]ResourceStatus, error) {
	opts := s.followOptions()
	opts.Hub, opts.Busy = bridge.WatchNewHub(ctx, s.client, ""), func() bool { return false }
	defer opts.Hub.Close()
	follower := bridge.FollowNew(opts)
	children := opts.Hub.Children(lo.Map(resources, func(r resource.Resource, _ int) bridge.WatchFamily { return bridge.FollowFamilyOf(r.ID, r.Object) }))
	lo.ForEach(children, func(c bridge.WatchChildren, _ int) { c.Start() })

	statuses := make([]ResourceStatus, len(resources))
	for i, r := range resources {
		statuses[i].ID = r.ID
		switch object := live[r.ID]; {
		case object == nil:
			statuses[i].Verdict = readiness.Verdict{State: readiness.Absent, Reason: "does not exist"}
		case object.GetDeletionTimestamp() != nil:
			r.Object = object
			statuses[i].Verdict = readiness.Judge(r, s.config.Rules)
			statuses[i].Reason = s.clean(statuses[i].Reason)
		default:
			kind, err := s.client.AnyVersion(ctx, object.GroupVersionKind())
			if err == nil {
				target := bridge.FollowTarget{Op: operation.Operation{Resource: r.ID}, Kind: kind, Policy: r.Policy, Children: children[i]}
				statuses[i].Verdict, err = follower.Glance(ctx, target, object)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return statuses, nil
}
