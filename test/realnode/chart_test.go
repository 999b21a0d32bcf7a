//go:build realnode

package realnode_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestATestShowsItsLogs(t *testing.T) {
	s := newScene(t)
	planrun := func(stdin string, args ...string) testbed.Output {
		return s.Cluster.Run(t, stdin, testbed.Binary(t), append(args, "-r", "app", "-n", s.Release.Namespace)...)
	}
	check := func(name, script string) string {
		return scene.Manifest("v1", "Pod", name, "spec: {restartPolicy: Never, automountServiceAccountToken: false, "+containers("main", script, "")+"}", "helm.sh/hook: test")
	}
	manifests := strings.Join([]string{scene.Manifest("v1", "ConfigMap", "a", ""), check("a-good", "echo all is well"), check("b-bad", "echo no answer; exit 3")}, "\n---\n")
	if out := planrun(manifests, "apply", "-"); out.Code != 0 {
		t.Fatal(out.Stderr)
	}
	if out := planrun("", "test"); out.Code != 1 || !strings.Contains(out.Stderr, "all is well") || !strings.Contains(out.Stderr, "no answer") {
		t.Errorf("exit code %d:\n%s", out.Code, out.Stderr)
	}
}
