package tracking_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/test/scene"
)

// dialects runs a test with planrun's annotation and with werf's.
func dialects(t *testing.T, own, werf string, test func(s *scene.Scene, annotation string)) {
	t.Parallel()
	t.Run("planrun", func(t *testing.T) { test(scene.New(t), "planrun.dev/"+own) })
	t.Run("werf", func(t *testing.T) { test(scene.New(t), "werf.io/"+werf) })
}

func TestNonBlockingIsShownAndNotWaitedFor(t *testing.T) {
	dialects(t, "wait: non-blocking", "track-termination-mode: NonBlocking", func(s *scene.Scene, annotation string) {
		run := s.Apply(scene.Gate, deployment("slow", hangs, annotation), deployment("broken", fails, annotation))
		run.Sees("Deployment/slow progressing").Sees("warning", "broken failed")
		s.OpenGate()
		run.Succeeds(`container "main" exited 1`)
	})
}

func TestFailureEndsTheDeployAtOnce(t *testing.T) {
	s := scene.New(t)
	failure := s.Apply(scene.Gate, deployment("api", fails), configMap("web", "planrun.dev/after: Deployment/api")).Fails()
	if len(failure.Evidence) != 1 || failure.Evidence[0].Resource.Name != "api" || len(failure.NotStarted) != 1 || failure.NotStarted[0].Name != "web" {
		t.Errorf("want api blamed and web not started, got:\n%s", failure.Text)
	}
}

func TestFailModeAtEnd(t *testing.T) {
	dialects(t, "fail-mode: at-end", "fail-mode: HopeUntilEndOfDeployProcess", func(s *scene.Scene, annotation string) {
		run := s.Apply(scene.Gate, configMap("next", "planrun.dev/after: ConfigMap/gate"),
			deployment("mends", hangs, annotation), deployment("broken", fails, annotation))
		mends := s.PodOf("mends")
		s.SetStatus(mends, crashed(5))
		run.Sees("Deployment/mends progressing", "five times").Sees("Deployment/broken progressing", "exited 1")
		s.SetStatus(mends, recovered(5))
		run.Sees("Deployment/mends ready")
		s.OpenGate()
		s.Omits(run.Fails("broken failed").Text, "/mends")
		if !s.Exists(configMap("next")) {
			s.Error("the failure counted while other work was left")
		}
	})
}

func TestFailModeIgnore(t *testing.T) {
	dialects(t, "fail-mode: ignore", "fail-mode: IgnoreAndContinueDeployProcess", func(s *scene.Scene, annotation string) {
		s.Apply(deployment("broken", fails, annotation), job("hook", fails, "", annotation, "helm.sh/hook: pre-install"),
			configMap("next", "planrun.dev/after: Deployment/broken")).Succeeds("broken failed", "hook failed", "exited 1")
		if !s.Exists(configMap("next")) {
			s.Error("the deploy did not go on")
		}
	})
}

func TestAllowance(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		annotation string
		allowed    int
		last, over string
	}{
		"default": {"a: b", 2, "twice", "three times"},
		"planrun": {`planrun.dev/failures-allowed-per-replica: "4"`, 4, "four times", "five times"},
		"werf":    {`werf.io/failures-allowed-per-replica: "1"`, 1, "exited 1", "twice"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t)
			run := s.Apply(deployment("web", hangs, tt.annotation))
			web := s.PodOf("web")
			s.SetStatus(web, crashed(tt.allowed))
			run.Sees("Deployment/web progressing", tt.last)
			// The same failure in its other form is not another one.
			s.SetStatus(web, podStatus(false, tt.allowed-1, "terminated: {exitCode: 1, message: once more}", ""))
			run.Sees("Deployment/web progressing", "once more")
			s.SetStatus(web, crashed(tt.allowed+1))
			run.Fails(tt.over)
		})
	}
}

func TestFailureThreshold(t *testing.T) {
	s := scene.New(t)
	run := s.Apply(deployment("web", hangs, "planrun.dev/failure-threshold: 1h"))
	web := s.PodOf("web")
	s.SetStatus(web, crashed(9))
	run.Sees("Deployment/web progressing", "9 times")
	s.SetStatus(web, recovered(9))
	run.Succeeds()

	s.Apply(deployment("api", fails, `planrun.dev/failure-threshold: "1"`)).Sees("Deployment/api progressing", "exited 1").Fails("exited 1")
}

func TestNoActivityTimeOut(t *testing.T) {
	dialects(t, "no-activity-timeout: 1s", "no-activity-timeout: 1s", func(s *scene.Scene, annotation string) {
		s.Apply(deployment("web", hangs, annotation)).Fails("web failed: no activity for 1s: ")
	})
}

