// Package economy_test counts what a deploy asks of the API server: one write for
// each changed object, and beyond that a number that does not grow with the objects.
package economy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// meter deploys one release through a counting proxy.
type meter struct {
	*testing.T
	cluster  *testbed.Cluster
	proxy    *proxy.Proxy
	deployer *deploy.Deployer
	release  deploy.Release
}

func newMeter(t *testing.T, config deploy.Config) *meter {
	t.Helper()
	c := testbed.Shared(t)
	p := proxy.Start(t, c, proxy.Options{})
	deployer, err := deploy.New(p.Config(), config)
	if err != nil {
		t.Fatal(err)
	}
	return &meter{t, c, p, deployer, deploy.Release{Name: "app", Namespace: c.Namespace(t)}}
}

// apply returns the writes to the release's objects, and all other requests. Those
// that recur with time and not with size are left out: the lock's renewals, and
// each watch after the first of its kind.
func (m *meter) apply(manifests string) (writes, others proxy.Log) {
	m.Helper()
	set, err := resource.Read("app.yaml", strings.NewReader(manifests))
	if err != nil {
		m.Fatal(err)
	}
	m.proxy.ResetRequests()
	// With a callback, as in the CLI, logs are streamed too.
	if _, err := m.deployer.Apply(m.Context(), m.release, set.Resources, deploy.Options{OnEvent: func(deploy.Event) {}}); err != nil {
		m.Fatal(err)
	}
	recurring := map[string]bool{}
	for _, r := range m.proxy.Requests() {
		key := r.Verb + " " + r.Resource + " " + r.Query.Get("labelSelector")
		switch {
		case r.Verb == "patch":
			writes = append(writes, r)
		case !recurring[key]:
			others = append(others, r)
			recurring[key] = r.Verb == "watch" || key == "update leases "
		}
	}
	return writes, others
}

func (m *meter) expect(step, manifests string, wantWrites, mostOthers int) proxy.Log {
	m.Helper()
	writes, others := m.apply(manifests)
	if len(writes) != wantWrites || len(others) > mostOthers {
		m.Errorf("%s: want %d writes and at most %d other requests, got %d and %d:\n%s", step, wantWrites, mostOthers, len(writes), len(others), others)
	}
	return others
}

// configs are count ConfigMaps, of which the first changed have a new value.
func configs(count, changed int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {changed: '%t'}}\n", i, i < changed)
	}
	return text.String()
}

func apps(count, version int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app%[1]d}}
---
{apiVersion: v1, kind: Secret, metadata: {name: app%[1]d}, stringData: {key: value}}
---
{apiVersion: v1, kind: Service, metadata: {name: app%[1]d}, spec: {selector: {app: app%[1]d}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app%[1]d}
spec:
  selector: {matchLabels: {app: app%[1]d}}
  template:
    metadata: {labels: {app: app%[1]d, version: v%[2]d}}
    spec: {serviceAccountName: app%[1]d, containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}, image: busybox, envFrom: [{secretRef: {name: app%[1]d}}]}]}
`, i, version)
	}
	return text.String()
}

func TestAThousandConfigMaps(t *testing.T) {
	t.Parallel()
	m := newMeter(t, deploy.Config{})
	m.expect("install", configs(1000, 0), 1000, 12)
	if others := m.expect("no-op", configs(1000, 0), 0, 6); len(others.Where(proxy.Match{Verb: proxy.Write})) > 0 {
		t.Errorf("a no-op wrote:\n%s", others)
	}
	m.expect("upgrade", configs(1000, 7), 7, 14)

	others := m.expect("prune", configs(960, 7), 0, 40+14)
	if deletes := others.Where(proxy.Match{Verb: "delete", Resource: "configmaps"}); len(deletes) != 40 {
		t.Errorf("want 40 deletes, got %d", len(deletes))
	}
}

func TestWorkloadsShareTheirWatches(t *testing.T) {
	t.Parallel()
	m := newMeter(t, deploy.Config{})
	// One more request for each of the 40 workloads would break any of these bounds.
	m.expect("install", apps(40, 1), 160, 38)
	m.expect("no-op", apps(40, 1), 0, 22)
	m.expect("upgrade", apps(40, 2), 40, 38)
}

func TestASmallReleaseDoesNotListItsNeighbours(t *testing.T) {
	t.Parallel()
	m := newMeter(t, deploy.Config{})
	const neighbours, size = 600, 1000
	var group errgroup.Group
	group.SetLimit(16)
	for i := range neighbours {
		group.Go(func() error {
			_, err := m.cluster.Client.CoreV1().ConfigMaps(m.release.Namespace).Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("a", i), Annotations: map[string]string{"bulk": noise(i, size)}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, step := range []string{"install", "no-op"} {
		if _, others := m.apply(configs(10, 0)); others.Bytes() > neighbours*size/5 {
			t.Errorf("%s read %d bytes:\n%s", step, others.Bytes(), others)
		}
	}
}

func TestOnlyTheKindsInUseAreDiscoveredAndOnlyTheNewestRecordIsRead(t *testing.T) {
	t.Parallel()
	m := newMeter(t, deploy.Config{})
	for changed := range 4 {
		m.apply(configs(10, changed))
	}
	_, others := m.apply(configs(10, 4))
	if found := others.Where(proxy.Match{Verb: proxy.Discover}); len(found) != 1 || found[0].Path != "/api/v1" {
		t.Errorf("want the discovery of one group version:\n%s", found)
	}
	whole := func(r proxy.Request) bool {
		return r.Verb == "get" || strings.Contains(r.Query.Get("labelSelector"), "status=deployed")
	}
	if read := others.Where(proxy.Match{Resource: "secrets", If: whole}); len(read) != 1 {
		t.Errorf("want one record read:\n%s", read)
	}
}

func TestQPSSpacesRequests(t *testing.T) {
	t.Parallel()
	const qps, count = 10, 30
	writes, _ := newMeter(t, deploy.Config{QPS: qps}).apply(configs(count, 0))
	// A lower bound on time, which no slowness of the machine can break: one burst, then the rate.
	if took := writes[count-1].Arrived.Sub(writes[0].Arrived).Seconds(); took < (count-qps)/qps/2 {
		t.Errorf("%d writes at %d a second took %.2fs", count, qps, took)
	}
}

// noise is text that compresses badly.
func noise(seed, size int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	text := make([]byte, size)
	for i := range text {
		text[i] = byte('0' + random.IntN(75))
	}
	return string(text)
}
