package track

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// at is a moment, in seconds after the run's start.
func at(seconds int) metav1.Time {
	return metav1.NewTime(time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC))
}

// object builds one of generation 2 from "apiVersion Kind" and the inside of a YAML flow mapping.
func object(t testing.TB, kind, body string) *unstructured.Unstructured {
	t.Helper()
	o := map[string]any{"metadata": map[string]any{
		"name": "api", "uid": "self", "generation": int64(2),
		"annotations": map[string]any{revisionAnnotation: "2", "deprecated.daemonset.template.generation": "2"},
	}}
	text, err := yaml.YAMLToJSON([]byte("{" + body + "}"))
	if err == nil {
		err = json.Unmarshal(text, &o)
	}
	if err != nil {
		t.Fatal(err)
	}
	o["apiVersion"], o["kind"], _ = strings.Cut(kind, " ")
	return &unstructured.Unstructured{Object: o}
}

const (
	deploymentType = "apps/v1 Deployment"
	jobType        = "batch/v1 Job"
	rolling        = "status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1}"
	available      = "status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}"
)

func meta(name, owner string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: at(0), OwnerReferences: []metav1.OwnerReference{{UID: types.UID(owner)}}}
}

func replicaSet(name, owner, number string) *metav1.PartialObjectMetadata {
	set := &metav1.PartialObjectMetadata{ObjectMeta: meta(name, owner)}
	set.Annotations = map[string]string{revisionAnnotation: number}
	return set
}

func pod(name, owner string, c corev1.ContainerStatus) *corev1.Pod {
	c.Name, c.Image = "api", "api:2"
	start := at(0)
	p := &corev1.Pod{ObjectMeta: meta(name, owner), Status: corev1.PodStatus{StartTime: &start, ContainerStatuses: []corev1.ContainerStatus{c}}}
	if c.Ready {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return p
}

func exit(second int) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: at(second), FinishedAt: at(second)}}
}

func exited(restarts int32, second int) corev1.ContainerStatus {
	return corev1.ContainerStatus{RestartCount: restarts, State: exit(second)}
}

func waiting(reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "why"}}}
}

func backingOff(restarts int32, second int) corev1.ContainerStatus {
	c := waiting("CrashLoopBackOff")
	c.RestartCount, c.LastTerminationState = restarts, exit(second)
	return c
}

func running(restarts int32, exitedAt, since int, ready bool) corev1.ContainerStatus {
	c := corev1.ContainerStatus{RestartCount: restarts, Ready: ready}
	c.State.Running = &corev1.ContainerStateRunning{StartedAt: at(since)}
	if restarts > 0 {
		c.LastTerminationState = exit(exitedAt)
	}
	return c
}

func event(uid, reason, message string, second int, count int32) []*corev1.Event {
	return []*corev1.Event{{InvolvedObject: corev1.ObjectReference{UID: types.UID(uid)}, Reason: reason, Message: message, LastTimestamp: at(second), Count: count}}
}

// scene is a tracker and what it is shown.
type scene struct {
	Observation
	t       *testing.T
	tracker *Tracker
}

func newScene(t *testing.T, kind, body string, opts Options) *scene {
	t.Helper()
	opts.Started = at(0).Time
	tracker, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return &scene{t: t, tracker: tracker, Observation: Observation{
		Object: object(t, kind, body),
		ReplicaSets: []*metav1.PartialObjectMetadata{
			replicaSet("old", "self", "1"), replicaSet("new", "self", "2"), replicaSet("foreign", "other", "2"),
		},
	}}
}

func written(tracking resource.Tracking) Options {
	return Options{Written: true, Policy: resource.Policy{Tracking: tracking}}
}

func rollout(t *testing.T, tracking resource.Tracking) *scene {
	t.Helper()
	return newScene(t, deploymentType, rolling, written(tracking))
}

func (s *scene) becomes(body string) *scene {
	s.Object = object(s.t, s.Object.GetAPIVersion()+" "+s.Object.GetKind(), body)
	return s
}

// again begins the second look, which comes before a prune and at the end of a deploy.
func (s *scene) again() *scene {
	s.tracker = s.tracker.Again()
	return s
}

func (s *scene) with(pods ...*corev1.Pod) *scene {
	s.Pods = pods
	return s
}

// one gives the new ReplicaSet a single pod.
func (s *scene) one(c corev1.ContainerStatus) *scene { return s.with(pod("p", "new", c)) }

func (s *scene) expect(second int, state readiness.State, reason string) Progress {
	s.t.Helper()
	s.Now = at(second).Time
	p := s.tracker.Observe(s.Observation)
	if p.State != state || !strings.Contains(p.Reason, reason) {
		s.t.Fatalf("at %ds: got %v, want %s with %q", second, p.Verdict, state, reason)
	}
	return p
}

// waits expects an object that is progressing and asks to be looked at again at the second until.
func (s *scene) waits(second, until int, reason string) {
	s.t.Helper()
	if p := s.expect(second, readiness.Progressing, reason); !p.Recheck.Equal(at(until).Time) {
		s.t.Fatalf("at %ds: recheck at %s, want %ds", second, p.Recheck.Sub(at(0).Time), until)
	}
}
