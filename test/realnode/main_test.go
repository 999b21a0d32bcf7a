//go:build realnode

package realnode_test

import (
	"fmt"
	"testing"

	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { scene.Main(m, 6) }

func newScene(t *testing.T) *scene.Scene {
	t.Helper()
	s := scene.New(t)
	if s.Cluster.Mode != testbed.Real {
		t.Fatal("these tests need a real node: run make test-real")
	}
	return s
}

const (
	// neverReady keeps a container from counting as ready in the moment before it exits.
	neverReady = `readinessProbe: {exec: {command: ["false"]}, periodSeconds: 2, failureThreshold: 100}`
	// readyOnFile passes once the container has made /tmp/ready.
	readyOnFile = "readinessProbe: {exec: {command: [cat, /tmp/ready]}, periodSeconds: 1}"
	// mounted keeps /state across restarts.
	mounted = "volumeMounts: [{name: state, mountPath: /state}]"
	// countStarts sets $n to the number of this start.
	countStarts = "echo >>/state/starts; n=$(wc -l </state/starts); "
)

// container runs a shell script; more adds to its fields.
func container(name, script, more string) string {
	return fmt.Sprintf("{name: %s, image: busybox:stable, command: [sh, -c, %q], %s}", name, script, more)
}

func containers(name, script, more string) string {
	return "containers: [" + container(name, script, more) + "]"
}

func template(name, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %s}}, spec: {terminationGracePeriodSeconds: 1, automountServiceAccountToken: false, "+
		"volumes: [{name: state, emptyDir: {}}], %s}}", name, spec)
}

func deployment(name, spec string, annotations ...string) string {
	return scene.Manifest("apps/v1", "Deployment", name,
		fmt.Sprintf("spec: {replicas: 1, selector: {matchLabels: {app: %s}}, template: %s}", name, template(name, spec)), annotations...)
}

func job(name, spec string, annotations ...string) string {
	return scene.Manifest("batch/v1", "Job", name,
		"spec: {backoffLimit: 0, template: "+template(name, "restartPolicy: Never, "+spec)+"}", annotations...)
}
