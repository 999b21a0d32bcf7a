package track

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

const (
	widgetType = "example.com/v1 Widget"
	saysReady  = "status: {phase: Ready}"
)

// stamped gives metadata in which the spec and the status were last written at those seconds.
func stamped(generation, spec, status int) string {
	entry := "{manager: %s, operation: %s, subresource: '%s', time: '%s', fieldsV1: {'f:%s': {}}}"
	return fmt.Sprintf("metadata: {name: api, uid: self, generation: %d, resourceVersion: '50', annotations: {%s: '2'}, managedFields: [%s, %s]}, ",
		generation, revisionAnnotation, fmt.Sprintf(entry, "planrun", "Apply", "", at(spec).Format(time.RFC3339), "spec"),
		fmt.Sprintf(entry, "operator", "Update", "status", at(status).Format(time.RFC3339), "status"))
}

// changed is a widget whose spec this run has changed, at second 0.
func changed(t *testing.T, status string) *scene {
	t.Helper()
	return newScene(t, widgetType, stamped(2, 0, -60)+status, Options{Written: true, Before: object(t, widgetType, stamped(1, -70, -60)+status)})
}

// owns gives the object a Deployment whose spec is from that second, with one pod as old.
func (s *scene) owns(second int, status string, c corev1.ContainerStatus) *scene {
	p := pod("p", "new", c)
	p.CreationTimestamp, p.ResourceVersion = at(second), "40"
	s.Owned = []Owned{{Observation: Observation{
		Object: object(s.t, deploymentType, stamped(2, second, second)+status), Pods: []*corev1.Pod{p},
		ReplicaSets: []*metav1.PartialObjectMetadata{replicaSet("new", "self", "2")},
	}}}
	return s
}

func TestEvidenceThatAStatusAnswersTheWrite(t *testing.T) {
	s := changed(t, saysReady)
	s.waits(0, 12, "before this change")
	s.becomes(stamped(2, 0, 8)+"status: {phase: Ready, size: 2}").expect(8, isReady, "")

	// The controller answered between the write and the first look.
	opts := Options{Written: true, Reply: object(t, widgetType, saysReady)}
	newScene(t, widgetType, "status: {phase: Ready, size: 2}", opts).expect(0, isReady, "")

	s = changed(t, saysReady).owns(-60, available, running(0, 0, -60, true))
	s.waits(0, 12, "before this change")
	s.owns(5, rolling, running(0, 0, 5, false)).expect(5, isProgressing, "its Deployment api: 0 of 1")
	s.owns(5, available, running(0, 0, 5, true)).expect(6, isReady, "")

	labelled := Options{Written: true, Before: object(t, widgetType, stamped(2, -70, -60)+saysReady)}
	s = newScene(t, widgetType, stamped(2, 0, -60)+saysReady, labelled)
	s.expect(0, isReady, "")
	s.again().expect(1, isReady, "")

	s = changed(t, saysReady)
	s.expect(0, isProgressing, "")
	s.expect(12, readiness.Unknown, "unverified")
	s.again().expect(13, readiness.Unknown, "unverified")
}

func TestAStatusThatSomebodyElsesWriteOutdated(t *testing.T) {
	newScene(t, widgetType, stamped(2, -70, -60)+saysReady, Options{}).expect(0, isReady, "")
	newScene(t, widgetType, stamped(1, -5, -60)+saysReady, Options{}).expect(0, isReady, "")
	newScene(t, widgetType, stamped(2, -5, -60)+saysReady, Options{}).waits(0, 7, "before this change")
	newScene(t, widgetType, stamped(2, -50, -60)+saysReady, Options{}).expect(0, readiness.Unknown, "older than its spec")
	newScene(t, widgetType, stamped(2, -5, -60)+saysReady, Options{Once: true}).expect(0, readiness.Unknown, "older than its spec")
	condition := "status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '" + at(-1).Format(time.RFC3339) + "'}]}"
	newScene(t, widgetType, stamped(2, -5, -60)+condition, Options{}).expect(0, isReady, "")
}

func TestGraceStartsWhenTheOperatorIsUp(t *testing.T) {
	s := newScene(t, widgetType, "spec: {size: 1}", Options{Written: true})
	s.OperatorStarting = true
	s.expect(0, isProgressing, "its operator")
	s.expect(300, isProgressing, "its operator")
	s.OperatorStarting = false
	s.waits(301, 305, "waiting for a status")
}

