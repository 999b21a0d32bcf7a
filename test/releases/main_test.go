// Package releases_test checks on a real API server that releases survive a
// kill, lose no data, and take turns with Helm.
package releases_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for the cluster, so more can run than there are cores.
	// The command line is parsed later, and wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testbed.Main(m)
}

// patience is every run's time-out. It only costs time when a test fails.
const patience = 2 * time.Minute

// site is one release. planrun goes through the proxy, and the test itself does not.
type site struct {
	*testing.T
	cluster  *testbed.Cluster
	proxy    *proxy.Proxy
	check    *invariant.Checker
	deployer *deploy.Deployer
	release  deploy.Release
}

// newSite makes the test parallel, and gives it a namespace.
func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	c := testbed.Shared(t)
	return siteAs(t, c, deploy.Release{Name: "app", Namespace: c.Namespace(t)})
}

func siteAs(t *testing.T, user *testbed.Cluster, release deploy.Release) *site {
	t.Helper()
	s := &site{T: t, cluster: testbed.Shared(t), proxy: proxy.Start(t, user, proxy.Options{}), release: release}
	s.check = invariant.Watch(t, s.cluster, release.Namespace, release.Name).Through(s.proxy)
	s.configure(deploy.Config{})
	return s
}

func (s *site) configure(config deploy.Config) {
	s.Helper()
	var err error
	s.deployer, err = deploy.New(s.proxy.Config(), config)
	s.must(err)
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) load(documents ...string) []resource.Resource {
	s.Helper()
	set, err := resource.Read("app.yaml", strings.NewReader(joined(documents)))
	s.must(err)
	return set.Resources
}

func intentOf(resources []resource.Resource) (intent invariant.Intent) {
	for _, r := range resources {
		if len(r.Policy.Hooks) > 0 || r.Policy.UpdateOnly {
			continue
		}
		intent.Wanted = append(intent.Wanted, r.ID)
		if r.Policy.Recreate != "" || r.Policy.Cleanup.Failed {
			intent.Deletable = append(intent.Deletable, r.ID)
		}
	}
	return intent
}

// run has the invariant checker judge one call.
func (s *site) run(intent invariant.Intent, opts deploy.Options, call func(deploy.Options) (*deploy.Result, error)) (*deploy.Result, error) {
	if opts.Timeout == 0 {
		opts.Timeout = patience
	}
	run := s.check.Begin(intent)
	result, err := call(opts)
	run.End(invariant.OutcomeOf(err))
	return result, err
}

func (s *site) tryUntil(ctx context.Context, opts deploy.Options, resources []resource.Resource) (*deploy.Result, error) {
	return s.run(intentOf(resources), opts, func(opts deploy.Options) (*deploy.Result, error) {
		return s.deployer.Apply(ctx, s.release, resources, opts)
	})
}

func (s *site) try(opts deploy.Options, documents ...string) (*deploy.Result, error) {
	s.Helper()
	return s.tryUntil(s.Context(), opts, s.load(documents...))
}

// background starts a deploy, and returns the function that waits for it.
func (s *site) background(ctx context.Context, opts deploy.Options, documents ...string) func() (*deploy.Result, error) {
	s.Helper()
	var result *deploy.Result
	var err error
	resources, done := s.load(documents...), make(chan struct{})
	go func() {
		defer close(done)
		result, err = s.tryUntil(ctx, opts, resources)
	}()
	s.Cleanup(func() { <-done })
	return func() (*deploy.Result, error) {
		<-done
		return result, err
	}
}

func (s *site) applyWith(opts deploy.Options, documents ...string) *deploy.Result {
	s.Helper()
	result, err := s.try(opts, documents...)
	s.must(err)
	return result
}

func (s *site) apply(documents ...string) *deploy.Result {
	s.Helper()
	return s.applyWith(deploy.Options{}, documents...)
}

