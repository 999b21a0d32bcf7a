//go:build realnode

package realnode_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/scene"
)

const (
	noFailures = `planrun.dev/failures-allowed-per-replica: "0"`
	oneFailure = `planrun.dev/failures-allowed-per-replica: "1"`
	soon       = "planrun.dev/failure-threshold: 1s"
)

func TestCrashLoopFailsWithItsLogAndFailsAgain(t *testing.T) {
	s := newScene(t)
	web := deployment("web", containers("main", "echo cannot reach database; exit 1", neverReady))
	next := scene.Manifest("v1", "ConfigMap", "next", "", "planrun.dev/after: Deployment/web")
	for range 2 {
		failure := s.Apply(web, next).Fails(`web failed: container "main" exited 1, `, "not started because of it: ConfigMap")
		if n := strings.Count(failure.Text, "cannot reach database"); n != 1 {
			t.Errorf("the log line is in the report %d times", n)
		}
	}
}

func TestContainerThatExitsTwiceAndStaysUpSucceeds(t *testing.T) {
	s := newScene(t)
	script := countStarts + "[ $n -gt 2 ] || { echo database is late; exit 1; }; touch /tmp/ready; sleep inf"
	s.Apply(deployment("web", containers("main", script, mounted+", "+readyOnFile))).Sees("log", "database is late").Succeeds()
}

func TestReportHasThePreviousContainersLog(t *testing.T) {
	s := newScene(t)
	run := s.ApplyWith(deploy.Options{Diagnose: true}, s.Load(
		deployment("web", containers("main", countStarts+"echo start $n; exit 3", mounted+", "+neverReady), oneFailure)))
	run.Fails("exited 3, twice", "start 1", "start 2")
	var logs []string
	for _, lines := range run.Result.Diagnostics[0].Logs {
		logs = append(logs, lines...)
	}
	s.Says(strings.Join(logs, "\n"), "start 1", "start 2")
}

func TestCrashAfterReadyIsSeenAtTheEnd(t *testing.T) {
	s := newScene(t)
	script := countStarts + "echo start $n; sleep 2; exit 1"
	run := s.Apply(scene.Gate, deployment("web", containers("main", script, mounted), oneFailure)).Sees("Deployment/web")
	s.PodOf("web")
	s.Cluster.Kubectl(t, "-n", s.Release.Namespace, "wait", "pods", "--all", "--timeout=80s",
		"--for=jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=1")
	s.OpenGate()
	run.Fails(`container "main" exited 1`, "start 2")
}

func TestFailedInitContainer(t *testing.T) {
	s := newScene(t)
	spec := "initContainers: [" + container("schema", "echo no such table; exit 2", "") + "], " + containers("main", "sleep inf", "")
	failure := s.Apply(deployment("web", spec, oneFailure)).Fails(`init container "schema" exited 2`, "no such table")
	s.Omits(failure.Text, "main")
}

func TestFailingProbes(t *testing.T) {
	t.Parallel()
	const probe = `Probe: {exec: {command: [sh, -c, "echo cache is cold; exit 1"]}, periodSeconds: 1, timeoutSeconds: 20, failureThreshold: `
	t.Run("readiness", func(t *testing.T) {
		newScene(t).Apply(deployment("web", containers("main", "echo warming up; sleep inf", "readiness"+probe+"8}"), noFailures)).
			Fails("has not passed its readiness probe: cache is cold", "warming up")
	})
	t.Run("liveness", func(t *testing.T) {
		newScene(t).Apply(deployment("web", containers("main", "echo warming up; sleep inf", neverReady+", liveness"+probe+"2}"),
			noFailures, "planrun.dev/ignore-probe-failures-for-main: 1h")).Fails("Liveness probe failed: cache is cold", "warming up")
	})
}

func TestImagesThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(registry.Close)
	missing := registry.Listener.Addr().String() + "/missing:1"
	for name, tt := range map[string]struct{ container, annotation, want string }{
		"missing":    {`image: "` + missing + `"`, noFailures, `cannot pull image "` + missing + `"`},
		"never pull": {`image: "` + missing + `", imagePullPolicy: Never`, "planrun.dev/failure-threshold: 1h", "ErrImageNeverPull"},
		"invalid":    {`image: "Not/A:Name:"`, "planrun.dev/failure-threshold: 1h", "InvalidImageName"},
	} {
		t.Run(name, func(t *testing.T) {
			newScene(t).Apply(deployment("web", "containers: [{name: main, "+tt.container+"}]", tt.annotation)).Fails(tt.want)
		})
	}
}

