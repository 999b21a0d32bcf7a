package track

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

func TestImagePulls(t *testing.T) {
	s := rollout(t, resource.Tracking{})
	for second, reason := range []string{"ErrImagePull", "ErrImagePull", "ImagePullBackOff", "ErrImagePull", "ImagePullBackOff"} {
		s.Events = event("p", "Failed", "Failed to pull image: denied", second, int32(1+second/3))
		s.one(waiting(reason)).expect(second, isProgressing, `cannot pull image "api:2"`)
	}
	s.one(waiting("ErrImagePull")).expect(30, isFailed, "denied")

	s = rollout(t, resource.Tracking{}).one(waiting("ImagePullBackOff"))
	s.waits(0, 60, "cannot pull")
	s.expect(60, isFailed, "cannot pull")
}

func TestTroublesThatMayPass(t *testing.T) {
	const short = "status: {observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True', message: exceeded quota}]}"
	old := pod("db-0", "self", backingOff(9, -5))
	for reason, build := range map[string]func() *scene{
		"cannot be configured": func() *scene { return rollout(t, resource.Tracking{}).one(waiting("CreateContainerConfigError")) },
		"exceeded quota":       func() *scene { return rollout(t, resource.Tracking{}).becomes(short) },
		"no such account": func() *scene {
			s := newScene(t, jobType, "", Options{Written: true})
			s.Events = event("self", "FailedCreate", "no such account", 0, 1)
			return s
		},
		"until it is deleted": func() *scene {
			return newScene(t, "apps/v1 StatefulSet", "status: {observedGeneration: 2, updateRevision: b}", Options{}).with(old)
		},
	} {
		s := build()
		s.waits(0, 60, reason)
		s.expect(60, isFailed, reason)
	}
	s := rollout(t, resource.Tracking{FailureThreshold: 3 * time.Minute}).one(waiting("CreateContainerConfigError"))
	s.waits(0, 180, "")
	s.becomes(available).one(running(0, 0, 170, true)).expect(170, isReady, "")
}

func TestRefusalEndsWithTheFirstPod(t *testing.T) {
	s := newScene(t, jobType, "", Options{Written: true})
	s.Events = event("self", "FailedCreate", "no such account", 0, 1)
	s.expect(0, isProgressing, "no such account")
	s.with(pod("p", "self", running(0, 0, 1, true))).becomes("status: {active: 1}").expect(100, isProgressing, "running")
}

func TestMissingMount(t *testing.T) {
	s := rollout(t, resource.Tracking{}).one(waiting("ContainerCreating"))
	s.Events = event("p", "FailedMount", `secret "tls" not found`, 0, 1)
	s.waits(0, 150, `secret "tls" not found`)
	s.Events = event("p", "FailedMount", `secret "tls" not found`, 64, 8)
	s.expect(64, isFailed, "cannot mount")
}

func TestUnschedulableIsNoFailureUntilSilence(t *testing.T) {
	p := &corev1.Pod{ObjectMeta: meta("p", "new")}
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no cpu"}}
	s := rollout(t, resource.Tracking{}).with(p)
	s.waits(0, 240, "no cpu")
	s.waits(90, 240, "no cpu")
	s.Events = event("p", "FailedScheduling", "no cpu", 100, 2)
	s.waits(100, 340, "no cpu")
	s.expect(340, isFailed, "no activity for 4m0s: new pod p cannot be scheduled: no cpu")
}

func TestReadinessProbe(t *testing.T) {
	p := pod("p", "new", running(0, 0, 0, false))
	p.Spec.Containers = []corev1.Container{{Name: "api", ReadinessProbe: &corev1.Probe{InitialDelaySeconds: 5, PeriodSeconds: 1}}}
	for until, tracking := range map[int]resource.Tracking{
		125: {},
		11:  {FailuresPerReplica: new(1)},
		209: {IgnoreProbeFailures: map[string]time.Duration{"api": 200 * time.Second}},
	} {
		s := rollout(t, tracking).with(p)
		s.Events = event("p", "Unhealthy", "Readiness probe failed: status 503", 0, 50)
		s.waits(0, until, "readiness probe: status 503")
		s.expect(until, isFailed, "readiness probe: status 503")
	}
}

func TestProgressDeadline(t *testing.T) {
	timedOut := func(set string, second int) string {
		return "spec: {progressDeadlineSeconds: 100}, status: {observedGeneration: 2, updatedReplicas: 1, replicas: 1, conditions: [{type: Progressing," +
			` reason: ProgressDeadlineExceeded, message: 'ReplicaSet "` + set + `" has timed out', lastUpdateTime: '` + at(second).Format(time.RFC3339) + "'}]}"
	}
	rollout(t, resource.Tracking{}).becomes(timedOut("new", 100)).expect(100, isFailed, "progress deadline")

	s := rollout(t, resource.Tracking{}).becomes(timedOut("old", -9))
	s.waits(0, 100, "0 of 1")
	s.becomes(available).expect(50, isReady, "")

	s = rollout(t, resource.Tracking{}).becomes(timedOut("new", -9))
	s.waits(0, 30, "0 of 1")
	s.expect(30, isFailed, "progress deadline")

	s = newScene(t, deploymentType, timedOut("new", -9), Options{})
	s.waits(0, 2, "")
	s.expect(2, isFailed, "progress deadline")
}

