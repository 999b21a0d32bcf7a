package changes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/test/testbed"
)

const neverReady = `planrun.dev/failed-when: "true"`

func nodePort(name string, port int64, annotations ...string) string {
	return object("v1", "Service", name, fmt.Sprintf("spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}", port), annotations...)
}

// portOf lets the server choose, since node ports are shared by the whole cluster.
func (s *site) portOf(name string) int64 {
	return fields.Map(s.get(nodePort(name, 0)).Object).Maps("spec", "ports")[0].Int("nodePort")
}

func (s *site) wantPort(name string, port int64) {
	s.Helper()
	s.want(nodePort(name, 0), "spec.ports[*].nodePort", fmt.Sprint(port))
}

func TestANodePortPassesToTheRenamedService(t *testing.T) {
	s := newSite(t)
	s.apply(nodePort("old", 0))
	port := s.portOf("old")

	ops := s.plan(nodePort("new", port)).Operations
	at := func(kind operation.Kind) int {
		return slices.IndexFunc(ops, func(op operation.Operation) bool { return op.Kind == kind })
	}
	if at(operation.Delete) < 0 || at(operation.Delete) > at(operation.Create) {
		t.Errorf("the plan does not delete first: %v", ops)
	}

	for failure, broken := range map[string]string{
		"sessionAffinity": strings.Replace(nodePort("new", port), "type:", "sessionAffinity: Sticky, type:", 1),
		"failed-when":     nodePort("new", port, neverReady),
	} {
		s.fails(failure, broken)
		s.wantPort("old", port)
	}
	s.apply(nodePort("new", port))
	s.wantPort("new", port)
	if s.get(nodePort("old", 0)) != nil {
		t.Error("the old Service is left")
	}
}

func TestAKeptServiceKeepsItsPort(t *testing.T) {
	s := newSite(t)
	s.apply(nodePort("old", 0, `planrun.dev/keep: "true"`))
	port := s.portOf("old")
	s.fails("already allocated", nodePort("new", port))
	s.wantPort("old", port)
}

func TestServicesSwapAndPassOnTheirPorts(t *testing.T) {
	s := newSite(t)
	s.apply(nodePort("a", 0), nodePort("b", 0))
	first, second := s.portOf("a"), s.portOf("b")
	s.apply(nodePort("a", first), nodePort("b", second))
	s.apply(nodePort("a", second), nodePort("b", first))
	s.wantPort("a", second)
	s.wantPort("b", first)

	s.fails("failed-when", nodePort("a", 0), nodePort("b", first), nodePort("c", second, neverReady))
	s.wantPort("a", second)
	s.apply(nodePort("a", 0), nodePort("b", first), nodePort("c", second))
	s.wantPort("c", second)
}

func TestAHostPassesOnlyIfItMust(t *testing.T) {
	s := newSite(t)
	ingress := func(name string) string {
		return object("networking.k8s.io/v1", "Ingress", name, "spec: {rules: [{host: shop.example.test}]}", noWait)
	}
	deletedEarly := func(result *deploy.Result) bool {
		i := slices.IndexFunc(result.Plan.Operations, func(op operation.Operation) bool { return op.If == operation.IfInTheWay })
		return !result.Result.Steps[i].Unneeded
	}
	s.apply(ingress("a"))
	if deletedEarly(s.apply(ingress("b"))) {
		t.Error("the old Ingress went first, although both may exist")
	}
	s.admit(ingress("probe"), func(_, after *unstructured.Unstructured) (denial, _ string) {
		_, err := s.cluster.Client.NetworkingV1().Ingresses(s.release.Namespace).Get(t.Context(), "b", metav1.GetOptions{})
		if err == nil && after.GetName() != "b" {
			denial = "the host is taken"
		}
		return denial, ""
	})
	if !deletedEarly(s.apply(ingress("c"))) || s.get(ingress("c")) == nil {
		t.Error("the host has not passed")
	}
}

