package main

import (
	"os"
	"slices"
	"time"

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

// loadRelease reads the manifests of the release that -r names, and refuses
// what is wrong whatever the cluster holds.
func (a *app) loadRelease(paths []string) (deploy.Release, []resource.Resource, error) {
	rel, err := a.target()
	if err != nil {
		return rel, nil, err
	}
	resources, err := a.load(paths, resource.LoadOptions{})
	if err != nil {
		return rel, nil, err
	}
	return rel, resources, a.checkOffline(rel, resources)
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
