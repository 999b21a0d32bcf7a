// Package scene runs a deploy in the background, so that a test can watch its
// events and change the cluster under it.
package scene

import (
	"context"
	"flag"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/testbed"
)

// Patience is the time-out of a run that is not meant to time out.
const Patience = 3 * time.Minute

// Main is [testbed.Main] for tests that mostly wait: more of them run at once
// than there are processors, unless -parallel says otherwise.
func Main(m *testing.M, parallel int) {
	_ = flag.Set("test.parallel", strconv.Itoa(parallel)) // the testing package defines it
	testbed.Main(m)
}

// Scene is one release in a namespace of its own.
type Scene struct {
	*testing.T
	Cluster  *testbed.Cluster
	Release  deploy.Release
	Deployer *deploy.Deployer
	Checker  *invariant.Checker
}

// New makes the test parallel, and attaches the invariant checker.
func New(t *testing.T) *Scene {
	t.Helper()
	t.Parallel()
	c := testbed.Shared(t)
	s := &Scene{T: t, Cluster: c, Release: deploy.Release{Name: "app", Namespace: c.Namespace(t)}}
	s.Checker = invariant.Watch(t, c, s.Release.Namespace, s.Release.Name)
	s.Configure(deploy.Config{})
	return s
}

// Configure replaces the deployer.
func (s *Scene) Configure(config deploy.Config) {
	s.Helper()
	var err error
	s.Deployer, err = deploy.New(s.Cluster.Config(), config)
	s.Must(err)
}

// Must ends the test on an error.
func (s *Scene) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Load reads YAML documents as the file app.yaml.
func (s *Scene) Load(documents ...string) []resource.Resource {
	s.Helper()
	set, err := resource.Read("app.yaml", strings.NewReader(strings.Join(documents, "\n---\n")))
	s.Must(err)
	return set.Resources
}

// Apply starts a deploy.
func (s *Scene) Apply(documents ...string) *Run {
	s.Helper()
	return s.ApplyWith(deploy.Options{}, s.Load(documents...))
}

// ApplyWith is [Scene.Apply] with options.
func (s *Scene) ApplyWith(opts deploy.Options, resources []resource.Resource) *Run {
	if opts.Timeout == 0 {
		opts.Timeout = Patience
	}
	return s.Start(func(ctx context.Context, onEvent func(deploy.Event)) (*deploy.Result, error) {
		opts.OnEvent = onEvent
		return s.Deployer.Apply(ctx, s.Release, resources, opts)
	})
}

// Wait starts a wait for manifests.
func (s *Scene) Wait(opts deploy.WaitOptions, documents ...string) *Run {
	s.Helper()
	resources := s.Load(documents...)
	return s.Start(func(ctx context.Context, onEvent func(deploy.Event)) (*deploy.Result, error) {
		return s.Deployer.Wait(ctx, resources, s.completed(opts, onEvent))
	})
}

// WaitFor starts a wait for objects given as KIND/NAME.
func (s *Scene) WaitFor(opts deploy.WaitOptions, names ...string) *Run {
	s.Helper()
	targets := s.Selectors(names...)
	return s.Start(func(ctx context.Context, onEvent func(deploy.Event)) (*deploy.Result, error) {
		return s.Deployer.WaitFor(ctx, targets, s.completed(opts, onEvent))
	})
}

func (s *Scene) completed(opts deploy.WaitOptions, onEvent func(deploy.Event)) deploy.WaitOptions {
	opts.Namespace, opts.OnEvent = s.Release.Namespace, onEvent
	if opts.Timeout == 0 {
		opts.Timeout = Patience
	}
	return opts
}

// Selectors parses selectors.
func (s *Scene) Selectors(texts ...string) []resource.Selector {
	s.Helper()
	selectors := make([]resource.Selector, len(texts))
	for i, text := range texts {
		var err error
		selectors[i], err = resource.ParseSelector(text)
		s.Must(err)
	}
	return selectors
}
