package track

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

const (
	isReady       = readiness.Ready
	isProgressing = readiness.Progressing
	isFailed      = readiness.Failed
)

func TestThirdExitFailsHoweverItShows(t *testing.T) {
	for _, third := range []corev1.ContainerStatus{exited(2, 14), backingOff(2, 14), running(3, 14, 14, false)} {
		s := rollout(t, resource.Tracking{})
		s.one(exited(0, 1)).expect(1, isProgressing, `container "api" exited 1`)
		s.one(exited(1, 2)).expect(2, isProgressing, "twice")
		s.one(backingOff(1, 2)).expect(3, isProgressing, "twice")
		p := s.one(third).expect(14, isFailed, `container "api" exited 1, three times in 14s`)
		if p.Container != "api" || p.Pods[0].Name != "p" {
			t.Errorf("blames %q in %s", p.Container, p.Pods[0].Name)
		}
		s.becomes(available).with().expect(15, isFailed, "three times")
	}
}

func TestTwoExitsAndThenUp(t *testing.T) {
	s := rollout(t, resource.Tracking{})
	s.one(backingOff(1, 2)).expect(3, isProgressing, "twice")
	s.becomes(available).one(running(2, 2, 13, true)).waits(13, 18, "stay up")
	s.expect(18, isReady, "1 of 1")
}

func TestReportsOfOneFailureCountOnce(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		allowed := rapid.IntRange(0, 5).Draw(rt, "allowed")
		s := rollout(t, resource.Tracking{FailuresPerReplica: &allowed})
		for n := range int32(allowed + 1) {
			forms := []corev1.ContainerStatus{exited(n, 1), backingOff(n, 1), running(n+1, 1, 1, false)}
			for _, c := range rapid.SliceOfN(rapid.SampledFrom(forms), 1, 5).Draw(rt, "reports") {
				s.one(c).Now, s.Events = at(1).Time, event("p", "BackOff", "restarting", 1, 9)
				if got := s.tracker.Observe(s.Observation); (got.State == isFailed) != (int(n) == allowed) {
					rt.Fatalf("exit %d with %d allowed: %v", n+1, allowed, got.Verdict)
				}
			}
		}
	})
}

func TestContainersThatFailTogetherCountOnce(t *testing.T) {
	p := pod("p", "new", backingOff(1, 2))
	p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, backingOff(1, 2))
	rollout(t, resource.Tracking{}).with(p).expect(3, isProgressing, "twice")
}

func TestAllowanceAndReplicas(t *testing.T) {
	const ten = "spec: {replicas: 10}, status: {observedGeneration: 2, replicas: 11, updatedReplicas: 1}"
	rollout(t, resource.Tracking{}).becomes(ten).one(exited(2, 14)).expect(14, isFailed, "three times")

	s := rollout(t, resource.Tracking{FailuresPerReplica: new(1)}).becomes(ten)
	s.one(exited(9, 14)).expect(14, isProgressing, "10 times")
	s.one(exited(10, 15)).expect(15, isFailed, "11 times")

	s = rollout(t, resource.Tracking{}).becomes("spec: {replicas: 2}, " + rolling)
	s.with(pod("a", "new", running(0, 0, 0, true)), pod("b", "new", exited(2, 14))).waits(14, 34, "three times")
	if p := s.expect(34, isFailed, "three times"); p.Pods[0].Name != "b" {
		t.Errorf("the first pod is %s", p.Pods[0].Name)
	}
}

func TestOnlyNewPodsCount(t *testing.T) {
	broken := backingOff(9, -5)
	deleted := pod("deleted", "new", broken)
	deleted.DeletionTimestamp = new(at(0))
	labelled := func(label, value string) *corev1.Pod {
		p := pod("p", "self", broken)
		p.Labels = map[string]string{label: value}
		return p
	}
	const (
		set    = "status: {observedGeneration: 2, updateRevision: b, currentRevision: a}"
		daemon = "status: {observedGeneration: 2, desiredNumberScheduled: 1}"
	)
	for _, c := range []struct {
		kind, body string
		pod        *corev1.Pod
		want       readiness.State
	}{
		{deploymentType, rolling, pod("p", "new", broken), isFailed}, // The same broken manifests again.
		{deploymentType, rolling, pod("p", "old", broken), isProgressing},
		{deploymentType, rolling, pod("p", "foreign", broken), isProgressing},
		{deploymentType, rolling, deleted, isProgressing},
		{deploymentType, available, pod("p", "old", broken), isReady},
		{deploymentType, "status: {observedGeneration: 1}", pod("p", "new", broken), isProgressing},
		{deploymentType, "spec: {strategy: {type: Recreate}}, status: {observedGeneration: 2, replicas: 1}", pod("p", "new", broken), isProgressing},
		{deploymentType, "spec: {paused: true}, " + rolling, pod("p", "new", broken), readiness.Suspended},
		{"apps/v1 StatefulSet", set, labelled("controller-revision-hash", "a"), isProgressing},
		{"apps/v1 StatefulSet", set, labelled("controller-revision-hash", "b"), isFailed},
		{"apps/v1 DaemonSet", daemon, labelled("pod-template-generation", "1"), isProgressing},
		{"apps/v1 DaemonSet", daemon, labelled("pod-template-generation", "2"), isFailed},
		{"argoproj.io/v1alpha1 Rollout", "status: {currentPodHash: b}", labelled("rollouts-pod-template-hash", "a"), isProgressing},
		{"argoproj.io/v1alpha1 Rollout", "status: {currentPodHash: b}", labelled("rollouts-pod-template-hash", "b"), isFailed},
		{"apps.openshift.io/v1 DeploymentConfig", "status: {observedGeneration: 2, latestVersion: 3}", labelled("deployment", "api-2"), isProgressing},
		{"apps.openshift.io/v1 DeploymentConfig", "status: {observedGeneration: 2, latestVersion: 3}", labelled("deployment", "api-3"), isFailed},
		{jobType, "status: {active: 1}", pod("p", "self", broken), isProgressing},
		{jobType, "status: {active: 1}", pod("p", "self", waiting("ErrImageNeverPull")), isFailed},
		{jobType, "status: {active: 1}", pod("p", "earlier", waiting("ErrImageNeverPull")), isProgressing},
	} {
		t.Run(c.kind, func(t *testing.T) { newScene(t, c.kind, c.body, Options{}).with(c.pod).expect(0, c.want, "") })
	}
}