func TestOwnedWorkloads(t *testing.T) {
	const current = "status: {observedGeneration: 2, phase: Ready}"
	const starting = "status: {observedGeneration: 2, phase: Starting}"
	p := changed(t, current).owns(1, rolling, exited(2, 14)).expect(14, isFailed, `its Deployment api: container "api" exited 1, three times`)
	if p.Container != "api" || p.Pods[0].Name != "p" {
		t.Errorf("blames %q in %v", p.Container, p.Pods)
	}
	newScene(t, widgetType, starting, Options{}).owns(-600, rolling, backingOff(9, -5)).expect(0, isFailed, "its Deployment api")

	// The change may be the fix, and the same second must not be mistaken for a later one.
	for _, second := range []int{-600, 0} {
		s := changed(t, starting).owns(second, rolling, backingOff(9, 0))
		s.waits(0, 30, "exited 1")
		s.expect(30, isFailed, "exited 1")
	}
	s := changed(t, starting).owns(-600, rolling, backingOff(9, -5))
	s.expect(0, isProgressing, "exited 1")
	s.becomes(current).owns(9, available, running(0, 0, 9, true)).expect(10, isReady, "")

	s = newScene(t, widgetType, stamped(1, 0, 0)+"spec: {}", Options{Written: true}).owns(1, available, running(0, 0, 1, true))
	s.expect(0, isProgressing, "waiting for a status")
	s.expect(5, isReady, "workloads that it owns")

	for name, weaken := range map[string]func(*scene){
		"an earlier revision": func(s *scene) { s.Owned[0].Indirect = true },
		"a guess":             func(s *scene) { s.Owned[0].Presumed = true },
		"a failed Job": func(s *scene) {
			s.Owned[0].Object = object(t, jobType, "status: {failed: 7, conditions: [{type: Failed, status: 'True'}]}")
		},
	} {
		t.Run(name+" does not overrule a ready owner", func(t *testing.T) {
			s := newScene(t, widgetType, stamped(2, -70, -60)+current, Options{}).owns(-600, rolling, backingOff(9, -5))
			weaken(s)
			s.expect(0, isReady, "")
		})
	}
	own := Options{Policy: resource.Policy{Tracking: resource.Tracking{ReadyWhen: "true"}}}
	newScene(t, widgetType, current, own).owns(-600, rolling, backingOff(9, -5)).expect(0, isReady, "")
}

func TestCanaryIsJudgedByWhatItPromoted(t *testing.T) {
	canary := func(phase string, decided, written int, image string) *scene {
		s := newScene(t, "flagger.app/v1beta1 Canary", fmt.Sprintf(
			"spec: {analysis: {interval: 10s}}, status: {phase: %s, lastTransitionTime: '%s', conditions: [{type: Promoted, lastUpdateTime: '%s'}]}",
			phase, at(0).Format(time.RFC3339), at(decided).Format(time.RFC3339)), Options{})
		const template = "spec: {template: {metadata: {labels: {app: api%s}, %s}, spec: {containers: [{image: %s}]}}}"
		s.Copies = []Copy{{
			Original: object(t, deploymentType, stamped(2, written, written)+fmt.Sprintf(template, "", "", image)),
			Primary:  object(t, deploymentType, fmt.Sprintf(template, "-primary", "annotations: {flagger-id: x}", "v1")),
		}}
		return s
	}
	canary("Succeeded", -60, 0, "v1").expect(0, isReady, "")
	s := canary("Succeeded", -60, 0, "v2")
	s.waits(0, 20, "analysis of the change to Deployment api")
	s.expect(20, readiness.Unknown, "no analysis has started")
	// The change arrived while the one before it was being promoted.
	canary("Succeeded", 0, -30, "v2").waits(0, 20, "analysis of the change")

	canary("Failed", -60, -90, "v2").expect(0, isFailed, "canary Failed")
	canary("Failed", -60, 0, "v3").waits(0, 20, "analysis of the change")
	canary("Failed", -60, 0, "v1").expect(0, isReady, "taken back")

	for written, want := range map[int]readiness.State{-90: isFailed, 0: isProgressing} {
		s = canary("Failed", -60, written, "v1")
		s.Copies[0].Primary = nil
		s.expect(0, want, "canary Failed")
	}

	s = canary("Succeeded", -60, -90, "v1")
	s.Copies = append(s.Copies, Copy{Original: object(t, "v1 ConfigMap", stamped(0, 0, 0)+"data: {a: new}"), Primary: object(t, "v1 ConfigMap", "data: {a: old}")})
	s.waits(0, 20, "change to ConfigMap api")
	s.Copies[1] = Copy{Err: errors.New("forbidden")}
	s.expect(1, readiness.Unknown, "forbidden")
}
