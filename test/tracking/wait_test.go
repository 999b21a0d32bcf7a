package tracking_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestWaitForWhatOthersApplyLater(t *testing.T) {
	s := scene.New(t)
	p := proxy.Start(t, s.Cluster, proxy.Options{})
	var err error
	s.Deployer, err = deploy.New(p.Config(), deploy.Config{})
	s.Must(err)
	objects := []string{deployment("web", works), job("load", works, ""), configMap("settings")}
	runs := []*scene.Run{
		s.Wait(deploy.WaitOptions{}, append(objects, job("hook", hangs, "", "helm.sh/hook: pre-install"))...),
		s.WaitFor(deploy.WaitOptions{}, "deploy/web", "jobs.batch/load", "cm/settings"),
	}
	for _, run := range runs {
		run.Sees("Deployment/web absent").Sees("Job/load absent").Sees("ConfigMap/settings absent")
	}
	s.Create(objects...)
	for _, run := range runs {
		run.Succeeds().Sees("Deployment/web ready").Sees("Job/load ready")
	}
	if writes := p.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
		t.Errorf("a wait wrote:\n%s", writes)
	}
}

func TestWaitForLateObjectSeesItsPodsAndAnnotations(t *testing.T) {
	s := scene.New(t)
	run := s.WaitFor(deploy.WaitOptions{ReportAll: true}, "Deployment/web", "ConfigMap/late").Sees("Deployment/web absent").Sees("ConfigMap/late absent")
	s.Create(deployment("web", fails), configMap("late", `planrun.dev/failed-when: "self.data.a == 'b'"`))
	run.Fails(`web failed: container "main" exited 1`, "late failed")
}

func TestWaitFailsFastOrReportsAll(t *testing.T) {
	s := scene.New(t)
	s.Create(deployment("first", fails), deployment("second", hangs), deployment("fine", works))
	names := []string{"deploy/first", "deploy/second", "deploy/fine"}
	s.Omits(s.WaitFor(deploy.WaitOptions{}, names...).Fails("first failed").Text, "/second", "/fine")

	run := s.WaitFor(deploy.WaitOptions{ReportAll: true}, names...).Sees("Deployment/first failed")
	s.SetStatus(s.PodOf("second"), crashed(3))
	s.Omits(run.Fails("first failed", "second failed").Text, "/fine")
}

func TestWaitForAbsence(t *testing.T) {
	s := scene.New(t)
	slow, quick := held(configMap("slow")), configMap("quick")
	s.Create(slow, quick)
	run := s.Wait(deploy.WaitOptions{Absent: true}, slow, quick, configMap("never"), manifest("example.com/v1", "Unserved", "x", ""))
	run.Sees("ConfigMap/quick", "still exists")
	s.Delete(slow)
	s.Delete(quick)
	run.Sees("ConfigMap/slow terminating")

	failure := s.WaitFor(deploy.WaitOptions{Absent: true}, "cm/slow", "cm/quick").
		Sees("ConfigMap/quick absent").Sees("ConfigMap/slow terminating").TimesOut("slow is not gone", "example.com/hold")
	s.Omits(failure.Text, "/quick")
	letGo(s, slow)
	run.Succeeds()
}

func TestWhatIsBeingDeletedIsNotReady(t *testing.T) {
	s := scene.New(t)
	web, later, settings := held(pod("web", hangs, "")), held(job("later", works, "suspend: true")), held(configMap("settings"))
	s.Create(web, later, settings)
	s.SetStatus(web, serving())
	for _, object := range []string{web, later, settings} {
		s.Delete(object)
	}
	run := s.WaitFor(deploy.WaitOptions{ReportAll: true}, "pod/web", "job/later", "cm/settings")
	run.Sees("Pod/web terminating").Sees("Job/later terminating").Sees("ConfigMap/settings terminating")
	// A wait is for the name, so a successor counts.
	for _, object := range []string{web, later, settings} {
		letGo(s, object)
		s.AwaitGone(object)
	}
	s.Create(pod("web", works, ""), job("later", works, ""), configMap("settings"))
	run.Succeeds()
}

func TestWaitEndsAtItsTimeOut(t *testing.T) {
	s := scene.New(t)
	_, err := s.Deployer.Wait(t.Context(), s.Load(configMap("never")), deploy.WaitOptions{Namespace: s.Release.Namespace, Timeout: time.Second})
	if !errors.Is(err, deploy.ErrTimedOut) {
		t.Errorf("got %v, want a time-out", err)
	}
}

func TestWaitForRefusesWhatNamesNothing(t *testing.T) {
	s := scene.New(t)
	_, err := s.Deployer.WaitFor(t.Context(), s.Selectors("Deploymnet/web", "Job"), deploy.WaitOptions{})
	if !errors.Is(err, deploy.ErrInvalid) {
		t.Fatalf("got %v, want invalid input", err)
	}
	s.Says(err.Error(), "did you mean Deployment?", "KIND/NAME")
}

func TestStatus(t *testing.T) {
	s := scene.New(t)
	if _, err := s.Deployer.Status(t.Context(), s.Release); !errors.Is(err, release.ErrNotFound) {
		t.Errorf("before the first deploy: %v", err)
	}
	const unwatched = `planrun.dev/wait: "false"`
	s.Apply(
		deployment("fine", works), deployment("slow", hangs, unwatched), deployment("crashing", fails, "planrun.dev/fail-mode: ignore"),
		workload("Deployment", "overdue", template("overdue", hangs, ""), "progressDeadlineSeconds: 1", "planrun.dev/fail-mode: ignore"),
		job("later", works, "suspend: true"), configMap("lost"), held(configMap("leaving")), scene.Manifest("v1", "ConfigMap", "ruled", "", unwatched, `planrun.dev/ready-when: "false"`),
		job("tidied", works, "", "helm.sh/hook: pre-install", "helm.sh/hook-delete-policy: hook-succeeded"),
	).Succeeds()
	s.Delete(configMap("lost"))
	s.Delete(configMap("leaving"))
	defer letGo(s, configMap("leaving"))

	want := map[string]readiness.State{
		"fine": readiness.Ready, "slow": readiness.Progressing, "crashing": readiness.Failed, "overdue": readiness.Failed,
		"later": readiness.Suspended, "lost": readiness.Absent, "leaving": readiness.Terminating, "ruled": readiness.Progressing,
	}
	// So short a deadline may pass, be met by some progress, and pass again.
	testbed.Eventually(t, func() error {
		status, err := s.Deployer.Status(t.Context(), s.Release)
		s.Must(err)
		if status.Release.Status != release.Deployed || len(status.Resources) != len(want) {
			t.Fatalf("got %+v", status)
		}
		for _, r := range status.Resources {
			if r.State != want[r.Name] || r.Reason == "" {
				return fmt.Errorf("%s is %s (%s), want %s", r.ID, r.State, r.Reason, want[r.Name])
			}
		}
		return nil
	})
}