func TestJobs(t *testing.T) {
	const going = "metadata: {uid: self, deletionTimestamp: now}, "
	ended := pod("p", "self", exited(0, 1))
	ended.Status.Phase = corev1.PodFailed
	newScene(t, jobType, going+"status: {conditions: [{type: Complete, status: 'True'}]}", Options{}).expect(1, isReady, "completed")
	newScene(t, jobType, going+"status: {conditions: [{type: Failed, status: 'True'}]}", Options{}).with(ended).
		expect(1, isFailed, `container "api" exited 1; the Job gave up`)
	newScene(t, jobType, going+"status: {active: 1}", Options{}).expect(1, readiness.Terminating, "")
	newScene(t, jobType, "spec: {suspend: true}", Options{}).expect(0, readiness.Suspended, "")
	newScene(t, jobType, "spec: {suspend: true}", Options{Hook: true}).expect(0, isProgressing, "has not run")
}

func TestTimeLimits(t *testing.T) {
	silent := func(tracking resource.Tracking) *scene {
		return newScene(t, jobType, "status: {active: 1}", written(tracking)).with(pod("p", "self", running(0, 0, 0, true)))
	}
	s := silent(resource.Tracking{})
	s.expect(0, isProgressing, "running")
	s.expect(3600, isProgressing, "running")

	s = silent(resource.Tracking{NoActivityTimeout: time.Minute})
	s.waits(0, 60, "")
	s.LastLog = at(50).Time
	s.waits(60, 110, "")
	s.expect(110, isFailed, "no activity for 1m0s")

	s = silent(resource.Tracking{Timeout: time.Minute})
	s.waits(100, 160, "")
	s.expect(160, isFailed, "time-out of 1m0s: running")
}

func TestCustomResources(t *testing.T) {
	const kind, spec = "example.com/v1 Widget", "spec: {size: 1}"
	s := newScene(t, kind, spec, Options{Written: true})
	s.waits(0, 5, "waiting for a status")
	s.expect(5, readiness.Unknown, "unverified")
	newScene(t, kind, spec, Options{}).expect(0, readiness.Unknown, "unverified")
	newScene(t, kind, spec, Options{Written: true, NoStatus: true}).expect(0, isReady, "no status")
	newScene(t, kind, "status: {observedGeneration: '2', phase: Ready}", Options{Written: true}).expect(0, isReady, "")

	s = newScene(t, kind, "status: {phase: Ready}", Options{Written: true})
	s.waits(0, 12, "before this change")
	s.expect(12, readiness.Unknown, "unverified: its status is older than its spec")
	s = newScene(t, kind, "status: {phase: Failed}", Options{Written: true})
	s.waits(0, 30, "before this change")
	s.becomes("status: {phase: Ready}").expect(1, isReady, "")

	s = newScene(t, kind, spec, written(resource.Tracking{ReadyWhen: "status.up == 1"}))
	s.expect(9, isProgressing, "status.up")
	s.becomes("status: {up: 1}").expect(10, isReady, "")
	s = newScene(t, kind, "status: {observedGeneration: 2, phase: Ready}", written(resource.Tracking{FailedWhen: "status.bad"}))
	s.expect(0, isReady, "phase")
	s.becomes("status: {bad: true}").expect(1, isFailed, "failed-when")
}

func TestClaimThatWaitsForItsConsumer(t *testing.T) {
	s := newScene(t, "v1 PersistentVolumeClaim", "status: {phase: Pending}", Options{})
	s.Events = event("self", "ProvisioningFailed", "no such class", 0, 1)
	s.expect(0, isProgressing, "no such class")
	s.WaitsForConsumer = true
	s.expect(0, isReady, "when a pod uses it")
}

func TestStaticAndSelectors(t *testing.T) {
	for _, c := range []struct {
		kind, body string
		static     bool
		selectors  string
	}{
		{"v1 ConfigMap", "", true, ""},
		{"v1 Service", "spec: {selector: {app: a}}", true, ""},
		{"v1 Service", "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: x}]}}", false, ""},
		{"v1 Pod", "", false, ""},
		{"example.com/v1 Widget", "data: {}", false, ""},
		{deploymentType, "spec: {replicas: 0, selector: {matchLabels: {app: a}}}", false, "app=a"},
		{deploymentType, "spec: {selector: 5}", false, ""},
		{jobType, "", false, "job-name=api"},
		{"v1 ReplicationController", "spec: {template: {metadata: {labels: {app: a}}}}", false, "app=a"},
		{"apps.openshift.io/v1 DeploymentConfig", "", false, "deploymentconfig=api " + deployerLabel},
	} {
		o := object(t, c.kind, c.body)
		r := resource.Resource{Object: o, ID: resource.ID{Group: o.GroupVersionKind().Group, Kind: o.GetKind()}}
		var selectors []string
		for _, selector := range PodSelectors(o) {
			selectors = append(selectors, metav1.FormatLabelSelector(selector))
		}
		if got := strings.Join(selectors, " "); Static(r, nil) != c.static || got != c.selectors {
			t.Errorf("%+v: static %t, selectors %q", c, Static(r, nil), got)
		}
		if r.Policy.Tracking.ReadyWhen = "true"; Static(r, nil) {
			t.Errorf("%s with a rule of its own is static", c.kind)
		}
	}
}