func TestWatchesOutOfStep(t *testing.T) {
	s := rollout(t, resource.Tracking{}).one(backingOff(9, -5))
	s.ReplicaSets = append(s.ReplicaSets, replicaSet("newer", "self", "3"))
	s.expect(0, isProgressing, "0 of 1")
	s.ReplicaSets = nil
	s.becomes(available).with().expect(0, isReady, "")
}

func TestRestartsBeforeTheRun(t *testing.T) {
	s := rollout(t, resource.Tracking{}).one(running(7, -3600, -3600, true))
	s.expect(0, isProgressing, "0 of 1")
	s.one(exited(7, 5)).expect(5, isProgressing, "exited 1")
	rollout(t, resource.Tracking{}).becomes(available).one(running(7, -3600, -3600, true)).expect(0, isReady, "")

	// A crash loop caught in the moment in which its container runs.
	s = rollout(t, resource.Tracking{}).becomes(available).one(running(7, -300, -1, true))
	s.waits(0, 4, "stay up")
	s.one(exited(7, 1)).expect(1, isFailed, "8 times")
}

func TestFailureThreshold(t *testing.T) {
	s := rollout(t, resource.Tracking{FailureThreshold: 30 * time.Second})
	s.one(exited(2, 10)).waits(10, 40, "three times")
	s.one(running(3, 10, 30, false)).expect(30, isProgressing, "restarted")
	s.one(exited(3, 31)).expect(40, isFailed, "four times")

	s = rollout(t, resource.Tracking{FailureThreshold: 30 * time.Second})
	s.one(exited(2, 10)).expect(10, isProgressing, "")
	s.becomes(available).one(running(3, 10, 38, true)).expect(38, isProgressing, "")
	s.expect(40, isProgressing, "")
	s.expect(43, isReady, "")
}

func TestHeldErrors(t *testing.T) {
	for _, c := range []corev1.ContainerStatus{backingOff(5, 1), waiting("InvalidImageName")} {
		s := rollout(t, resource.Tracking{}).one(c)
		s.HoldErrors = true
		s.expect(1, isProgressing, `container "api"`)
		s.expect(900, isProgressing, `container "api"`)
		s.HoldErrors = false
		s.expect(901, isFailed, `container "api"`)
	}
	s := rollout(t, resource.Tracking{}).one(backingOff(5, 1))
	s.HoldErrors = true
	s.expect(2, isProgressing, "")
	s.HoldErrors = false
	s.becomes(available).one(running(6, 1, 50, true)).waits(50, 55, "stay up")
	s.expect(55, isReady, "")
}

func TestBarePodFollowsItsPolicy(t *testing.T) {
	const body = "status: {phase: Running, containerStatuses: [{name: api, restartCount: 3, state: {terminated: {exitCode: 1}}}]}"
	newScene(t, "v1 Pod", body, Options{}).expect(0, isFailed, "four times")
	newScene(t, "v1 Pod", body, written(resource.Tracking{FailuresPerReplica: new(4)})).expect(0, isProgressing, "four times")
}

func BenchmarkObserve(b *testing.B) {
	o := Observation{
		Now: at(1).Time, Object: object(b, deploymentType, "spec: {replicas: 100}, "+rolling),
		ReplicaSets: []*metav1.PartialObjectMetadata{replicaSet("new", "self", "2")},
	}
	for i := range 100 {
		o.Pods = append(o.Pods, pod(fmt.Sprint("p", i), "new", running(0, 0, 0, true)))
	}
	tracker, err := New(Options{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		tracker.Observe(o)
	}
}
