package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// Apply installs or upgrades a release, and returns when it is ready. If nothing
// has changed or drifted it writes nothing, so it can be called in a loop. After
// a crash, the same call finishes the job.
func (d *Deployer) Apply(ctx context.Context, rel Release, resources []resource.Resource, opts Options) (*Result, error) {
	return d.ApplyInput(ctx, rel, resource.Set{Resources: resources}, opts)
}

// ApplyInput is [Deployer.Apply] for an input that is rendered for the revision
// and the cluster, such as a chart of the package resource/chart.
func (d *Deployer) ApplyInput(ctx context.Context, rel Release, input resource.Input, opts Options) (*Result, error) {
	return within(ctx, d, "apply", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.deployPlanner(input))
	})
}

// deployPlanner reads the history, decides the revision, and only then asks the input for its resources.
func (s *session) deployPlanner(input resource.Input) planner {
	return func(ctx context.Context) (*draft, error) {
		// The kinds of plain manifests are known already, so they are looked up beside the history.
		plain, isPlain := input.(resource.Set)
		if err := checkLoaded(plain.Resources); err != nil {
			return nil, err
		}
		d, err := s.look(ctx, plain.Resources)
		if err != nil {
			return d, err
		}
		var request resource.Request
		if !isPlain {
			if request, err = d.Request(ctx); err != nil {
				return d, err
			}
			request.Anew = s.opts.RerunHooks
			if deployed := d.History.LastGoodAmong(d.Records); deployed != nil && lo.FromPtr(deployed.State).Owed == resource.Install {
				request.Install = true
			}
		}
		rendering, err := input.Render(ctx, request)
		var ruled resource.Set
		if err == nil {
			ruled, err = resource.ApplyPolicy(rendering.Resources, s.opts.Policy, s.rel.Namespace)
			rendering.Resources = ruled.Resources
		}
		if err == nil {
			err = cmp.Or(checkLoaded(rendering.Resources), readiness.Check(rendering.Resources))
		}
		if err != nil {
			return d, err
		}
		wanted, err := s.cluster.Resolve(ctx, rendering.Resources)
		if err != nil {
			return d, err
		}
		wanted.Warnings = slices.Concat(wanted.Warnings, rendering.Warnings, ruled.Warnings)
		for _, remark := range rendering.Remarks {
			wanted.Warnings = append(wanted.Warnings, resource.Problem{Message: remark})
		}
		return d, s.draft(ctx, d, wanted, func(in builder.Input) (*plan.Plan, error) {
			in.Origin = rendering.Origin
			return builder.Deploy(in)
		})
	}
}

func (s *session) look(ctx context.Context, resources []resource.Resource) (*draft, error) {
	survey, err := s.cluster.Look(ctx, resources)
	return &draft{Survey: survey}, err
}

func checkLoaded(resources []resource.Resource) error {
	if lo.SomeBy(resources, func(r resource.Resource) bool { return r.Object == nil }) {
		return resource.Problems{{Message: "a resource has no object; make resources with the resource package's loaders"}}
	}
	return nil
}
