package deploy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/example"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

// alarm exists once a failure plan has run.
var alarm = configMap("alarm", "", "planrun.dev/hook: failure")

func TestExample(t *testing.T) {
	c := testbed.Shared(t)
	example.Check(t, c, c.Namespace(t), Example, "1 deployed true\n1 deployed false\n")
}

func (s *site) failurePlanRan(err error, texts ...string) {
	s.Helper()
	s.only(err, deploy.ErrFailed, texts...)
	s.history(release.Failed)
	if !s.Exists(alarm) {
		s.Error("the failure hook did not run")
	}
	s.unlocked()
}

func (s *site) unlocked() {
	s.Helper()
	s.configure(deploy.Config{})
	_, err := s.apply(deploy.Options{LockTimeout: -1}, configMap("next", ""))
	s.Must(err)
}

// withCustom plans the documents, with an operation that run performs.
func (s *site) withCustom(run executor.RunnerFunc, documents ...string) *plan.Plan {
	s.Helper()
	s.configure(deploy.Config{Runners: map[operation.Kind]executor.Runner{"custom": run}})
	p := s.plan(deploy.Options{}, documents...)
	s.Must(p.Insert(operation.Operation{ID: "mine", Kind: "custom", Params: json.RawMessage(`{"n":1}`)},
		p.Find(resource.Selector{Name: "first"}), p.Find(resource.Selector{Name: "second"})))
	return p
}

func TestABlockedCallbackStallsNothing(t *testing.T) {
	s := newSite(t)
	var calls atomic.Int32
	_, err := s.apply(deploy.Options{OnEvent: func(deploy.Event) {
		calls.Add(1)
		<-t.Context().Done()
	}}, configMap("a", ""), deployment("web", 1, "image: app"))
	s.Must(err)
	s.history(release.Deployed)
	if calls.Load() != 1 {
		t.Errorf("the callback was called %d times, and the first call never returned", calls.Load())
	}
}

func TestAPanicInTheCallback(t *testing.T) {
	s := newSite(t)
	_, err := s.apply(deploy.Options{OnEvent: func(e deploy.Event) {
		if e.Type == deploy.EventStatus {
			panic("boom")
		}
	}}, scene.Gate, alarm)
	s.failurePlanRan(err, "callback panicked: boom")
}

func TestAPanicInARunner(t *testing.T) {
	s := newSite(t)
	p := s.withCustom(func(context.Context, operation.Operation) error { panic("boom") }, configMap("second", ""), alarm)
	_, err := s.Deployer.Execute(s.Context(), p, deploy.Options{})
	s.failurePlanRan(err, "boom", "embedding_test.go", "not started because of it: ConfigMap")
}

func TestAPanicInARule(t *testing.T) {
	s := newSite(t)
	s.configure(deploy.Config{Rules: readiness.Rules{{Kind: "Secret"}: func(*unstructured.Unstructured) readiness.Verdict { panic("boom") }}})
	_, err := s.apply(deploy.Options{}, secret("login", ""), alarm)
	s.failurePlanRan(err, "rule panicked: boom")
}

// brittleStore panics in the call that it is told to.
type brittleStore struct {
	release.Store
	at string
}

func (b *brittleStore) pass(call string) {
	if call == b.at {
		panic("boom in " + call)
	}
}

func (b *brittleStore) List(ctx context.Context, namespace, name string) ([]release.Summary, error) {
	b.pass("list")
	return b.Store.List(ctx, namespace, name)
}

func (b *brittleStore) Get(ctx context.Context, key release.Key) (*release.Record, error) {
	b.pass("get")
	return b.Store.Get(ctx, key)
}

func (b *brittleStore) Create(ctx context.Context, r *release.Record) error {
	b.pass("create")
	return b.Store.Create(ctx, r)
}

func (b *brittleStore) Update(ctx context.Context, r *release.Record) error {
	b.pass("update to " + string(r.Status))
	return b.Store.Update(ctx, r)
}

func TestAPanicInAStore(t *testing.T) {
	s := newSite(t)
	store := &brittleStore{Store: release.NewMemoryStore(), at: "update to deployed"}
	s.configure(deploy.Config{Store: store})
	_, err := s.apply(deploy.Options{}, configMap("a", ""), alarm)
	s.only(err, deploy.ErrFailed, "boom in update")
	s.history(release.Failed)
	if !s.Exists(alarm) {
		t.Error("the failure hook did not run")
	}
	for _, store.at = range []string{"list", "get", "create", "update to pending-install"} {
		_, err = s.apply(deploy.Options{LockTimeout: -1}, configMap("a", "b: c"), configMap("hook", "", "planrun.dev/hook: pre-install", "planrun.dev/cleanup: succeeded"))
		s.Says(fmt.Sprint(err), "boom in "+store.at)
	}
	store.at = "list"
	s.Says(fmt.Sprint(errorOf(s.Deployer.List(s.Context(), s.Release.Namespace))), "boom in list")
}

func TestAStoreAndARuleOfOnesOwn(t *testing.T) {
	s := newSite(t)
	s.configure(deploy.Config{Store: release.NewMemoryStore(), Rules: readiness.Rules{
		{Kind: "ConfigMap"}: func(o *unstructured.Unstructured) readiness.Verdict {
			if o.GetLabels()["approved"] == "" {
				return readiness.Verdict{State: readiness.Progressing, Reason: "not approved"}
			}
			return readiness.Verdict{State: readiness.Ready}
		},
	}})
	run := s.Apply(configMap("a", "v: one"), service("old", "clusterIP: None")).Sees("not approved")
	s.Patch(configMap("a", ""), "metadata: {labels: {approved: me}}")
	run.Succeeds()
	s.Apply(configMap("a", "v: two")).Succeeds()
	if s.Exists(service("old", "")) {
		t.Error("the Service was not pruned")
	}
	s.Must(errorOf(s.Deployer.Rollback(s.Context(), s.Release, 0, deploy.Options{})))
	s.holds("a", "v:one")
	s.history(release.Superseded, release.Superseded, release.Deployed)
	if secrets, err := s.Cluster.Client.CoreV1().Secrets(s.Release.Namespace).List(s.Context(), metav1.ListOptions{}); err != nil || len(secrets.Items) > 0 {
		t.Errorf("%d Secrets were written: %v", len(secrets.Items), err)
	}
}

