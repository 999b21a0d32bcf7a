package tracking_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/test/scene"
)

func TestEventsComeOnChangeOnly(t *testing.T) {
	s := scene.New(t)
	web := deployment("web", hangs)
	run := s.Apply(web, scene.Gate).Sees("Deployment/web progressing").Sees("ConfigMap/gate progressing")
	for i := range 10 {
		s.Patch(scene.Gate, fmt.Sprintf("metadata: {labels: {touched: t%d}}", i))
		s.Patch(web, fmt.Sprintf("metadata: {labels: {touched: t%d}}", i))
	}
	s.SetStatus(s.PodOf("web"), serving())
	s.OpenGate()
	events := run.Succeeds().Events()

	last, ended := map[string]string{}, 0
	for _, e := range events {
		if verdict := string(e.State) + e.Message; e.Type == deploy.EventStatus {
			if last[e.Resource.Name] == verdict {
				t.Errorf("%s is reported twice as %s", e.Resource, verdict)
			}
			last[e.Resource.Name] = verdict
		}
		if e.Type == deploy.EventEnded {
			ended++
		}
		if p := e.Progress; p.Succeeded != ended || (p.State == readiness.Ready) != (ended == len(run.Result.Plan.Operations)) {
			t.Errorf("after %d operations the aggregate is %+v", ended, p)
		}
	}
	if p := events[len(events)-1].Progress; p.State != readiness.Ready || p.Running != 0 {
		t.Errorf("the last aggregate is %+v", p)
	}
}

func TestAggregateOfAFailedWait(t *testing.T) {
	s := scene.New(t)
	s.Create(deployment("broken", fails), deployment("slow", hangs))
	run := s.WaitFor(deploy.WaitOptions{}, "deploy/broken", "deploy/slow")
	run.Fails()
	if got, want := lo.LastOrEmpty(run.Events()).Progress, (deploy.Progress{State: readiness.Failed, Total: 2, Failed: 1, Cancelled: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestClusterEventsStream(t *testing.T) {
	s := scene.New(t)
	run := s.Apply(scene.Gate,
		workload("Deployment", "quiet", template("quiet", works, "nodeSelector: {zone: none}"), "", "planrun.dev/wait: non-blocking"),
		deployment("chatty", hangs, "planrun.dev/wait: non-blocking", `werf.io/show-service-messages: "true"`))
	run.Sees("cluster-event Deployment/quiet FailedScheduling").Sees("cluster-event Deployment/chatty ScalingReplicaSet")
	s.OpenGate()
	s.Omits(run.Succeeds().Transcript(), "Deployment/quiet ScalingReplicaSet")
}

func TestDiagnosticsComeBeforeCleanupAndHideSecrets(t *testing.T) {
	s := scene.New(t)
	const password, token = "correct-horse-battery", "staple-of-a-token"
	web := withImage(deployment("web", hangs, "planrun.dev/cleanup: failed", `planrun.dev/sensitive-paths: "spec.template.spec.containers[*].env[*].value"`),
		"app, env: [{name: TOKEN, value: "+token+"}]")
	run := s.ApplyWith(deploy.Options{Diagnose: true}, s.Load(
		manifest("v1", "Secret", "login", "stringData: {password: "+password+"}", `planrun.dev/ready-when: "true"`), web))
	s.SetStatus(s.PodOf("web"), waiting("InvalidImageName", "cannot log in with "+password))
	failure := run.Fails("cannot log in with")
	s.AwaitGone(web)

	diagnostics := string(lo.Must(json.Marshal(run.Result.Diagnostics)))
	s.Says(diagnostics, `"kind":"Deployment"`, `"kind":"ReplicaSet"`, `"kind":"Pod"`, "cannot log in with", "TOKEN")
	for _, text := range []string{diagnostics, failure.Text, run.Transcript(), string(lo.Must(json.Marshal(run.Result)))} {
		s.Omits(text, password, token, base64.StdEncoding.EncodeToString([]byte(password)))
	}
}