// fails deploys what must fail while it runs.
func (s *site) fails(opts deploy.Options, documents ...string) (*deploy.Result, string) {
	s.Helper()
	result, err := s.try(opts, documents...)
	s.wantError(err, deploy.ErrFailed)
	return result, err.Error()
}

// refused deploys what must be turned down before any write, and returns the message.
func (s *site) refused(kind error, opts deploy.Options, documents ...string) string {
	s.Helper()
	s.proxy.ResetRequests()
	_, err := s.try(opts, documents...)
	s.wantError(err, kind)
	s.wantNoWrites()
	return err.Error()
}

// noOp deploys what must need no write at all, not even of the lock.
func (s *site) noOp(documents ...string) {
	s.Helper()
	s.proxy.ResetRequests()
	if result := s.apply(documents...); result.Changed {
		s.Errorf("the run reports a change: %+v", result.Plan.Changes)
	}
	s.wantNoWrites()
}

func (s *site) tryRollback(ctx context.Context, revision int, opts deploy.Options) (*deploy.Result, error) {
	return s.run(invariant.Intent{}, opts, func(opts deploy.Options) (*deploy.Result, error) {
		return s.deployer.Rollback(ctx, s.release, revision, opts)
	})
}

func (s *site) rollback(revision int) *deploy.Result {
	s.Helper()
	result, err := s.tryRollback(s.Context(), revision, deploy.Options{})
	s.must(err)
	return result
}

func (s *site) tryUninstall(opts deploy.Options) (*deploy.Result, error) {
	return s.run(invariant.Intent{}, opts, func(opts deploy.Options) (*deploy.Result, error) {
		return s.deployer.Uninstall(s.Context(), s.release, opts)
	})
}

func (s *site) uninstall(opts deploy.Options) *deploy.Result {
	s.Helper()
	result, err := s.tryUninstall(opts)
	s.must(err)
	return result
}

// allowing is consent to delete what the selectors name.
func (s *site) allowing(selectors ...string) (opts deploy.Options) {
	s.Helper()
	for _, text := range selectors {
		selector, err := resource.ParseSelector(text)
		s.must(err)
		opts.AllowDelete = append(opts.AllowDelete, selector)
	}
	return opts
}

func (s *site) wantError(err, kind error, parts ...string) {
	s.Helper()
	if !errors.Is(err, kind) {
		s.Fatalf("want the error %q, got: %v", kind, err)
	}
	s.wantText(err.Error(), parts...)
}

func (s *site) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (s *site) wantNoWrites() {
	s.Helper()
	if writes := s.proxy.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
		s.Errorf("want no write, got:\n%s", writes)
	}
}

// wantKept checks that an object is still there, and that the run says why.
func (s *site) wantKept(result *deploy.Result, object, reason string) {
	s.Helper()
	s.wantPresent(object)
	for _, change := range result.Kept {
		if nameOf(change.Resource) == object {
			s.wantText(change.Reason, reason)
			return
		}
	}
	s.Errorf("%s is not reported as kept: %+v", object, result.Kept)
}

func (s *site) wantEffect(result *deploy.Result, object string, want plan.Effect) {
	s.Helper()
	var got plan.Effect
	for _, change := range result.Plan.Changes {
		if nameOf(change.Resource) == object {
			got = change.Effect
		}
	}
	if got != want {
		s.Errorf("the effect on %s is %q, want %q", object, got, want)
	}
}

// wantStarts checks how often planrun has created a Job.
func (s *site) wantStarts(job string, want int) {
	s.Helper()
	created := func(r proxy.Request) bool { return r.Upstream == 201 }
	if got := len(s.proxy.Journal().Where(proxy.Match{Verb: proxy.Write, Resource: "jobs", Name: job, If: created})); got != want {
		s.Errorf("Job %s was started %d times, want %d", job, got, want)
	}
}

func nameOf(id resource.ID) string { return fmt.Sprintf("%s/%s", id.Kind, id.Name) }
