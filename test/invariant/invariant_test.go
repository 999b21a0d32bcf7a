package invariant_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// stage plays a deploy tool by hand. Each test acts well, and then badly.
type stage struct {
	*invariant.Checker
	t  *testing.T
	c  *testbed.Cluster
	ns string
}

type ids = []resource.ID

var (
	db, api  = resource.ID{Kind: "Deployment", Name: "db"}, resource.ID{Kind: "Deployment", Name: "api"}
	settings = resource.ID{Kind: "ConfigMap", Name: "settings"}
)

func newStage(t *testing.T) *stage {
	t.Parallel()
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	return &stage{Checker: invariant.Watch(t, c, ns, "app"), t: t, c: c, ns: ns}
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) expect(want ...invariant.Invariant) {
	s.t.Helper()
	got := s.Breaches()
	if !slices.EqualFunc(got, want, func(b invariant.Breach, i invariant.Invariant) bool { return b.Invariant == i }) {
		s.t.Fatalf("got %q, want %q", got, want)
	}
}

func (s *stage) path(kind, name string) (apiVersion, path string) {
	apiVersion, root := map[string]string{"Deployment": "apps/v1", "Job": "batch/v1", "Lease": "coordination.k8s.io/v1"}[kind], "/apis/"
	if apiVersion == "" {
		apiVersion, root = "v1", "/api/"
	}
	return apiVersion, fmt.Sprintf("%s%s/namespaces/%s/%ss/%s", root, apiVersion, s.ns, strings.ToLower(kind), name)
}

func (s *stage) applyAs(client kubernetes.Interface, kind, name, metadata, body string) {
	s.t.Helper()
	apiVersion, path := s.path(kind, name)
	manifest := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, %s}\n%s", apiVersion, kind, name, metadata, body)
	s.must(client.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(path).
		Param("fieldManager", "helm").Param("force", "true").Body([]byte(manifest)).Do(s.t.Context()).Error())
}

func (s *stage) apply(kind, name, metadata, body string) {
	s.t.Helper()
	s.applyAs(s.c.Client, kind, name, metadata, body)
}

func (s *stage) remove(kind, name string) {
	s.t.Helper()
	_, path := s.path(kind, name)
	s.must(s.c.Client.CoreV1().RESTClient().Delete().AbsPath(path).Param("propagationPolicy", "Background").Do(s.t.Context()).Error())
}

func (s *stage) lockAs(client kubernetes.Interface, holder string) {
	s.applyAs(client, "Lease", "planrun.app", "", fmt.Sprintf("spec: {holderIdentity: %q}", holder))
}

func (s *stage) lock(holder string) { s.lockAs(s.c.Client, holder) }

func (s *stage) record(revision int, status string, hooks ...release.HookRun) {
	s.t.Helper()
	record := release.New(release.Key{Namespace: s.ns, Name: "app", Revision: revision})
	record.Status, record.State = release.Status(status), &release.State{HookRuns: hooks}
	data, err := release.Encode(record)
	s.must(err)
	s.apply("Secret", fmt.Sprint("sh.helm.release.v1.app.v", revision),
		fmt.Sprintf(`labels: {owner: helm, name: app, version: "%d", status: %s}`, revision, status), fmt.Sprintf("stringData: {release: %q}", data))
}

// deploy writes a Deployment, and waits for its rollout unless the outcome is "hang".
func (s *stage) deploy(name, image, outcome string) {
	s.t.Helper()
	s.apply("Deployment", name, "", fmt.Sprintf(`spec: {selector: {matchLabels: {app: %s}}, template: {
  metadata: {labels: {app: %[1]s}, annotations: {testbed/outcome: %q}}, spec: {containers: [{name: main, image: %s}]}}}`, name, outcome, image))
	if outcome != "hang" {
		s.c.Kubectl(s.t, "-n", s.ns, "rollout", "status", "deployment/"+name)
	}
}

// hook runs a Job to its end, and deletes it.
func (s *stage) hook(mark, outcome, spec string) types.UID {
	s.t.Helper()
	s.apply("Job", "migrate", "annotations: {planrun.dev/hook-run: "+mark+"}", fmt.Sprintf(`spec: {backoffLimit: 0, template: {
  metadata: {annotations: {testbed/outcome: %q}}, spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}, %s}`, outcome, spec))
	var uid types.UID
	testbed.Eventually(s.t, func() error {
		job, err := s.c.Client.BatchV1().Jobs(s.ns).Get(s.t.Context(), "migrate", metav1.GetOptions{})
		if uid = job.UID; err == nil && len(job.Status.Conditions) == 0 {
			return fmt.Errorf("still running: %v", job.Status)
		}
		return err
	})
	s.remove("Job", "migrate")
	return uid
}