func TestTimeOutOfOneObject(t *testing.T) {
	t.Parallel()
	const limit = "planrun.dev/timeout: 1s"
	for name, start := range map[string]func(*scene.Scene) *scene.Run{
		"written": func(s *scene.Scene) *scene.Run { return s.Apply(scene.Gate, deployment("web", hangs, limit)) },
		"awaited": func(s *scene.Scene) *scene.Run {
			return s.Apply(configMap("web", limit, `kapp.k14s.io/exists: ""`), scene.Gate)
		},
		"missing": func(s *scene.Scene) *scene.Run { return s.Wait(deploy.WaitOptions{}, deployment("web", works, limit)) },
		"plain":   func(s *scene.Scene) *scene.Run { return s.Wait(deploy.WaitOptions{}, configMap("web", limit)) },
	} {
		t.Run(name, func(t *testing.T) { start(scene.New(t)).Fails("web failed: not ready within its time-out of 1s: ") })
	}
}

func TestSkipWait(t *testing.T) {
	s := scene.New(t)
	run := s.ApplyWith(deploy.Options{Shape: plan.Shape{SkipWait: s.Selectors("Deployment/named", "Job")}}, s.Load(
		deployment("named", fails), job("any", hangs, ""), deployment("marked", hangs, `planrun.dev/wait: "false"`), deployment("other", works),
	)).Succeeds()
	if run.State("Deployment/other") != readiness.Ready {
		t.Error("a Deployment that was not named was not waited for")
	}
}

func TestIgnoredProbeFailures(t *testing.T) {
	dialects(t, "ignore-probe-failures-for-main: 1h", "ignore-readiness-probe-fails-for-main: 1h", func(s *scene.Scene, annotation string) {
		const strict, probed = `planrun.dev/failures-allowed-per-replica: "0"`, ", readinessProbe: {exec: {command: [check]}, periodSeconds: 1, failureThreshold: 1}"
		run := s.Apply(strings.Replace(deployment("patient", hangs, strict, annotation), probe, probed, 1),
			strings.Replace(deployment("strict", hangs, strict), probe, probed, 1))
		for _, name := range []string{"patient", "strict"} {
			s.SetStatus(s.PodOf(name), podStatus(false, 0, "running: {}", ""))
			run.Sees("Deployment/"+name+" progressing", "readiness probe")
		}
		s.Omits(run.Fails(`strict failed: container "main" has not passed its readiness probe`).Text, "/patient")
	})
}

func TestHopelessStatesFailAtOnce(t *testing.T) {
	t.Parallel()
	for _, reason := range []string{"ErrImageNeverPull", "InvalidImageName"} {
		t.Run(reason, func(t *testing.T) {
			s := scene.New(t)
			run := s.Apply(deployment("web", hangs, "planrun.dev/failure-threshold: 1h", `planrun.dev/failures-allowed-per-replica: "99"`))
			s.SetStatus(s.PodOf("web"), waiting(reason, "no such image"))
			run.Fails("cannot use image", reason)
		})
	}
	t.Run("deadline", func(t *testing.T) {
		scene.New(t).Apply(workload("Deployment", "web", template("web", hangs, ""), "progressDeadlineSeconds: 1")).Fails("the progress deadline passed")
	})
}

func TestPodsThatCannotBeCreatedAreExplained(t *testing.T) {
	t.Parallel()
	const soon = "planrun.dev/failure-threshold: 1s"
	t.Run("quota", func(t *testing.T) {
		s := scene.New(t)
		quota := manifest("v1", "ResourceQuota", "none", `spec: {hard: {pods: "0"}}`)
		s.Create(quota)
		s.SetStatus(quota, `{hard: {pods: "0"}, used: {pods: "0"}}`)
		s.Apply(deployment("web", works, soon)).Fails("web failed: cannot create pods", "exceeded quota")
	})
	t.Run("admission", func(t *testing.T) {
		s := scene.New(t)
		s.Patch(manifest("v1", "Namespace", s.Release.Namespace, ""), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
		s.Apply(job("load", works, "", soon)).Fails("load failed: cannot create pods", "violates PodSecurity")
	})
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run("account of a "+kind, func(t *testing.T) {
			scene.New(t).Apply(workload(kind, "web", template("web", works, "serviceAccountName: nobody"), "", soon)).
				Fails("web failed: cannot create pods", `serviceaccount "nobody" not found`)
		})
	}
	t.Run("account that comes late", func(t *testing.T) {
		s := scene.New(t)
		run := s.Apply(workload("Deployment", "web", template("web", works, "serviceAccountName: late"), "")).Sees("cannot create pods")
		s.Create(manifest("v1", "ServiceAccount", "late", ""))
		run.Succeeds()
	})
}
