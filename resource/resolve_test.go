package resource_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/planrun/planrun/resource"
)

func TestResolve(t *testing.T) {
	given := mustRead(t, `
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a, namespace: other}}
- {apiVersion: x.io/v1, kind: Declared, metadata: {name: a}}
- {apiVersion: x.io/v1, kind: Served, metadata: {name: a}}
- {apiVersion: x.io/v1, kind: Unknown, metadata: {name: a}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: d}, spec: {group: x.io, scope: Cluster, names: {kind: Declared}}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: s}, spec: {group: x.io, scope: Namespaced, names: {kind: Served}}}
`)
	known := resource.Scopes{{Group: "x.io", Kind: "Served"}: false}
	set, err := resource.Resolve(given, "shop", known)
	if err != nil {
		t.Fatal(err)
	}
	again, _ := resource.Resolve(set.Resources, "elsewhere", known)
	for i, want := range []string{"shop", "other", "", "", "", "shop", "", ""} {
		r := set.Resources[i]
		if r.ID.Namespace != want || r.Object.GetNamespace() != want || again.Resources[i].Object != r.Object {
			t.Errorf("%s: want namespace %q, and no second copy", r.ID, want)
		}
	}
	if given[0].Object.GetNamespace() != "" || given[2].Object.GetNamespace() != "other" {
		t.Error("the input was changed")
	}
}

func TestResolveDuplicates(t *testing.T) {
	set, err := resource.Resolve(mustRead(t, yamlB+"---\n"+yamlB+"  namespace: shop\n"), "shop", nil)
	if err != nil || len(set.Resources) != 1 || len(set.Warnings) != 1 {
		t.Errorf("identical: %v, %v", set, err)
	}
	_, err = resource.Resolve(mustRead(t, yamlB+"---\n"+strings.Replace(yamlB, "v1", "v2", 1)), "shop", nil)
	if !errors.Is(err, resource.ErrInvalid) || !strings.HasPrefix(err.Error(), "f.yaml:6: ConfigMap shop/b: also defined, differently, at f.yaml:1") {
		t.Errorf("different: %v", err)
	}
}

func TestSelector(t *testing.T) {
	web := resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	service := resource.ID{Kind: "Service", Namespace: "shop", Name: "web"}
	policy := resource.ID{Group: "x.io", Kind: "Policy", Name: "system:a.b"}
	for text, want := range map[string]resource.ID{
		"Deployment": web, "deploy/web": web, "DEPLOYMENTS.apps/shop/web": web, "deployments.v1.apps/web": web,
		"svc": service, "Service.core/web": service, "services.v1/web": service, "policies.x.io/system:a.b": policy,
		"Deployment.core": {}, "Deployment/other/web": {}, "Deployment/api": {}, "ServiceAccount": {}, "Dep": {},
	} {
		s, err := resource.ParseSelector(text)
		if again, _ := resource.ParseSelector(s.String()); err != nil || again != s {
			t.Errorf("%s: %v, printed as %s", text, err, s)
		}
		for _, id := range []resource.ID{web, service, policy} {
			if s.Matches(id) != (id == want) {
				t.Errorf("%s matches %s: %v", text, id, id != want)
			}
		}
	}
	for _, text := range []string{"", "/a", "Job/", "Job//a", "a/b/c/d", "Job a", "Job./a", ".apps", "Job/*", "Job/a,Job"} {
		if _, err := resource.ParseSelector(text); !errors.Is(err, resource.ErrInvalid) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