func TestMissingSecret(t *testing.T) {
	t.Parallel()
	env := containers("main", "sleep inf", "envFrom: [{secretRef: {name: login}}]")
	t.Run("in the environment", func(t *testing.T) {
		newScene(t).Apply(deployment("web", env, soon)).Fails(`secret "login" not found`)
	})
	t.Run("as a volume", func(t *testing.T) {
		web := strings.Replace(deployment("web", containers("main", "sleep inf", mounted), soon), "emptyDir: {}", "secret: {secretName: login}", 1)
		newScene(t).Apply(web).Fails(`secret "login" not found`)
	})
	t.Run("that comes late", func(t *testing.T) {
		s := newScene(t)
		run := s.Apply(deployment("web", env)).Sees("progressing", `secret "login" not found`)
		s.Create(scene.Manifest("v1", "Secret", "login", ""))
		run.Succeeds()
	})
}

func TestFailedHookKeepsItsLog(t *testing.T) {
	t.Parallel()
	hook := func(annotations ...string) string {
		return job("migrate", containers("migrate", "echo no such table; exit 4", ""), append(annotations, "helm.sh/hook: pre-install")...)
	}
	vanishing := strings.Replace(hook(), "backoffLimit: 0", "backoffLimit: 0, ttlSecondsAfterFinished: 0", 1)
	for name, manifest := range map[string]string{
		"cleanup": hook("helm.sh/hook-delete-policy: hook-failed"),
		"TTL":     vanishing,
		// The Job's controller deletes such a pod when it gives up.
		"restarted in place": strings.NewReplacer("Never", "OnFailure", "backoffLimit: 0", "backoffLimit: 1").Replace(hook("helm.sh/hook-delete-policy: hook-failed")),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			resources := s.Load(manifest, scene.Gate)
			// Nobody listens, so no log is streamed for its own sake.
			s.Start(func(ctx context.Context, _ func(deploy.Event)) (*deploy.Result, error) {
				return s.Deployer.Apply(ctx, s.Release, resources, deploy.Options{Timeout: scene.Patience})
			}).Fails(`container "migrate" exited 4`, "no such table")
			s.AwaitGone(manifest)
		})
	}
}

func TestExitSoonAfterTheStartFailsWithoutAProbe(t *testing.T) {
	s := newScene(t)
	old := scene.Manifest("v1", "ConfigMap", "old", "")
	s.Apply(old).Succeeds()
	s.Apply(deployment("web", containers("main", "sleep 1.5; echo bad setting; exit 1", ""), oneFailure)).Fails(`container "main" exited 1`, "bad setting")
	if !s.Exists(old) {
		t.Error("the ConfigMap was pruned")
	}
}

func TestBarePodIsJudgedOnItsNewContainer(t *testing.T) {
	s := newScene(t)
	// The container works at its first start only.
	web := scene.Manifest("v1", "Pod", "web", "spec: {terminationGracePeriodSeconds: 2, volumes: [{name: state, emptyDir: {}}], "+
		containers("main", countStarts+"[ $n = 1 ] || { echo second start; exit 1; }; touch /tmp/ready; sleep inf", mounted+", "+readyOnFile)+"}", noFailures)
	s.Apply(web).Succeeds()
	s.Apply(strings.Replace(web, "busybox:stable", "localhost/busybox:1", 1)).Fails(`container "main" exited 1`, "second start")
}

func TestBarePodTakesANewImage(t *testing.T) {
	s := newScene(t)
	web := scene.Manifest("v1", "Pod", "web", "spec: {terminationGracePeriodSeconds: 2, "+
		containers("main", "touch /tmp/ready; sleep inf", readyOnFile)+"}", noFailures)
	s.Apply(web).Succeeds()
	for range 2 {
		s.Omits(s.Apply(strings.Replace(web, "busybox:stable", "localhost/busybox:1", 1)).Succeeds().Transcript(), "warning")
		s.Says(s.Cluster.Kubectl(t, "-n", s.Release.Namespace, "get", "pod/web", "-o", "jsonpath={.status.containerStatuses[0].restartCount}"), "1")
	}
}

func TestOperatorsWorkloadFailsItWithTheLog(t *testing.T) {
	s := newScene(t)
	s.Create(scene.Manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "servers.example.com",
		"spec: {group: example.com, scope: Namespaced, names: {kind: Server, plural: servers}, versions: [{name: v1, served: true, storage: true, "+
			"subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}"))
	s.Cluster.Kubectl(t, "wait", "crd/servers.example.com", "--for=condition=Established", "--timeout=60s")
	server := scene.Manifest("example.com/v1", "Server", "db", "spec: {size: 1}", oneFailure)
	run := s.Apply(server)
	s.SetStatus(server, "{phase: Creating}")
	uid := s.Cluster.Kubectl(t, "-n", s.Release.Namespace, "get", "server/db", "-o", "jsonpath={.metadata.uid}")
	s.Create(strings.Replace(deployment("engine", containers("main", "echo no such plan; exit 2", neverReady)), "metadata: {",
		"metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Server, name: db, uid: "+uid+"}], ", 1))
	run.Fails(`db failed: its Deployment engine: container "main" exited 2`, "no such plan")
}
