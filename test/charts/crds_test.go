package charts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planrun/planrun/test/testbed"
)

func TestReleasesShareTheCRDsOfAChart(t *testing.T) {
	s := newSite(t)
	other := &site{T: t, cluster: s.cluster, namespace: s.cluster.Namespace(t), dir: s.dir}
	group := testbed.Unique("charts") + ".test"
	crd := "crd/things." + group
	t.Cleanup(func() { s.kubectl("delete", crd, "--ignore-not-found", "--wait=false") })
	// chart has a Thing, if its kind is known. The last of the versions is the stored one.
	chart := func(version, fields string, versions ...string) string {
		var entries []string
		for i, name := range versions {
			entries = append(entries, fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}",
				name, i == len(versions)-1, fields))
		}
		return s.chart(version, strings.ReplaceAll(`-- crds/thing.yaml --
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.GROUP}
spec: {group: GROUP, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [`+strings.Join(entries, ", ")+`]}
-- templates/thing.yaml --
{{ if and (.Capabilities.APIVersions.Has "GROUP/v1/Thing") (not (lookup "GROUP/v1" "Thing" .Release.Namespace "absent")) }}
{apiVersion: GROUP/v1, kind: Thing, metadata: {name: mine}, spec: {a: x}}
{{ end }}
`, "GROUP", group)+configMap("a", "1"))
	}
	const a, ab, abc = "a: {type: string}", "a: {type: string}, b: {type: string}", "a: {type: string}, b: {type: string}, c: {type: string}"
	has := func(versions, field string) {
		t.Helper()
		s.want(crd, ".spec.versions[*].name", versions)
		s.want(crd, ".spec.versions[0].schema.openAPIV3Schema.properties.spec.properties."+field+".type", "string")
	}
	one, two := chart("1.0.0", a, "v1"), chart("2.0.0", ab, "v1", "v2")

	s.apply(one, "--skip-crds")
	s.want(crd, ".kind", "")
	s.exits(0, "uninstall")
	s.apply(one)
	s.want("things."+group+"/mine", ".spec.a", "x")
	s.noOp(one)
	if manifest := s.helm("helm", "get", "manifest", "app"); strings.Contains(manifest, "CustomResourceDefinition") {
		t.Errorf("Helm would delete the CRD:\n%s", manifest)
	}

	s.apply(two)
	has("v1 v2", "b")
	s.noOp(two)
	other.apply(one)
	other.noOp(one)
	s.exits(0, "rollback")
	s.noOp(one)
	has("v1 v2", "b")

	s.wantText(other.apply(chart("1.1.0", abc, "v1")), "also serves v2")
	has("v1 v2", "c")
	s.wantText(other.exits(2, "apply", chart("1.2.0", "b: {type: string}", "v1", "v2")), "--allow-delete")
	has("v1 v2", "a")

	s.apply(s.chart("3.0.0", configMap("a", "1")))
	other.exits(0, "uninstall", "--allow-delete", "crd")
	s.helm("helm", "uninstall", "app")
	s.want(crd, ".metadata.deletionTimestamp", "")
	s.want(crd, ".spec.group", group)
}
