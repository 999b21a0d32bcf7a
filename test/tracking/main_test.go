// Package tracking_test checks on a real API server that a deploy is never wrong
// about "ready", and says why it failed. Where a pod must do more than the
// simulated node can, it is left pending and the test writes its status.
package tracking_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/test/scene"
)

func TestMain(m *testing.M) { scene.Main(m, 12) }

// How pods behave on the simulated node.
const (
	works = "work"
	fails = "fail"
	hangs = "hang"
)

var manifest = scene.Manifest

// probe spares a test the seconds for which a container without one must stay up.
const probe = ", readinessProbe: {tcpSocket: {port: 80}}"

// template is a pod template; spec adds to its spec.
func template(name, outcome, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %s}, annotations: {testbed/outcome: %s}}, "+
		"spec: {containers: [{name: main, image: app%s}], %s}}", name, outcome, probe, spec)
}

// workload is a controller of pods; spec adds to its spec.
func workload(kind, name, template, spec string, annotations ...string) string {
	return manifest("apps/v1", kind, name,
		fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s, %s}", name, template, spec), annotations...)
}

func deployment(name, outcome string, annotations ...string) string {
	return workload("Deployment", name, template(name, outcome, ""), "", annotations...)
}

func job(name, outcome, spec string, annotations ...string) string {
	return manifest("batch/v1", "Job", name,
		fmt.Sprintf("spec: {backoffLimit: 0, template: %s, %s}", template(name, outcome, "restartPolicy: Never"), spec), annotations...)
}

func pod(name, outcome, spec string, annotations ...string) string {
	return manifest("v1", "Pod", name, "spec: {containers: [{name: main, image: app"+probe+"}], "+spec+"}",
		append(annotations, "testbed/outcome: "+outcome)...)
}

func configMap(name string, annotations ...string) string {
	return manifest("v1", "ConfigMap", name, "data: {a: b}", annotations...)
}

func withImage(manifest, image string) string {
	return strings.ReplaceAll(manifest, "image: app", "image: "+image)
}

// podStatus is the status of a pod whose one container is in the given state.
func podStatus(ready bool, restarts int, state, last string) string {
	return fmt.Sprintf(`{phase: Running, conditions: [{type: Ready, status: %q}], `+
		`containerStatuses: [{name: main, image: app, imageID: "", ready: %t, restartCount: %d, state: {%s}, lastState: {%s}}]}`,
		map[bool]string{true: "True", false: "False"}[ready], ready, restarts, state, last)
}

// The statuses name no start time, which a "hang" pod does without.

func serving() string {
	return podStatus(true, 0, fmt.Sprintf("running: {startedAt: %q}", time.Now().UTC().Format(time.RFC3339)), "")
}

func crashed(times int) string {
	return podStatus(false, times-1, "waiting: {reason: CrashLoopBackOff}", "terminated: {exitCode: 1, reason: Error}")
}

// recovered is a container that has been up for a minute since its last crash.
func recovered(crashes int) string {
	return podStatus(true, crashes, fmt.Sprintf("running: {startedAt: %q}", time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)),
		"terminated: {exitCode: 1, reason: Error}")
}

func waiting(reason, message string) string {
	return podStatus(false, 0, fmt.Sprintf("waiting: {reason: %s, message: %q}", reason, message), "")
}
