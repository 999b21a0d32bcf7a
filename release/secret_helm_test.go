package release_test

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a namespace in which the real helm reads records that Pack made.
type site struct {
	*testing.T
	cluster   *testbed.Cluster
	namespace string
}

func newSite(t *testing.T) site {
	t.Parallel()
	c := testbed.Shared(t)
	return site{t, c, c.Namespace(t)}
}

func (s site) put(r *release.Record, revision int, status release.Status) {
	s.Helper()
	r.Namespace, r.Revision, r.Status = s.namespace, revision, status
	head, chunks := pack(s.T, r)
	for _, secret := range append(chunks, head) {
		if _, err := s.cluster.Client.CoreV1().Secrets(s.namespace).Create(s.Context(), secret, metav1.CreateOptions{}); err != nil {
			s.Fatal(err)
		}
	}
}

func (s site) get(revision int) *release.Record {
	s.Helper()
	secret := func(name string) *corev1.Secret {
		secret, err := s.cluster.Client.CoreV1().Secrets(s.namespace).Get(s.Context(), name, metav1.GetOptions{})
		if err != nil {
			s.Fatal(err)
		}
		return secret
	}
	head := secret(release.SecretName(release.Key{Name: "shop", Revision: revision}))
	var chunks []*corev1.Secret
	for _, name := range release.ChunkNames(head) {
		chunks = append(chunks, secret(name))
	}
	r, err := release.Unpack(head, chunks)
	if err != nil {
		s.Fatal(err)
	}
	return r
}

func (s site) helm(command string, succeeds bool, want string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	out, err := s.cluster.Command(ctx, "helm", append(strings.Fields(command), "-n", s.namespace)...).CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(out), want) {
		s.Fatalf("helm %s: %v, want %q in\n%.2000s", command, err, want, out)
	}
}

func (s site) expectConfigMaps(want string) {
	s.Helper()
	got := s.cluster.Kubectl(s.T, "-n", s.namespace, "get", "configmaps", "-l", "case", "-o", "jsonpath={range .items[*]}{.metadata.name}={.data.f};{end}")
	if got != want {
		s.Fatalf("the ConfigMaps are %q, want %q", got, want)
	}
}

func TestHelmWorksWithAWholeRecord(t *testing.T) {
	s := newSite(t)
	text := ""
	for _, object := range []string{
		`a`,
		`hook, annotations: {helm.sh/hook: pre-rollback, helm.sh/resource-policy: keep}`,
		`on-failure, annotations: {argocd.argoproj.io/hook: SyncFail}`,
		`skipped, annotations: {argocd.argoproj.io/hook: Skip}`,
	} {
		text += "---\n" + `{apiVersion: v1, kind: ConfigMap, data: {f: "x\n---\ny"}, metadata: {labels: {case: one}, name: ` + object + "}}\n"
	}
	set, err := resource.Read("in.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	r := record(0, 0)
	if err := r.SetResources(set.Resources); err != nil {
		t.Fatal(err)
	}
	s.put(r, 1, release.Superseded)
	s.put(release.New(headKey), 2, release.Deployed) // with no time and no manifest

	for command, want := range map[string]string{
		"list": "planrun-0.0.0", "history shop": "superseded", "status shop": "deployed", "get all shop --revision 1": "# Source: in.yaml",
		"get metadata shop": "server-side apply", "get values shop --all": "VALUES",
	} {
		s.helm(command, true, want)
	}
	s.helm("rollback shop 1", true, "")
	s.expectConfigMaps("a=x\n---\ny;hook=x\n---\ny;")
	made := s.get(3)
	if back, err := made.Resources(); err != nil || len(back) != 4 || made.State != nil || !made.Chart.Placeholder || made.Labels["team"] != "a" {
		t.Errorf("Helm made %+v, %v", made, err)
	}
	s.helm("uninstall shop", true, "uninstalled")
	s.expectConfigMaps("hook=x\n---\ny;")
}

func TestHelmWorksWithoutTheInventory(t *testing.T) {
	s := newSite(t)
	s.put(record(0, 1000<<10), 1, release.Deployed)
	s.helm("rollback shop 1", true, "")
	if got := s.get(2); got.Status != release.Deployed || got.Manifest != record(0, 0).Manifest {
		t.Errorf("Helm made %+v", got)
	}
	s.helm("uninstall shop", true, "uninstalled")
}

func TestHelmRefusesASplitRecord(t *testing.T) {
	s := newSite(t)
	r := record(2000<<10, 0)
	s.put(r, 1, release.Deployed)
	s.helm("list", true, "deployed")
	s.helm("get manifest shop", true, "only planrun can roll it back")

	s.helm("uninstall shop", false, "planrun-split-record")
	if got := s.get(1); got.Status != release.Deployed || got.State == nil {
		t.Errorf("the refused uninstall left the record %s", got.Status)
	}
	s.helm("rollback shop 1", false, "unable to build")
	s.helm("uninstall shop --no-hooks", false, "failed to delete")
	if got := s.get(2); got.Manifest != r.Manifest || len(got.Hooks) != 1 || got.Hooks[0].Manifest != r.Hooks[0].Manifest {
		t.Error("Helm's copy of the revision lost its manifests")
	}
}