func TestAnOperationOfOnesOwn(t *testing.T) {
	s := newSite(t)
	first, second := configMap("first", ""), configMap("second", "")
	var seen []string
	run := func(_ context.Context, op operation.Operation) error {
		seen = append(seen, fmt.Sprintf("%s %t %t", op.Params, s.Exists(first), s.Exists(second)))
		if len(seen) == 1 {
			return &operation.Again{}
		}
		return nil
	}
	p := s.reloaded(s.withCustom(run, first, second))
	s.execute(p)
	// In a plan that has nothing else to do it runs too, and makes no revision.
	s.execute(s.withCustom(run, first, second))
	if want := []string{`{"n":1} true false`, `{"n":1} true false`, `{"n":1} true true`}; !reflect.DeepEqual(seen, want) {
		t.Errorf("the runner saw %q, want %q", seen, want)
	}
	s.history(release.Deployed)

	s.configure(deploy.Config{})
	s.only(errorOf(s.Deployer.Execute(s.Context(), p, deploy.Options{})), deploy.ErrInvalid, "no runner")
	s.only(errorOf(deploy.New(s.proxy.Config(), deploy.Config{Runners: map[operation.Kind]executor.Runner{operation.Create: executor.RunnerFunc(run)}})), deploy.ErrInvalid)
}

func TestARunnersErrorIsKeptAndShowsNoSecret(t *testing.T) {
	s := newSite(t)
	cause := errors.New("cannot log in with \x1b[31mhunter2hunter2")
	p := s.withCustom(func(context.Context, operation.Operation) error { return cause }, secret("first", "password: hunter2hunter2"))
	result, err := s.Deployer.Execute(s.Context(), p, deploy.Options{})
	s.only(err, deploy.ErrFailed, "cannot log in")
	if !errors.Is(err, cause) {
		t.Errorf("the runner's error is lost in %#v", err)
	}
	encoded, jsonErr := json.Marshal(result)
	s.Must(jsonErr)
	s.Omits(err.Error()+string(encoded), "hunter2", "\x1b", `\u001b`)
	s.history(release.Failed)
}

func TestInputsAreNotChanged(t *testing.T) {
	s := newSite(t)
	documents := func(value string) []string {
		return []string{
			configMap("a", "v: "+value+", w: "+value, "planrun.dev/ignore-paths: data.w", `planrun.dev/keep: "true"`), secret("login", "password: "+value),
			deployment("web", 0, "image: "+value), configMap("hook", "", "planrun.dev/hook: 'pre-install, pre-upgrade'"), alarm,
		}
	}
	config := s.proxy.Config()
	config.QPS, config.Timeout = 3, scene.Patience
	before := fmt.Sprintf("%#v", config)
	d, err := deploy.New(config, deploy.Config{})
	s.Must(err)

	one, two := s.Load(documents("one")...), s.Load(documents("two")...)
	s.Must(errorOf(d.Apply(s.Context(), s.Release, one, deploy.Options{Validate: true})))
	s.Must(errorOf(d.Wait(s.Context(), one, deploy.WaitOptions{Namespace: s.Release.Namespace})))
	p, err := d.Plan(s.Context(), s.Release, two, deploy.Options{})
	s.Must(err)
	saved := s.saved(p)
	s.Must(errorOf(d.Execute(s.Context(), p, deploy.Options{Validate: true})))

	if !reflect.DeepEqual(one, s.Load(documents("one")...)) || !reflect.DeepEqual(two, s.Load(documents("two")...)) {
		t.Error("the resources were changed")
	}
	if !bytes.Equal(saved, s.saved(p)) {
		t.Error("the plan was changed")
	}
	if fmt.Sprintf("%#v", config) != before {
		t.Error("the rest.Config was changed")
	}
}

func TestAnExportDeploysElsewhereOnceItNamesNoNamespace(t *testing.T) {
	s := newSite(t)
	s.Apply(configMap("a", "v: one"), secret("login", "password: hunter2"), deployment("web", 1, "image: app"), job("migrate", "app", ""),
		service("web", "selector: {app: web}, ports: [{port: 80}]"), service("peers", "clusterIP: None")).Succeeds()
	export := s.kubectl("", "get", "-o", "yaml", "configmap/a", "secret/login", "deployment/web", "job/migrate", "service/web", "service/peers")
	s.Says(export, "uid:", "resourceVersion:", "clusterIPs:", "controller-uid")

	other := deploy.Release{Name: "copy", Namespace: s.Cluster.Namespace(t)}
	// An export names its namespace, and that is not overruled: there the objects have an owner.
	s.readOnly(func() {
		s.only(errorOf(s.Deployer.Apply(s.Context(), other, s.Load(export), deploy.Options{})), deploy.ErrInvalid, "--adopt")
	})
	export = strings.ReplaceAll(export, "    namespace: "+s.Release.Namespace+"\n", "")
	for _, changed := range []bool{true, false} {
		result, err := s.Deployer.Apply(s.Context(), other, s.Load(export), deploy.Options{Timeout: scene.Patience})
		s.Must(err)
		if result.Changed != changed {
			t.Errorf("changed: %t, want %t", result.Changed, changed)
		}
	}
}
