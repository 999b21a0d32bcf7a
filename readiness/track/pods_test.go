package track

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

func TestWhatTheNodeDoesIsNoFailure(t *testing.T) {
	ended := func(reason, message string) (pods []*corev1.Pod) {
		for i := range 9 {
			p := pod(fmt.Sprint("p", i), "new", exited(0, 1))
			p.Status.Phase, p.Status.Reason, p.Status.Message = corev1.PodFailed, reason, message
			pods = append(pods, p)
		}
		return pods
	}
	strict := resource.Tracking{FailuresPerReplica: new(0)}
	for _, reason := range []string{"Evicted", "OutOfcpu", "NodeAffinity", "Terminated", "UnexpectedAdmissionError"} {
		s := rollout(t, strict).with(ended(reason, "low on disk")...)
		s.expect(1, isProgressing, "low on disk")
		s.becomes(available).expect(2, isReady, "")
	}
	for _, message := range []string{
		"Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.",
		`Container api exceeded its local ephemeral storage limit "1Gi".`, `Usage of EmptyDir volume "tmp" exceeds the limit "1Gi".`,
	} {
		rollout(t, strict).with(ended("Evicted", message)...).expect(1, isFailed, "1Gi")
	}
	preempted := pod("p", "new", exited(0, 1))
	preempted.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
	rollout(t, strict).with(preempted).expect(1, isProgressing, "0 of 1")
}

func TestTheNewPodIsNamed(t *testing.T) {
	const surging = "status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1}"
	for reason, p := range map[string]*corev1.Pod{
		"no scheduler has given it a node": {},
		"node n has not started it":        {Spec: corev1.PodSpec{NodeName: "n"}},
		"(ContainerCreating)":              pod("", "", waiting("ContainerCreating")),
		`init container "db" has not finished`: {Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{
			{Name: "db", State: running(0, 0, 0, false).State},
		}}},
		"readiness gate lb": {
			Spec: corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "lb"}}}, Status: corev1.PodStatus{Phase: corev1.PodRunning},
		},
	} {
		p.ObjectMeta = meta("api-2", "new")
		s := rollout(t, resource.Tracking{}).becomes(surging).with(p, pod("api-1", "old", running(0, 0, -60, true)))
		s.waits(0, 2, "1 not available yet")
		s.expect(2, isProgressing, "new pod api-2 ")
		s.expect(2, isProgressing, reason)
	}
}

func TestContainersWithoutAProbeMustStayUp(t *testing.T) {
	steady := func(s *scene, second, want int) {
		t.Helper()
		if got := s.expect(second, isReady, "").SteadyAt; got.IsZero() != (want == 0) || want != 0 && !got.Equal(at(want).Time) {
			t.Errorf("steady at %s, want %ds", got.Sub(at(0).Time), want)
		}
	}
	const unprobed = "spec: {template: {spec: {containers: [{name: api}]}}}, "
	deployed := func() *scene {
		return newScene(t, deploymentType, stamped(2, 0, 0)+unprobed+available, Options{Written: true})
	}

	// The node's clock is an hour behind.
	s := deployed().one(running(0, 0, -3600, true))
	steady(s, 1, 4)
	steady(s.again(), 2, 4)
	s.one(running(1, 3, 3, true)).expect(3, isProgressing, "exited 1")

	s = deployed()
	steady(s, 1, 4)
	steady(s.again(), 2, 4)

	s = deployed().one(running(0, 0, 1, true))
	s.Pods[0].Spec.Containers = []corev1.Container{{Name: "api", ReadinessProbe: &corev1.Probe{}}}
	steady(s, 1, 0)

	s = deployed().one(running(0, 0, -60, true))
	s.Pods[0].CreationTimestamp = at(-61)
	steady(s, 1, 0)
	steady(newScene(t, deploymentType, unprobed+available, Options{}).one(running(0, 0, -2, true)), 0, 0)
	steady(changed(t, "status: {observedGeneration: 2, phase: Ready}").owns(1, available, running(0, 0, 1, true)), 2, 5)
}

