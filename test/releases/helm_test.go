package releases_test

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/testbed"
)

func (s *site) chart(documents ...string) string {
	s.Helper()
	dir := s.TempDir()
	s.must(os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	s.must(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o600))
	s.must(os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte(joined(documents)), 0o600))
	return dir
}

func (s *site) helm(args ...string) string {
	s.Helper()
	return s.cluster.Helm(s, append(args, "-n", s.release.Namespace)...)
}

func (s *site) helmFails(args ...string) testbed.Output {
	s.Helper()
	out := s.cluster.Run(s, "", "helm", append(args, "-n", s.release.Namespace)...)
	if out.Code == 0 {
		s.Fatalf("helm %v succeeded:\n%s", args, out.Stdout)
	}
	return out
}

// unvalidated spares Helm the download of the cluster's schema.
const unvalidated = "--disable-openapi-validation"

func TestTakingTurnsWithHelm(t *testing.T) {
	t.Parallel()
	for _, side := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(side, func(t *testing.T) {
			s := newSite(t)
			shop := func(data, key string, more ...string) []string {
				return append(more, deployment("web", "v1", "replicas: 1"), object("v1", "ConfigMap", "a", "data: "+data),
					object("v1", "Secret", "login", "stringData: {"+key+": shopkeeper}"), configMap("hook", "1", preHook))
			}
			chart := s.chart(shop("{v: '1', dropped: x}", "old", configMap("only-in-chart", "1"))...)
			s.helm("install", "app", chart, side, unvalidated, "--labels", "team=shop")
			s.await("there is a pod", func() bool { return len(s.pods("web")) == 1 })
			pods := s.pods("web")

			second, third := shop("{v: '2'}", "new"), shop("{v: '3'}", "new", configMap("added", "3"))
			s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, second...), "shop-1.0.0", "--adopt")
			s.applyWith(adopt, second...)
			s.want("ConfigMap/a", "data", "map[v:2]")
			s.want("Secret/login", "data", "map[new:c2hvcGtlZXBlcg==]")
			s.wantGone("ConfigMap/only-in-chart")
			s.noOp(second...)
			s.apply(third...)
			s.wantText(s.helm("list", "--selector", "team=shop", "-o", "json"), `"revision":"3"`)

			s.helm("rollback", "app", "2")
			s.want("ConfigMap/a", "data v", "2")
			s.wantGone("ConfigMap/added")
			s.apply(shop("{v: '5'}", "newer")...)
			s.want("ConfigMap/a", "data v", "5")
			s.want("Secret/login", "data", "map[newer:c2hvcGtlZXBlcg==]")

			s.helm("upgrade", "app", chart, unvalidated)
			s.want("ConfigMap/a", "data", "map[dropped:x v:1]")
			s.want("Secret/login", "data", "map[old:c2hvcGtlZXBlcg==]")
			s.refused(deploy.ErrInvalid, deploy.Options{}, third...)
			s.rollback(3)
			s.want("ConfigMap/a", "data", "map[v:3]")
			s.noOp(third...)

			// Back at Helm's revision, the chart is the source again.
			s.rollback(1)
			s.wantPresent("ConfigMap/only-in-chart")
			s.refused(deploy.ErrInvalid, deploy.Options{}, third...)
			s.helm("upgrade", "app", s.chart(shop("{v: '9'}", "old")...), unvalidated)
			s.want("ConfigMap/a", "data", "map[v:9]")
			s.wantHistory("1 superseded, 2 superseded, 3 superseded, 4 superseded, 5 superseded, 6 superseded, 7 superseded, 8 superseded, 9 deployed")
			if now := s.pods("web"); !slices.Equal(now, pods) {
				t.Errorf("the pods were %v, and are %v", pods, now)
			}
			s.uninstall(deploy.Options{})
			s.wantGone("Deployment/web", "ConfigMap/a", "ConfigMap/hook", "Secret/login")
		})
	}
}

func TestHelmReadsAndUninstalls(t *testing.T) {
	s := newSite(t)
	crd, crdName := s.widgets()
	other := s.cluster.NamespaceName(t)
	rest := []string{crd, namespace(other), claim("data"), configMap("precious", "1", `planrun.dev/keep: "true"`), configMap("hook", "1", preHook)}
	s.apply(append(rest, configMap("a", "1"))...)
	s.apply(append(rest, configMap("a", "2"))...)

	s.wantText(s.helm("list", "-o", "json"), `"name":"app"`, `"revision":"2"`, `"status":"deployed"`)
	s.wantText(s.helm("history", "app"), "superseded", "Install complete", "Upgrade complete")
	s.wantText(s.helm("get", "all", "app"), "# Source: app.yaml", `v: "2"`, "helm.sh/hook")
	s.helm("uninstall", "app")
	s.wantGone("ConfigMap/a")
	s.wantPresent(crdName, "Namespace/"+other, "PersistentVolumeClaim/data", "ConfigMap/precious")
	s.wantHistory("")

	s.apply(append(rest, configMap("a", "3"))...)
	s.wantHistory("1 deployed")
}

func TestRevisionThatHelmLeftPending(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"))
	helm := s.cluster.Command(t.Context(), "helm", "upgrade", "app", "-n", s.release.Namespace, unvalidated,
		s.chart(configMap("a", "2"), configMap("new", "2"), job("check", "hang", postHook)))
	s.must(helm.Start())
	finish := s.awaitHeld("check")
	s.must(helm.Process.Signal(syscall.SIGKILL))
	_ = helm.Wait() // it was killed

	s.wantText(s.refused(deploy.ErrLocked, adopt, configMap("a", "3")), "revision 2", "pending-upgrade", "--take-over-pending")
	wait := s.background(t.Context(), deploy.Options{Shape: plan.Shape{Adopt: true, TakeOverPending: true}}, configMap("a", "3"))
	s.awaitTracking()
	s.want("ConfigMap/a", "data v", "2") // Helm's hook is awaited first
	finish()
	_, err := wait()
	s.must(err)
	s.want("ConfigMap/a", "data v", "3")
	s.wantGone("ConfigMap/new")
	s.wantHistory("1 superseded, 2 failed, 3 deployed")
}

func TestSplitRecord(t *testing.T) {
	s := newSite(t)
	noise, large := rand.NewChaCha8([32]byte{}), []string{}
	for _, name := range []string{"a", "b", "c", "d"} {
		data := make([]byte, 500<<10)
		_, _ = noise.Read(data) // it cannot fail
		large = append(large, object("v1", "ConfigMap", name, "binaryData:\n  v: "+base64.StdEncoding.EncodeToString(data)))
	}
	const chunks = "planrun.dev/chunk-of=app"
	s.apply(large...)
	if n := len(s.secrets(chunks)); n < 2 {
		t.Fatalf("the record has %d chunks", n)
	}
	s.noOp(large...)
	s.wantText(s.helm("list"), "deployed")
	s.helmFails("uninstall", "app")
	s.wantPresent("ConfigMap/a", "ConfigMap/d")
	s.wantHistory("1 deployed")

	s.apply(configMap("small", "2"))
	s.wantGone("ConfigMap/a", "ConfigMap/d")
	s.helmFails("rollback", "app", "1")
	s.wantPresent("ConfigMap/small")
	s.applyWith(deploy.Options{Shape: plan.Shape{HistoryLimit: 1, TakeOverPending: true}}, configMap("small", "4"))
	s.wantHistory("4 deployed")
	if n := len(s.secrets(chunks)); n > 0 {
		t.Errorf("%d chunks outlived their revision", n)
	}
}
