//go:build controllers

package tracking_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

// controlled runs a real controller against a cluster of its own, and returns a
// function that makes a scene there. hack/testbed/controller builds it on first use.
func controlled(t *testing.T, name string, args ...string) func(*testing.T) *scene.Scene {
	t.Helper()
	install := exec.CommandContext(t.Context(), filepath.Join(testbed.Root(t), "hack/testbed/controller"), name)
	install.Stderr = os.Stderr
	out, err := install.Output()
	if err != nil {
		t.Fatal(err)
	}
	dir, c := strings.TrimSpace(string(out)), testbed.Private(t, testbed.Sim)
	c.Kubectl(t, "create", "-f", filepath.Join(dir, "crds"))
	c.Kubectl(t, "wait", "crd", "--all", "--for=condition=Established", "--timeout=60s")

	var log strings.Builder
	controller := exec.CommandContext(t.Context(), filepath.Join(dir, "controller"), append(args, "--kubeconfig", c.Kubeconfig)...)
	controller.Stdout, controller.Stderr = &log, &log
	if err := controller.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := controller.Wait(); t.Failed() {
			t.Logf("%s ended with %v:\n%s", name, err, &log)
		}
	})
	return func(t *testing.T) *scene.Scene {
		t.Parallel()
		s := &scene.Scene{T: t, Cluster: c, Release: deploy.Release{Name: "app", Namespace: c.Namespace(t)}}
		s.Configure(deploy.Config{})
		return s
	}
}

func get(s *scene.Scene, object, path string) string {
	s.Helper()
	return s.Cluster.Kubectl(s, "-n", s.Release.Namespace, "get", object, "-o", "jsonpath={"+path+"}")
}

func TestControllerFlagger(t *testing.T) {
	// One server stands in for the analysis's check, and for the metrics server that Flagger looks for.
	var reject atomic.Bool
	checks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/strict" && reject.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(checks.Close)
	newScene := controlled(t, "flagger", "--mesh-provider=kubernetes", "--metrics-server="+checks.URL, "--port=0", "--control-loop-interval=1s")
	app := func(check, image, outcome, setting string) []string {
		return []string{
			withImage(workload("Deployment", "web", template("web", outcome, "volumes: [{name: settings, configMap: {name: settings}}]"), ""), image),
			manifest("v1", "ConfigMap", "settings", "data: {colour: "+setting+"}"),
			manifest("flagger.app/v1beta1", "Canary", "web", fmt.Sprintf("spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "+
				"service: {port: 80}, analysis: {interval: 10s, threshold: 1, iterations: 1, webhooks: [{name: check, type: pre-rollout, url: '%s/%s'}]}}", checks.URL, check)),
			configMap("after", "planrun.dev/after: Canary/web"),
		}
	}
	const image = ".spec.template.spec.containers[0].image"

	t.Run("first deploy, no-op and promoted change", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("lenient", "v1", works, "red")...).Sees("Canary/web ready", "Initialized").Succeeds()
		s.Omits(s.Apply(app("lenient", "v1", works, "red")...).Succeeds().Transcript(), "Canary/web progressing", "warning")

		run := s.Apply(app("lenient", "v2", works, "red")...).Sees("Canary/web ready", "Succeeded").Succeeds()
		s.Omits(run.Transcript(), "ready canary Initialized", "warning")
		s.Says(get(s, "deployment/web-primary", image), "v2")
		s.Omits(s.Apply(app("lenient", "v2", works, "red")...).Succeeds().Transcript(), "Canary/web progressing", "warning")
	})
	t.Run("a count in the manifest", func(t *testing.T) {
		s := newScene(t)
		sized := func(image, count string) []string {
			manifests := app("lenient", image, works, "red")
			manifests[0] = withImage(workload("Deployment", "web", template("web", works, ""), "replicas: "+count), image)
			return manifests
		}
		for range 2 {
			s.Apply(sized("v1", "2")...).Succeeds()
			s.Says(get(s, "deployment/web", ".spec.replicas"), "0")
		}
		s.Apply(sized("v2", "3")...).Succeeds()
		s.Says(get(s, "deployment/web-primary", ".spec.replicas"), "3")
	})
	t.Run("promoted setting", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("lenient", "v1", works, "red")...).Succeeds()
		s.Omits(s.Apply(app("lenient", "v1", works, "blue")...).Succeeds().Transcript(), "ready canary Initialized", "warning")
		s.Says(get(s, "configmap/settings-primary", ".data.colour"), "blue")
	})
	t.Run("rejected change, again, taken back and mended", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("strict", "v1", works, "red")...).Succeeds()
		reject.Store(true)
		for range 2 {
			s.Apply(app("strict", "v2", works, "red")...).Fails("web failed", "canary Failed")
		}
		s.Says(get(s, "deployment/web-primary", image), "v1")
		s.Apply(app("strict", "v1", works, "red")...).Sees("Canary/web ready", "taken back").Succeeds()
		reject.Store(false)
		s.Apply(app("strict", "v3", works, "red")...).Succeeds()
		s.Says(get(s, "deployment/web-primary", image), "v3")
	})
	t.Run("change that crashes", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("lenient", "v1", works, "red")...).Succeeds()
		s.Apply(app("lenient", "v2", fails, "red")...).Fails(`its Deployment web: container "main" exited 1`)
	})
}

