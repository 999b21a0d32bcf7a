//go:build realnode

package realnode_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

// The pod has no kubeconfig and names no namespace: both come from its service account.
func TestTheProgramDeploysFromInsideAPod(t *testing.T) {
	s := newScene(t)
	server, err := url.Parse(s.Cluster.Config().Host)
	s.Must(err)
	// The image has no C library, and the program may be linked against the host's.
	var volumes, mounts []string
	for i, path := range []string{testbed.Binary(t), "/lib", "/lib64"} {
		if _, err := os.Stat(path); err == nil {
			volumes = append(volumes, fmt.Sprintf("{name: v%d, hostPath: {path: %q}}", i, path))
			mounts = append(mounts, fmt.Sprintf("{name: v%d, mountPath: %q, readOnly: true}", i, path))
		}
	}
	made := scene.Manifest("v1", "ConfigMap", "made-inside", "")
	// Without kube-proxy, the API server is only on the node's loopback.
	env := fmt.Sprintf("env: [{name: KUBERNETES_SERVICE_HOST, value: %q}, {name: KUBERNETES_SERVICE_PORT, value: %q}, {name: MANIFEST, value: %q}]",
		server.Hostname(), server.Port(), made)
	script := fmt.Sprintf(`echo "$MANIFEST" | %q apply - -r inner`, testbed.Binary(t))
	const rbac = "rbac.authorization.k8s.io/v1"

	s.Apply(
		scene.Manifest("v1", "ServiceAccount", "deployer", ""),
		scene.Manifest(rbac, "Role", "deployer", `rules: [{apiGroups: ["", coordination.k8s.io], resources: [configmaps, secrets, leases], verbs: ["*"]}]`),
		scene.Manifest(rbac, "RoleBinding", "deployer",
			"roleRef: {kind: Role, name: deployer}\nsubjects: [{kind: ServiceAccount, name: deployer}]"),
		scene.Manifest("batch/v1", "Job", "deployer", fmt.Sprintf(
			"spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, hostNetwork: true, serviceAccountName: deployer, volumes: [%s], %s}}}",
			strings.Join(volumes, ", "), containers("planrun", script, env+", volumeMounts: ["+strings.Join(mounts, ", ")+"]"))),
	).Succeeds().Sees("Release " + s.Release.Namespace + "/inner deployed")
	if !s.Exists(made) {
		t.Error("the ConfigMap is not in the pod's namespace")
	}
}
