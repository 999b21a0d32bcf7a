package releases_test

import (
	"os"
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
)

func TestEmptyPipePrunesNothing(t *testing.T) {
	s := newSite(t)
	file := t.TempDir() + "/app.yaml"
	s.must(os.WriteFile(file, []byte(configMap("app", "1")), 0o600))
	apply := func(piped string) error {
		set, err := resource.Load([]string{file, "-"}, resource.LoadOptions{Stdin: strings.NewReader(piped)})
		s.must(err)
		_, err = s.tryUntil(t.Context(), deploy.Options{}, set.Resources)
		return err
	}
	s.must(apply(configMap("piped", "1")))
	s.proxy.ResetRequests()
	s.wantError(apply(""), deploy.ErrInvalid, "piped", "stdin holds no object", "--allow-empty")
	s.wantNoWrites()
	s.wantPresent("ConfigMap/piped")
}

func TestOwnerOfAnotherClusterIsRefused(t *testing.T) {
	s := newSite(t)
	ownedBy := func(uid string) string {
		owner := "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + uid + "}], "
		return strings.Replace(configMap("data", "1"), "metadata: {", owner, 1)
	}
	s.create(configMap("owner", "1"))
	s.apply(configMap("data", "1"))
	s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, ownedBy("another-cluster")), "ownerReferences", "ConfigMap owner")
	s.apply(ownedBy(s.uid("ConfigMap/owner")))
	s.wantPresent("ConfigMap/data")
}

func TestIgnoredItemHidesNoOtherDrift(t *testing.T) {
	s := newSite(t)
	ports := func(a, b string) string {
		return `[{"name":"a","port":80,"targetPort":` + a + `},{"name":"b","port":81,"targetPort":` + b + `}]`
	}
	for _, path := range []string{"spec.ports[0].targetPort", "spec.ports[name=a].targetPort"} {
		service := object("v1", "Service", "web", "spec: {ports: "+ports("1", "2")+"}", `planrun.dev/ignore-paths: "`+path+`"`)
		s.apply(service)
		s.edit("Service/web", `{"spec":{"ports":`+ports("7", "2")+`}}`)
		s.noOp(service)
		s.edit("Service/web", `{"spec":{"ports":`+ports("7", "8")+`}}`)
		s.apply(service)
		if got := s.field("Service/web", "spec ports"); !strings.Contains(got, "targetPort:7") || !strings.Contains(got, "targetPort:2") {
			t.Errorf("%s: the ports are %s", path, got)
		}
	}
}

func TestMarksOfWerfAndFluxAgainstWriting(t *testing.T) {
	s := newSite(t)
	const updateOnly = "werf.io/resource-policy: skip-create"
	s.apply(configMap("optional", "1", updateOnly), configMap("held", "1"))
	s.wantGone("ConfigMap/optional")
	s.edit("ConfigMap/held", `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/reconcile":"disabled"}}}`)
	result := s.apply(configMap("optional", "1"), configMap("held", "2"))
	s.wantText(strings.Join(result.Plan.Warnings, "\n"), "held", "may differ from its manifest")
	s.want("ConfigMap/held", "data v", "1")
	s.edit("ConfigMap/held", `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/reconcile":null}}}`)
	s.apply(configMap("optional", "1"), configMap("held", "2"))
	s.want("ConfigMap/held", "data v", "2")
	s.edit("ConfigMap/held", `{"metadata":{"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"Ignore"}}}`)
	s.apply(configMap("optional", "2", updateOnly))
	s.want("ConfigMap/optional", "data v", "2")
	s.wantPresent("ConfigMap/held")
}