func TestControllerArgoRollouts(t *testing.T) {
	newScene := controlled(t, "argo-rollouts", "--leader-elect=false", "--metricsport=0", "--healthzPort=0")
	const group = "argoproj.io/v1alpha1"
	app := func(image, outcome, step string) []string {
		check := func(name, outcome string) string {
			return manifest(group, "AnalysisTemplate", name, "spec: {metrics: [{name: check, provider: {job: {spec: {backoffLimit: 0, template: "+
				template("check", outcome, "restartPolicy: Never")+"}}}}]}")
		}
		return []string{check("lenient", works), check("strict", fails), withImage(manifest(group, "Rollout", "web", fmt.Sprintf(
			"spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: %s, strategy: {canary: {steps: [{setWeight: 50}, %s]}}}",
			template("web", outcome, ""), step)), image)}
	}
	const lenient, strict = "{analysis: {templates: [{templateName: lenient}]}}, {pause: {duration: 2s}}", "{analysis: {templates: [{templateName: strict}]}}"
	serves := func(s *scene.Scene, image string) {
		s.Helper()
		stable := get(s, "rollout/web", ".status.stableRS")
		s.Says(get(s, "replicaset/web-"+stable, ".spec.template.spec.containers[0].image"), image)
	}

	t.Run("first deploy, no-op and promoted change", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("v1", works, lenient)...).Sees("Rollout/web ready").Succeeds()
		s.Omits(s.Apply(app("v1", works, lenient)...).Succeeds().Transcript(), "rolling out", "warning")
		s.Apply(app("v2", works, lenient)...).Sees("Rollout/web progressing", "timed pause").Sees("Rollout/web ready").Succeeds()
		serves(s, "v2")
	})
	t.Run("rejected change, again, taken back and mended", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("v1", works, strict)...).Succeeds()
		for range 2 {
			s.Apply(app("v2", works, strict)...).Fails("web failed", "degraded")
		}
		serves(s, "v1")
		s.Apply(app("v1", works, strict)...).Sees("Rollout/web ready").Succeeds()
		s.Apply(app("v2", works, strict)...).Fails("web failed", "degraded")
		s.Apply(app("v3", works, lenient)...).Sees("Rollout/web ready").Succeeds()
		serves(s, "v3")
	})
	t.Run("change that crashes, and pauses", func(t *testing.T) {
		s := newScene(t)
		s.Apply(app("v1", works, lenient)...).Succeeds()
		s.Apply(app("v2", fails, lenient)...).Fails(`container "main" exited 1`)
		s.Apply(app("v3", works, "{pause: {}}")...).Succeeds("paused until it is promoted")

		rollout := app("v4", works, lenient)
		s.Patch(rollout[2], "spec: {paused: true}")
		run := s.Apply(rollout...).Sees("Rollout/web progressing", "its manifest does not set")
		s.Patch(rollout[2], "spec: {paused: false}")
		run.Succeeds()
		serves(s, "v4")
	})
}
