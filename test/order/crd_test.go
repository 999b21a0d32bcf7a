package order_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func (s *site) crd(group, kind, properties string) string {
	plural := strings.ToLower(kind) + "s"
	s.removeLater("crd/" + plural + "." + group)
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group, fmt.Sprintf(`spec:
  group: %s
  scope: Namespaced
  names: {kind: %s, plural: %s}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}`, group, kind, plural, properties))
}

func TestCRDAndItsObjectsInOneRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	group := testbed.Unique("order") + ".example.com"
	const size, colour = "size: {type: integer}", ", colour: {type: string}"

	s.apply(object(group+"/v1", "Widget", "a", "size: 1"), s.crd(group, "Widget", size))
	s.inOrder("patch customresourcedefinitions/widgets."+group, "patch widgets/a")

	// A second kind in a group that discovery has seen, and a new field of the first.
	s.apply(object(group+"/v1", "Widget", "a", "size: 1\ncolour: red"), object(group+"/v1", "Gadget", "b", "size: 2"),
		s.crd(group, "Widget", size+colour), s.crd(group, "Gadget", size))
	if got := s.kubectl("get", "widgets."+group+"/a", "gadgets."+group+"/b", "-o", "jsonpath={.items[*].size} {.items[0].colour}"); got != "1 2 red" {
		t.Errorf("the objects hold %q", got)
	}
}

func TestUninstallRemovesObjectsWhileTheirOperatorLives(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	group := testbed.Unique("order") + ".example.com"
	s.apply(
		s.crd(group, "Widget", ""),
		"apiVersion: "+group+"/v1\nkind: Widget\nmetadata: {name: a, finalizers: [example.com/drain]}",
		deployment("operator", "serviceAccountName: operator"),
		object("v1", "ServiceAccount", "operator", ""),
		object("rbac.authorization.k8s.io/v1", "Role", "operator", "rules: [{apiGroups: ["+group+"], resources: [widgets], verbs: ['*']}]"),
		object("rbac.authorization.k8s.io/v1", "RoleBinding", "operator",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}\nsubjects: [{kind: ServiceAccount, name: operator}]"),
	)
	consent := []resource.Selector{{Kind: "CustomResourceDefinition"}}

	// Nothing removes the finalizer, so the uninstall can only time out.
	testbed.Eventually(t, func() error {
		_, err := s.deployer.Uninstall(t.Context(), s.release, deploy.Options{Timeout: 2 * time.Second, Shape: plan.Shape{AllowDelete: consent}})
		if !errors.Is(err, deploy.ErrTimedOut) {
			t.Fatalf("want a time-out, got %v", err)
		}
		if !strings.Contains(err.Error(), "example.com/drain") {
			return fmt.Errorf("the time-out does not name the finalizer: %w", err)
		}
		return nil
	})
	s.kubectl("get", "deployment/operator", "serviceaccount/operator", "role/operator", "rolebinding/operator", "crd/widgets."+group)
	if got := s.kubectl("get", "widgets."+group+"/a", "-o", "jsonpath={.metadata.finalizers}"); !strings.Contains(got, "drain") {
		t.Fatalf("the finalizer was stripped: %q", got)
	}

	s.kubectl("patch", "widgets."+group+"/a", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	if _, err := s.deployer.Uninstall(t.Context(), s.release, deploy.Options{Shape: plan.Shape{AllowDelete: consent}}); err != nil {
		t.Fatal(err)
	}
	s.inOrder("delete widgets/a", "delete deployments/operator", "delete rolebindings/operator", "delete roles/operator")
	s.inOrder("delete widgets/a", "delete customresourcedefinitions/widgets."+group)
	if patches := s.proxy.Requests().Where(proxy.Match{Verb: "patch", Resource: "widgets", If: func(r proxy.Request) bool { return r.Status < 300 }}); len(patches) != 1 {
		t.Errorf("want only the apply to write to the object:\n%s", patches)
	}
}
