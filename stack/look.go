package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// ReleaseStatus is the state of one release of a stack.
type ReleaseStatus struct {
	operation.Target
	// Departed marks a release that the stack has deployed, and that has left the file.
	Departed bool `json:"departed,omitempty"`
	// Status is nil for a release that is not installed.
	Status *deploy.Status `json:"status"`
}

// judges bounds the releases that are judged at once.
const judges = 16

// Status judges each release of the stack as it is now. It reads no chart and no manifest.
func (s *Stack) Status(ctx context.Context, opts Options) ([]ReleaseStatus, error) {
	c, err := s.begin(ctx, opts, looking)
	if err != nil {
		return nil, err
	}
	all, deployers := []ReleaseStatus{}, map[string]*deploy.Deployer{}
	for _, s := range c.sites {
		deployers[s.name.text] = s.deployer
		for _, in := range s.wanted {
			all = append(all, ReleaseStatus{Target: in.target})
		}
		for _, d := range s.departed {
			if d.installed && d.claimant == "" {
				all = append(all, ReleaseStatus{Target: d.on(s.name.text), Departed: true})
			}
		}
	}
	all = slices.DeleteFunc(all, func(r ReleaseStatus) bool { return !c.selects(r.Release) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(judges)
	for i, r := range all {
		group.Go(func() (err error) {
			ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, deploy.DefaultTimeout))
			defer cancel()
			all[i].Status, err = deployers[r.Cluster].Status(ctx, deploy.Release{Name: r.Release, Namespace: r.Namespace})
			if err != nil && !errors.Is(err, release.ErrNotFound) {
				return fmt.Errorf("release %s: %w", r.Short(), err)
			}
			return nil
		})
	}
	return all, group.Wait()
}

// Graph returns the plan of the stack's first install. It asks no cluster, so a
// chart's lookups find nothing, and the plan can be drawn but not run.
func (s *Stack) Graph(ctx context.Context, opts Options) (*plan.Plan, error) {
	opts.PruneReleases = false
	c, err := s.narrow(opts, deploying)
	if err == nil {
		err = c.load(ctx)
	}
	if err != nil {
		return nil, err
	}
	whole := builder.Stack{Needs: c.joint.Needs, Offline: true}
	for _, site := range c.sites {
		parts, err := c.partsOffline(ctx, site)
		if err != nil {
			return nil, err
		}
		whole.Parts = append(whole.Parts, parts...)
	}
	p, err := builder.Join(whole)
	if err == nil {
		p.Warnings = append(p.Warnings, c.joint.Warnings...)
	}
	return p, err
}

func (c *call) partsOffline(ctx context.Context, s *site) ([]builder.Part, error) {
	var inputs []builder.Input
	var peers []builder.Peer
	serves := map[string][]string{}
	for _, in := range lo.Filter(s.wanted, func(in *instance, _ int) bool { return c.selects(in.name.text) }) {
		t := in.target
		inherited := lo.Uniq(lo.FlatMap(in.after, func(need word, _ int) []string { return serves[need.text] }))
		rendered, err := in.input.Render(ctx, resource.Request{Name: t.Release, Namespace: t.Namespace, Revision: 1, Install: true, APIVersions: inherited})
		input := builder.Input{Name: t.Release, Namespace: t.Namespace, Cluster: t.Cluster, Resolved: true, Origin: rendered.Origin, Shape: c.memberOf(in).Shape}
		if err != nil && in.source != nil && in.source.Chart.LooksUp() && len(in.after) > 0 {
			input.AllowEmpty, err = true, nil
			input.Warnings = resource.Problems{{Message: "it is drawn empty, since it cannot be rendered while its lookups find nothing; --live says more"}}
		}
		ruled, ruleErr := resource.ApplyPolicy(rendered.Resources, input.Policy, t.Namespace)
		if err = cmp.Or(err, ruleErr, readiness.Check(ruled.Resources)); err != nil {
			return nil, builder.InRelease(t, err)
		}
		set, err := resource.Resolve(ruled.Resources, t.Namespace, nil)
		if err != nil {
			return nil, builder.InRelease(t, err)
		}
		input.Resources, input.Warnings = set.Resources, slices.Concat(input.Warnings, rendered.Warnings, ruled.Warnings, set.Warnings)
		inputs, peers = append(inputs, input), append(peers, builder.Peer{Target: t, Resources: set.Resources})
		serves[t.Release] = append(inherited, resource.ServedBy(set.Resources)...)
	}
	all, err := builder.NewPeers(peers)
	if err != nil {
		return nil, err
	}
	return lo.MapErr(inputs, func(in builder.Input, i int) (builder.Part, error) {
		in.Peers, in.Resources = all, all.Settle(in.Resources)
		p, err := builder.Deploy(in)
		return builder.Part{Plan: p, Resources: in.Resources}, builder.InRelease(peers[i].Target, err)
	})
}
