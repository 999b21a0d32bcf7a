package releases_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/proxy"
)

var adopt = deploy.Options{Shape: plan.Shape{Adopt: true}}

func TestAdoptFromKubectl(t *testing.T) {
	t.Parallel()
	for _, side := range []string{"--server-side=false", "--server-side=true"} {
		t.Run(side, func(t *testing.T) {
			s := newSite(t)
			theirs := joined([]string{
				object("v1", "ConfigMap", "a", "data: {v: '1', dropped: x}"), deployment("web", "v1", ""),
				object("v1", "Secret", "login", "stringData: {old: shopkeeper}"),
			})
			if out := s.cluster.Run(t, theirs, "kubectl", "apply", side, "--validate=false", "-n", s.release.Namespace, "-f", "-"); out.Code != 0 {
				t.Fatal(out.Stderr)
			}
			s.edit("ConfigMap/a", `{"data": {"controller": "x"}}`)
			ours := []string{configMap("a", "1"), deployment("web", "v1", ""), object("v1", "Secret", "login", "stringData: {new: shopkeeper}"), configMap("fresh", "1")}
			s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, ours...), "/a", "/web", "/login", "--adopt")

			s.wantEffect(s.applyWith(adopt, ours...), "ConfigMap/a", plan.Adopted)
			s.want("ConfigMap/a", "data", "map[controller:x v:1]")
			s.want("Secret/login", "data", "map[new:c2hvcGtlZXBlcg==]")
			s.want("Secret/login", "metadata annotations kubectl.kubernetes.io/last-applied-configuration", "")
			s.want("Deployment/web", "metadata annotations deployment.kubernetes.io/revision", "1")
			s.noOp(ours...)
		})
	}
}

func TestAdoptFromAnotherRelease(t *testing.T) {
	a := newSite(t)
	b := siteAs(t, a.cluster, deploy.Release{Name: "other", Namespace: a.release.Namespace})
	a.apply(configMap("a", "1"), configMap("moved", "a"), configMap("moved-too", "a"))
	moved := []string{configMap("moved", "b"), configMap("moved-too", "b")}
	b.wantText(b.refused(deploy.ErrInvalid, deploy.Options{}, moved...), `release "app"`)
	b.wantText(strings.Join(b.applyWith(adopt, moved...).Warnings, "\n"), `TAKEN from release "app"`)

	a.check.Foreign(idOf("ConfigMap/moved"), idOf("ConfigMap/moved-too"))
	a.wantText(a.refused(deploy.ErrInvalid, deploy.Options{}, configMap("a", "1"), configMap("moved", "a"), configMap("moved-too", "a")), `release "other"`)
	a.wantKept(a.apply(configMap("a", "1")), "ConfigMap/moved", `release "other"`)
	_, err := a.tryRollback(t.Context(), 1, deploy.Options{})
	a.wantError(err, deploy.ErrInvalid, `release "other"`)
	a.uninstall(deploy.Options{})
	b.noOp(moved...)
}

func TestRenamedStringDataKeyGoes(t *testing.T) {
	s := newSite(t)
	s.apply(object("v1", "Secret", "login", "stringData: {old: shopkeeper}"))
	s.apply(object("v1", "Secret", "login", "stringData: {new: shopkeeper}"))
	s.want("Secret/login", "data", "map[new:c2hvcGtlZXBlcg==]")
}

func TestRecreate(t *testing.T) {
	s := newSite(t)
	const allowed = "planrun.dev/recreate: if-immutable"
	frozen := func(data string, annotations ...string) string {
		return object("v1", "ConfigMap", "a", "immutable: true\ndata: "+data, annotations...)
	}
	s.apply(frozen("{v: '1'}"))
	uid := s.uid("ConfigMap/a")

	message := s.refused(deploy.ErrInvalid, deploy.Options{}, frozen("{v: '2'}"))
	s.wantText(message, "immutable", allowed)
	for _, typo := range []string{
		frozen("{v: '2', 'not a key': x}", allowed),
		frozen("{v: '2'}\ndate: {}", allowed),
		frozen("{v: '2', 'not a key': x}", "planrun.dev/recreate: always"),
	} {
		s.fails(deploy.Options{}, typo)
	}
	if deletes := s.proxy.Journal().Where(proxy.Match{Verb: "delete", Resource: "configmaps"}); len(deletes) > 0 {
		t.Fatalf("want no delete, got:\n%s", deletes)
	}

	s.wantText(strings.Join(s.apply(frozen("{v: '2'}", allowed)).Warnings, "\n"), "deleted and created anew")
	s.want("ConfigMap/a", "data v", "2")
	if s.uid("ConfigMap/a") == uid {
		t.Error("the object was not recreated")
	}
	s.noOp(frozen("{v: '2'}", allowed))
}

func TestClaimIsRecreatedOnlyWithConsent(t *testing.T) {
	s := newSite(t)
	const name = "PersistentVolumeClaim/data"
	first := strings.Replace(claim("data"), noWait, noWait+", planrun.dev/recreate: if-immutable", 1)
	second := strings.Replace(first, "ReadWriteOnce", "ReadWriteMany", 1)
	s.apply(first)
	_, message := s.fails(deploy.Options{}, second)
	s.wantText(message, "--allow-delete "+name)
	s.wantPresent(name)
	s.applyWith(s.allowing(name), second)
	s.want(name, "spec accessModes", "[ReadWriteMany]")
}