func TestBarePodWithANewImage(t *testing.T) {
	const up = "state: {running: {startedAt: '2029-01-01T00:00:00Z'}}, ready: true"
	body := func(generation int, wanted, reported, phase, state string) string {
		return stamped(generation, 0, -60) + fmt.Sprintf("spec: {containers: [{name: api, image: '%s'}]}, status: {phase: %s, "+
			"conditions: [{type: Ready, status: 'True'}], containerStatuses: [{name: api, image: 'docker.io/library/%s', %s}]}", wanted, phase, reported, state)
	}
	upgrade := func(phase, state string) *scene {
		return newScene(t, "v1 Pod", body(2, "app:2", "app:1", phase, state),
			Options{Written: true, Before: object(t, "v1 Pod", body(1, "app:1", "app:1", phase, state))})
	}
	restarted := "restartCount: %d, ready: true, lastState: {terminated: {exitCode: 137}}, state: {running: {startedAt: '" + at(40).Format(time.RFC3339) + "'}}"

	s := upgrade("Running", up)
	s.expect(0, isProgressing, `has not been started from its new image "app:2"`)
	s.expect(39, isProgressing, "new image")
	s.becomes(body(2, "app:2", "app:2", "Running", fmt.Sprintf(restarted, 1))).expect(40, isReady, "")
	s.again().expect(41, isReady, "")

	s = upgrade("Running", "restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}")
	s.expect(0, isProgressing, "new image")
	s.becomes(body(2, "app:2", "app:2", "Running", fmt.Sprintf(restarted, 10))).expect(40, isReady, "")

	upgrade("Succeeded", "state: {terminated: {exitCode: 0}}").expect(0, isFailed, "does not run again")

	s = newScene(t, "v1 Pod", body(2, "app:2", "app:1", "Running", up), Options{})
	s.waits(0, 42, "new image")
	s.expect(42, readiness.Unknown, "unverified")
	newScene(t, "v1 Pod", body(1, "app:2", "alias:1", "Running", up), Options{}).expect(0, isReady, "")
}

func TestPauseThatTheManifestDoesNotAskFor(t *testing.T) {
	const outdated, fluxType = "status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}", "kustomize.toolkit.fluxcd.io/v1 Kustomization"
	const reconciled = "status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}"
	for _, c := range []struct {
		kind, asked, live string
		written           bool
		want              readiness.State
	}{
		{deploymentType, "", "spec: {paused: true}, " + outdated, true, isProgressing},
		{deploymentType, "", "spec: {paused: true}, " + outdated, false, isProgressing},
		{deploymentType, "", "spec: {paused: true}, " + available, true, readiness.Suspended},
		{deploymentType, "paused: true", "spec: {paused: true}, " + outdated, true, readiness.Suspended},
		{jobType, "", "spec: {suspend: true}", true, isProgressing},
		{jobType, "suspend: false", "spec: {suspend: true}", false, isProgressing},
		{jobType, "parallelism: 1", "spec: {parallelism: 0}", true, isProgressing},
		{jobType, "suspend: true", "spec: {suspend: true}", true, readiness.Suspended},
		{"batch/v1 CronJob", "", "spec: {suspend: true}", true, readiness.Suspended},
		{"example.com/v1 ScheduledBackup", "", "spec: {suspend: true}", true, readiness.Suspended},
		{"example.com/v1 TrainJob", "", "spec: {suspend: true}", false, isProgressing},
		{"argoproj.io/v1alpha1 Rollout", "", "spec: {paused: true}, status: {phase: Paused, replicas: 1}", true, isProgressing},
		{fluxType, "", "spec: {suspend: true}, " + reconciled, true, isProgressing},
		{fluxType, "", "spec: {suspend: true}, " + reconciled, false, readiness.Suspended},
		{widgetType, "", "metadata: {annotations: {example.com/paused: 'true'}}, status: {phase: Paused}", true, isProgressing},
	} {
		t.Run(c.kind, func(t *testing.T) {
			s := newScene(t, c.kind, c.live, Options{Written: c.written, Manifest: object(t, c.kind, "spec: {"+c.asked+"}")})
			if p := s.expect(0, c.want, ""); c.kind == jobType && !p.Recheck.IsZero() {
				t.Error("a queued Job is given up for its silence")
			}
		})
	}
}

func TestFinishedJobThatIsAskedForMore(t *testing.T) {
	const done = "status: {succeeded: 2, conditions: [{type: Complete, status: 'True'}]}"
	newScene(t, jobType, "spec: {completions: 4}, "+done, Options{}).expect(0, isFailed, "2 completions before 4")
	newScene(t, jobType, "spec: {completions: 4, successPolicy: {}}, "+done, Options{}).expect(0, isReady, "")
}

func TestFailureRuleThatCannotBeEvaluated(t *testing.T) {
	rule := written(resource.Tracking{FailedWhen: "int(self.data.errors) > 0"})
	newScene(t, "v1 ConfigMap", "data: {errors: many}", rule).expect(0, isProgressing, "cannot be evaluated")
	newScene(t, "v1 ConfigMap", "data: {errors: '0'}", rule).expect(0, isReady, "exists")
}
