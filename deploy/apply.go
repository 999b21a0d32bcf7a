package deploy

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// Apply installs or upgrades a release, and returns when it is ready. If nothing
// has changed or drifted it writes nothing, so it can be called in a loop. After
// a crash, the same call finishes the job.
func (d *Deployer) Apply(ctx context.Context, rel Release, resources []resource.Resource, opts Options) (*Result, error) {
	return within(ctx, d, "apply", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.deployPlanner(resource.Set{Resources: resources}))
	})
}

// deployPlanner reads the history, decides the revision, and only then asks the input for its resources.
func (s *session) deployPlanner(input resource.Input) planner {
	return func(ctx context.Context) (*draft, error) {
		// The kinds of plain manifests are known already, so they are looked up beside the history.
		plain, _ := input.(resource.Set)
		if err := checkLoaded(plain.Resources); err != nil {
			return nil, err
		}
		d, err := s.look(ctx, plain.Resources)
		if err != nil {
			return d, err
		}
		request := resource.Request{Name: s.rel.Name, Namespace: s.rel.Namespace, Anew: s.opts.RerunHooks}
		request.Revision, request.Install = d.History.Next()
		rendering, err := input.Render(ctx, request)
		var ruled resource.Set
		if err == nil {
			ruled, err = resource.ApplyPolicy(rendering.Resources, s.opts.Policy, s.rel.Namespace)
			rendering.Resources = ruled.Resources
		}
		if err == nil {
			err = readiness.Check(rendering.Resources)
		}
		if err != nil {
			return d, err
		}
		wanted, err := s.cluster.Resolve(ctx, rendering.Resources)
		if err != nil {
			return d, err
		}
		wanted.Warnings = slices.Concat(wanted.Warnings, rendering.Warnings, ruled.Warnings)
		return d, s.draft(ctx, d, wanted, builder.Deploy)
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