func TestOneWriter(t *testing.T) {
	s := newStage(t)
	p := proxy.Start(t, s.c, proxy.Options{})
	s.Through(p)
	run := func(id string) kubernetes.Interface {
		config := p.Config()
		config.UserAgent = "planrun run/" + id
		return kubernetes.NewForConfigOrDie(config)
	}
	a, b, otherRelease := run("aaa"), run("bbb"), run("ccc")
	write := func(as kubernetes.Interface) { s.applyAs(as, "ConfigMap", "settings", "", "") }
	s.lockAs(a, "host/aaa")
	write(a)
	write(otherRelease)
	write(a)
	s.lockAs(b, "host/bbb")
	write(b)
	s.expect()
	write(a)
	s.expect(invariant.OneWriter)

	s.lock("")
	s.expect()
	write(b) // with no lock at all, after a write of a's
	s.expect(invariant.OneWriter)
}

func TestOneDeployed(t *testing.T) {
	s := newStage(t)
	s.record(1, "deployed")
	s.lock("a")
	s.record(2, "deployed")
	s.record(1, "superseded")
	s.lock("")
	s.expect()
	s.lock("b")
	s.record(3, "deployed")
	s.expect()
	s.lock("")
	s.expect(invariant.OneDeployed)
}

func TestOnlyAKilledRunMayLeaveTwoDeployed(t *testing.T) {
	s := newStage(t)
	s.record(1, "deployed")
	run := s.Begin(invariant.Intent{})
	s.lock("a")
	s.record(2, "deployed")
	run.End(invariant.Killed)
	s.lock("")
	s.Begin(invariant.Intent{}).End(invariant.Failed)
	s.expect()
	s.Begin(invariant.Intent{}).End(invariant.Succeeded)
	s.expect(invariant.OneDeployed)
}

func TestFinalIsFinal(t *testing.T) {
	s := newStage(t)
	s.record(1, "deployed")
	s.record(1, "pending-install") // the test's own doing: no run is going
	s.lock("a")
	s.record(1, "failed")
	s.remove("Secret", "sh.helm.release.v1.app.v1")
	s.record(1, "pending-install")
	s.record(1, "deployed")
	s.expect()
	s.record(1, "pending-upgrade")
	s.expect(invariant.FinalIsFinal)
}

func TestInOrder(t *testing.T) {
	s := newStage(t)
	intent := invariant.Intent{After: map[resource.ID]ids{api: {db}}, AfterPresent: map[resource.ID]ids{settings: {db}}}
	play := func(act func(), want ...invariant.Invariant) {
		t.Helper()
		run := s.Begin(intent)
		act()
		run.End(invariant.Failed)
		s.expect(want...)
	}
	play(func() { s.apply("ConfigMap", "settings", "", "") }, invariant.InOrder)
	play(func() { s.deploy("db", "v1", ""); s.deploy("api", "v1", "") })
	play(func() { s.deploy("api", "v2", "") })
	play(func() {
		s.c.Kubectl(t, "-n", s.ns, "scale", "deployment/api", "--replicas=2")
		s.deploy("db", "v2", "")
	})
	play(func() { s.deploy("api", "v3", ""); s.deploy("db", "v3", "") }, invariant.InOrder)
	// The old pod is still ready, and must not count.
	play(func() { s.deploy("db", "v4", "hang"); s.deploy("api", "v4", "") }, invariant.InOrder)
}

func TestHookOnce(t *testing.T) {
	s := newStage(t)
	s.record(1, "pending-install")
	s.hook("a/pre-install", "", "")
	s.hook("a/post-install", "fail", "")
	s.record(2, "pending-install") // takes up run a, which was killed
	s.hook("a/post-install", "", "")
	s.expect()
	s.hook("a/pre-install", "", "")
	s.expect(invariant.HookOnce)

	s.record(3, "pending-upgrade")
	s.hook("b/pre-upgrade", "fail", "")
	s.expect()
	s.hook("c/pre-upgrade", "", "")
	s.expect(invariant.HookOnce)
}