func TestAHostPortPassesToTheRenamedWorkload(t *testing.T) {
	s := newSite(t)
	// Host ports are shared by the whole cluster, as node ports are.
	s.create(nodePort("reserved", 0))
	port := s.portOf("reserved")
	agent := func(kind, name, protocol, outcome string) string {
		return object("apps/v1", kind, name, fmt.Sprintf(`spec: {selector: {matchLabels: {app: %[1]s}}, template: {
  metadata: {labels: {app: %[1]s}, annotations: {testbed/outcome: %[4]q}},
  spec: {containers: [{name: main, image: x, readinessProbe: {tcpSocket: {port: 80}}, ports: [{containerPort: 80, hostPort: %[2]d, protocol: %[3]s}]}]}}}`, name, port, protocol, outcome))
	}
	old, renamed := agent("Deployment", "old", "TCP", ""), agent("DaemonSet", "new", "TCP", "")
	s.apply(old)

	s.fails("DaemonSet", agent("DaemonSet", "new", "TCP", "fail"))
	testbed.Eventually(t, func() error {
		if live := s.get(old); live == nil || fields.Map(live.Object).Int("status", "readyReplicas") != 1 {
			return fmt.Errorf("the old workload does not serve again: %v", live)
		}
		return nil
	})

	s.apply(renamed)
	if s.want(renamed, "status.numberReady", "1"); s.get(old) != nil {
		t.Error("the old workload is left")
	}

	// A successor that fails before it needs the port stops nothing.
	uid := s.get(renamed).GetUID()
	s.fails("failed-when", strings.Replace(agent("Deployment", "next", "TCP", ""), "annotations: {", "annotations: {"+neverReady+", ", 1))
	s.want(renamed, "metadata.uid", string(uid))
}

func TestAFullQuotaNamesWhatFillsIt(t *testing.T) {
	s := newSite(t)
	quota := object("v1", "ResourceQuota", "q", `spec: {hard: {services: "1"}}`)
	service := func(name string) string { return object("v1", "Service", name, "spec: {ports: [{port: 80}]}") }
	s.apply(service("former"))
	s.apply(quota, service("former"))
	testbed.Eventually(t, func() error {
		if used := fields.Map(s.get(quota).Object).Text("status", "used", "services"); used != "1" {
			return fmt.Errorf("the quota counts %q Services", used)
		}
		return nil
	})
	s.fails("pruned only after a success: Service "+s.release.Namespace+"/former", quota, service("latter"))
	s.want(service("former"), "metadata.name", "former")
}

func TestAFailedInstallCanBeUninstalled(t *testing.T) {
	t.Parallel()
	hook := func(pod string, annotations ...string) string {
		return object("batch/v1", "Job", "tidy", "spec: {template: {spec: {"+pod+" restartPolicy: Never, containers: [{name: main, image: x}]}}}",
			append(annotations, "helm.sh/hook: pre-delete")...)
	}
	for name, hook := range map[string]string{"the hook lacks its account": hook("serviceAccountName: tidier,"), "the hook fails": hook("", neverReady)} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.fails("failed-when", configMap("", neverReady), object("v1", "ServiceAccount", "tidier", "", "planrun.dev/after: ConfigMap/c"), hook)
			result, err := s.deployer.Uninstall(t.Context(), s.release, patiently)
			s.must(err)
			if s.get(configMap("")) != nil || !strings.Contains(strings.Join(result.Warnings, ""), "tidy") {
				t.Errorf("want the objects gone, and a warning about the hook; got %q", result.Warnings)
			}
		})
	}
}

func TestAUserWhoseRightsAreTheReleasesUninstallsIt(t *testing.T) {
	s := newSite(t)
	user := s.cluster.User(t, s.release.Namespace)
	accounts, err := s.cluster.Client.RbacV1().RoleBindings(s.release.Namespace).List(t.Context(), metav1.ListOptions{})
	s.must(err)
	const rbac = "rbac.authorization.k8s.io"
	manifests := []string{
		configMap("a: x"), workload("", "", ""), object(rbac+"/v1", "Role", "all", `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`),
		object(rbac+"/v1", "RoleBinding", "all", "roleRef: {apiGroup: "+rbac+", kind: Role, name: all}\nsubjects: [{kind: ServiceAccount, name: "+accounts.Items[0].Name+"}]"),
	}
	s.apply(manifests...)
	testbed.Eventually(t, func() error {
		answer, err := user.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.release.Namespace, Verb: "list", Resource: "secrets"}},
		}, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return fmt.Errorf("the binding is not in force: %s", answer.Status.Reason)
		}
		return err
	})
	_, err = s.as(user).deployer.Uninstall(t.Context(), s.release, patiently)
	s.must(err)
	testbed.Eventually(t, func() error {
		for _, manifest := range append(manifests, object("coordination.k8s.io/v1", "Lease", "planrun.app", ""), object("v1", "Secret", "sh.helm.release.v1.app.v1", "")) {
			if s.get(manifest) != nil {
				return fmt.Errorf("this is left:\n%s", manifest)
			}
		}
		return nil
	})
}
