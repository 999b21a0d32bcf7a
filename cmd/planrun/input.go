package main

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/kustomize"
)

// load reads manifests, and compiles their readiness rules to find the bad ones.
func (a *app) load(paths []string, opts resource.LoadOptions) ([]resource.Resource, error) {
	if len(paths) == 0 {
		return nil, usage("name the manifests: a directory, a file, or - for standard input")
	}
	for _, path := range paths {
		if isSavedPlan(path) {
			return nil, usage("%s is a saved plan, not a manifest: run it with '%s apply --plan %[1]s', or give it alone to '%[2]s plan' or '%[2]s graph'", path, a.name)
		}
	}
	a.stdinRead = slices.Contains(paths, "-")
	opts.Stdin = a.stdin
	opts.Kustomize = func(dir string) ([]byte, error) {
		return kustomize.Build(dir, kustomize.Options{AllowRemote: a.allowRemote})
	}
	set, err := resource.Load(paths, opts)
	if err != nil {
		return nil, err
	}
	for _, warning := range set.Warnings {
		a.warnings = append(a.warnings, warning.String())
	}
	return set.Resources, readiness.Check(set.Resources)
}

// input reads the chart or the manifests that the arguments name.
func (a *app) input(cmd *cobra.Command, args []string) (resource.Input, error) {
	switch isChart, err := a.namesChart(cmd, args); {
	case err != nil:
		return nil, err
	case isChart:
		return a.loadChart(cmd, args[0])
	}
	resources, err := a.load(args, resource.LoadOptions{})
	return resource.Set{Resources: resources}, err
}

// loadRelease reads the input of the release that -r names, and refuses
// what is wrong whatever the cluster holds.
func (a *app) loadRelease(cmd *cobra.Command, args []string) (deploy.Release, resource.Input, error) {
	// Someone who gives the name as Helm takes it needs to hear that first.
	if _, err := a.namesChart(cmd, args); err != nil {
		return deploy.Release{}, nil, err
	}
	rel, err := a.target()
	if err != nil {
		return rel, nil, err
	}
	input, err := a.input(cmd, args)
	if set, plain := input.(resource.Set); plain && err == nil {
		err = a.checkOffline(rel, set.Resources)
	}
	return rel, input, err
}

// renderOffline gives the input's resources without asking a cluster.
func (a *app) renderOffline(cmd *cobra.Command, args []string, request resource.Request) (resource.Rendering, error) {
	input, err := a.input(cmd, args)
	if err != nil {
		return resource.Rendering{}, err
	}
	ctx, cancel := a.withTimeout(cmd)
	defer cancel()
	rendering, err := input.Render(ctx, request)
	for _, warning := range rendering.Warnings {
		a.warnings = append(a.warnings, warning.String())
	}
	return rendering, cmp.Or(err, readiness.Check(rendering.Resources))
}

// checkOffline builds a plan only for input that building can refuse: an empty
// one, or one that declares an order. Most deploys would only be slowed by it.
func (a *app) checkOffline(rel deploy.Release, resources []resource.Resource) error {
	ruled, err := resource.ApplyPolicy(resources, a.options.Policy, rel.Namespace)
	if err == nil && len(a.options.Policy) > 0 {
		err = readiness.Check(ruled.Resources)
	}
	if err != nil {
		return err
	}
	declaresOrder := slices.ContainsFunc(ruled.Resources, func(r resource.Resource) bool {
		return len(r.Policy.After)+len(r.Policy.DeleteAfter)+len(r.Policy.GroupRules) > 0
	})
	if len(resources) > 0 && !declaresOrder {
		_, err := resource.Resolve(resources, rel.Namespace, nil)
		return err
	}
	in := a.offlineInput(rel, resources)
	_, err = builder.Deploy(in)
	if err == nil {
		return nil
	}
	// Install and upgrade run different hooks, and only the cluster knows which this is.
	in.History = []release.Summary{{Key: release.Key{Namespace: rel.Namespace, Name: rel.Name, Revision: 1}, Status: release.Deployed}}
	if _, upgradeErr := builder.Deploy(in); upgradeErr != nil {
		return err
	}
	return nil
}

// offlineInput is that of a first install. Its time is fixed, so that the plan is the same on each run.
func (a *app) offlineInput(rel deploy.Release, resources []resource.Resource) builder.Input {
	return builder.Input{
		Name: rel.Name, Namespace: rel.Namespace, Resources: resources, Now: time.Unix(0, 0).UTC(), Shape: a.options.Shape,
	}
}

func (a *app) readRules() (readiness.Rules, error) {
	if a.rulesFile == "" {
		return nil, nil
	}
	data, err := os.ReadFile(a.rulesFile)
	if err != nil {
		return nil, usage("--readiness-rules: %w", err)
	}
	return readiness.ParseRules(a.rulesFile, data)
}
