package tracking_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/scene"
)

// held gives an object a finalizer, so that its deletion lasts.
func held(manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {finalizers: [example.com/hold], ", 1)
}

func letGo(s *scene.Scene, manifest string) { s.Patch(manifest, "metadata: {finalizers: null}") }

func TestDeletedDuringTheWait(t *testing.T) {
	t.Parallel()
	for name, object := range map[string]string{
		"Deployment": deployment("it", hangs), "Job": job("it", hangs, ""), "Pod": pod("it", hangs, ""),
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t)
			run := s.Apply(object).Sees(name + "/it progressing")
			s.Delete(object)
			run.Fails("it failed: it was deleted")
		})
	}
}

// A container that is told to stop may well exit 0.
func TestPodThatEndsBecauseItIsDeletedHasNotSucceeded(t *testing.T) {
	s := scene.New(t)
	task := held(pod("task", hangs, "restartPolicy: Never"))
	run := s.Apply(task).Sees("Pod/task progressing")
	s.Delete(task)
	s.SetStatus(task, "{phase: Succeeded}")
	letGo(s, task)
	run.Fails("task failed: it was deleted")
}

func TestReplacementDoesNotCount(t *testing.T) {
	s := scene.New(t)
	run := s.Apply(scene.Gate).Sees("ConfigMap/gate progressing")
	s.Delete(scene.Gate)
	s.Create(scene.Gate + "data: {open: now}")
	run.Fails("gate failed: it was deleted")
}

func TestReadyResourceBreaksBeforeTheEnd(t *testing.T) {
	t.Parallel()
	start := func(s *scene.Scene) (run *scene.Run, web string) {
		run = s.Apply(scene.Gate, deployment("web", hangs))
		web = s.PodOf("web")
		s.SetStatus(web, serving())
		return run.Sees("Deployment/web ready"), web
	}
	// breaks returns when the Deployment's own status shows it too.
	breaks := func(s *scene.Scene, name, pod, status string) {
		s.SetStatus(pod, status)
		s.Cluster.Kubectl(s, "-n", s.Release.Namespace, "wait", "deployment/"+name, "--for=condition=Available=False", "--timeout=90s")
	}
	t.Run("for good", func(t *testing.T) {
		s := scene.New(t)
		run, web := start(s)
		breaks(s, "web", web, crashed(3))
		s.OpenGate()
		if run.Fails("web failed after it had been ready: ", "exited 1, three times"); run.Result.Release.Status != release.Failed {
			t.Errorf("the release is %s", run.Result.Release.Status)
		}
	})
	t.Run("nothing is pruned", func(t *testing.T) {
		s := scene.New(t)
		s.Apply(configMap("old"), configMap("older")).Succeeds()
		run, web := start(s)
		breaks(s, "web", web, crashed(3))
		s.OpenGate()
		run.Fails("web failed after it had been ready: ")
		s.Cluster.Kubectl(s, "-n", s.Release.Namespace, "get", "configmap/old", "configmap/older")
	})
	t.Run("for a while", func(t *testing.T) {
		s := scene.New(t)
		run, web := start(s)
		breaks(s, "web", web, crashed(1))
		s.OpenGate()
		run.Sees("Deployment/web progressing", "exited 1")
		s.SetStatus(web, recovered(1))
		run.Succeeds()
	})
	t.Run("until the time-out", func(t *testing.T) {
		s := scene.New(t)
		const whole = `planrun.dev/ready-when: "!has(self.data.broken)"`
		one, two := configMap("one", whole), configMap("two", whole)
		run := s.Apply(scene.Gate, one, two)
		run.Sees("ConfigMap/one ready").Sees("ConfigMap/two ready")
		s.Patch(one, "data: {broken: now}")
		s.Patch(two, "data: {broken: now}")
		s.OpenGate()
		run.Sees("ConfigMap/one progressing").Sees("ConfigMap/two progressing")
		s.Omits(run.TimesOut("one is no longer ready: ", "two is no longer ready: ").Text, "record", "gate")
	})
	t.Run("a bare Pod", func(t *testing.T) {
		s := scene.New(t)
		web := pod("web", hangs, "")
		run := s.Apply(scene.Gate, web)
		s.SetStatus(web, serving())
		run.Sees("Pod/web ready")
		s.SetStatus(web, crashed(3))
		s.OpenGate()
		run.Fails("web failed after it had been ready: ", "exited 1")
	})
	t.Run("deleted while a Job runs", func(t *testing.T) {
		s := scene.New(t)
		run := s.Apply(configMap("settings"), job("load", hangs, "")).Sees("ConfigMap/settings ready")
		s.Delete(configMap("settings"))
		s.SetStatus(s.PodOf("load"), "{phase: Succeeded}")
		run.Fails("settings failed", "it was deleted")
	})
}

func TestCleanedUpResourceIsNotMissed(t *testing.T) {
	s := scene.New(t)
	const cleanup = "planrun.dev/cleanup: succeeded"
	s.Apply(configMap("scratch", cleanup), deployment("helper", works, cleanup), deployment("web", works)).Succeeds()
	s.AwaitGone(configMap("scratch"))
}