func TestAHookThatVanishedUnseenMayRepeat(t *testing.T) {
	s := newStage(t)
	const ttl = "ttlSecondsAfterFinished: 600"
	s.record(1, "pending-install")
	s.hook("a/pre-install", "", ttl)
	uid := s.hook("a/pre-install", "", ttl)
	s.expect()
	s.record(1, "pending-install", release.HookRun{UID: uid, Phase: release.HookSucceeded})
	s.hook("a/pre-install", "", ttl)
	s.expect(invariant.HookOnce)
}

func TestSafeDelete(t *testing.T) {
	s := newStage(t)
	id := func(name string) resource.ID { return resource.ID{Kind: "ConfigMap", Namespace: s.ns, Name: name} }
	for _, name := range []string{"kept", "foreign", "wanted", "recreated", "pruned", "drifts", "excused"} {
		s.apply("ConfigMap", name, "", "")
	}
	s.apply("ConfigMap", "marked", "annotations: {helm.sh/resource-policy: keep, meta.helm.sh/release-name: app, meta.helm.sh/release-namespace: "+s.ns+"}", "")
	s.Keep(id("kept"), id("drifts"))
	s.Foreign(id("foreign"))
	s.remove("ConfigMap", "drifts")
	run := s.Begin(invariant.Intent{Wanted: ids{id("wanted"), id("recreated"), id("excused")}, Deletable: ids{id("recreated")}})
	s.Excuse(id("excused"))
	for _, name := range []string{"recreated", "pruned", "excused"} {
		s.remove("ConfigMap", name)
	}
	s.expect()
	for _, name := range []string{"kept", "foreign", "wanted", "marked"} {
		s.remove("ConfigMap", name)
		s.expect(invariant.SafeDelete)
	}

	// A Namespace is cluster-scoped, older than the claim, and only marked by a delete.
	other := s.c.Namespace(t)
	s.Foreign(resource.ID{Kind: "Namespace", Name: other})
	s.must(s.c.Client.CoreV1().Namespaces().Delete(t.Context(), other, metav1.DeleteOptions{}))
	s.expect(invariant.SafeDelete)
	run.End(invariant.Failed)
}

func TestARollbackAfterFailureMayDeleteWhatWasWanted(t *testing.T) {
	s := newStage(t)
	run := s.Begin(invariant.Intent{Wanted: ids{settings}})
	s.record(2, "pending-upgrade")
	s.apply("ConfigMap", "settings", "", "")
	s.record(2, "failed")
	s.record(3, "pending-rollback")
	s.remove("ConfigMap", "settings")
	run.End(invariant.Failed)
	s.expect()
}

func TestHonestSuccess(t *testing.T) {
	s := newStage(t)
	run := s.Begin(invariant.Intent{Wanted: ids{db, api}, NonBlocking: ids{api}})
	s.deploy("db", "v1", "")
	s.deploy("api", "v1", "hang")
	run.End(invariant.Succeeded)
	s.expect()

	run = s.Begin(invariant.Intent{Wanted: ids{db}})
	s.deploy("db", "v2", "hang")
	run.End(invariant.Succeeded)
	s.expect(invariant.HonestSuccess)

	run = s.Begin(invariant.Intent{Wanted: ids{settings}})
	s.record(1, "deployed")
	s.apply("ConfigMap", "settings", "", "")
	run.End(invariant.Succeeded)
	s.expect(invariant.HonestSuccess)
}

// witness notes failures instead of passing them on.
type witness struct {
	testing.TB
	errors []string
}

func (w *witness) Errorf(format string, args ...any) {
	w.errors = append(w.errors, fmt.Sprintf(format, args...))
}

func TestABreachFailsTheTestEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	c, w := testbed.Private(t, testbed.Bare), &witness{}
	t.Run("breaks a promise", func(t *testing.T) {
		w.TB = t
		ns := c.Namespace(t)
		maps := c.Client.CoreV1().ConfigMaps(ns)
		if _, err := maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		invariant.Watch(w, c, ns, "app").Begin(invariant.Intent{Wanted: ids{settings}})
		if err := c.RestartAPIServer(); err != nil {
			t.Fatal(err)
		}
		if err := maps.Delete(t.Context(), "settings", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	})
	if len(w.errors) != 1 || !strings.Contains(w.errors[0], "settings is still wanted") {
		t.Errorf("the test was told: %q", w.errors)
	}
}
