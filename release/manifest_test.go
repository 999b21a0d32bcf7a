package release_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/valuegen"
)

func read(t rapid.TB, text string) []resource.Resource {
	t.Helper()
	set, err := resource.Read("in.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return set.Resources
}

func annotated(annotations string) string {
	return "---\napiVersion: example.com/v1\nkind: Thing\nmetadata: {name: it, annotations: {" + annotations + "}}\n"
}

// stored returns the record after checking that the one resource comes back from it.
func stored(t rapid.TB, resources []resource.Resource) *release.Record {
	t.Helper()
	r := release.New(key)
	if err := r.SetResources(resources); err != nil {
		t.Fatal(err)
	}
	back, err := r.Resources()
	if err != nil || len(back) != 1 {
		t.Fatalf("%d came back from %+v, %v", len(back), r, err)
	}
	if diff := cmp.Diff(resources[0].Object, back[0].Object) + cmp.Diff(resources[0].Policy, back[0].Policy); diff != "" {
		t.Fatal(diff)
	}
	return r
}

func TestWhatHelmIsToldOfEachDialect(t *testing.T) {
	for annotations, want := range map[string]string{
		``: "manifest",
		`helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-5"`:        "[pre-install pre-upgrade] -5 [before-hook-creation]",
		`helm.sh/hook: post-delete, helm.sh/hook-delete-policy: hook-succeeded`:     "[post-delete] 0 [hook-succeeded]",
		`helm.sh/hook: "pre-install, test"`:                                         "[pre-install test] 0 [before-hook-creation]",
		`helm.sh/hook: test-success, helm.sh/hook-delete-policy: hook-failed`:       "[test] 0 [hook-failed]",
		`helm.sh/hook: pre-rollback, kapp.k14s.io/delete-strategy: orphan`:          "[pre-rollback] 0 [planrun-never]",
		`argocd.argoproj.io/hook: SyncFail`:                                         "[planrun-failure] 0 [before-hook-creation]",
		`argocd.argoproj.io/hook: Sync, argocd.argoproj.io/sync-wave: "2"`:          "[planrun-sync] 2 [before-hook-creation]",
		`argocd.argoproj.io/hook: Skip`:                                             "[planrun-skip] 0 []",
		`kapp.k14s.io/exists: ""`:                                                   "[planrun-await] 0 []",
		`werf.io/deploy-on: "pre-install,upgrade", werf.io/delete-policy: "failed"`: "manifest[pre-install] 0 [hook-failed]",
	} {
		r := stored(t, read(t, annotated(annotations)))
		got := ""
		if r.Manifest != "" {
			got = "manifest"
		}
		for _, hook := range r.Hooks {
			got += fmt.Sprint(hook.Events, " ", hook.Weight, " ", hook.DeletePolicies)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", annotations, got, want)
		}
	}
}

func TestHelmIsNotAskedToDeleteANamelessHook(t *testing.T) {
	r := stored(t, read(t, strings.Replace(annotated("argocd.argoproj.io/hook: PreDelete"), "name: it", "generateName: it-", 1)))
	if got := fmt.Sprint(r.Hooks[0].DeletePolicies); got != "[planrun-never]" {
		t.Errorf("got %s", got)
	}
}

func TestAnyObjectFromAnyPathComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resources := read(t, annotated(rapid.SampledFrom([]string{"a: b", "helm.sh/hook: pre-install"}).Draw(t, "annotations")))
		resources[0].Object.Object["spec"] = valuegen.Object(3).Draw(t, "spec")
		resources[0].Source.File = valuegen.Text().Draw(t, "file")
		if r := stored(t, resources); strings.Contains(r.Manifest, "\n---") {
			t.Fatalf("Helm would split %q", r.Manifest)
		}
	})
}

func TestResourcesReturnsWhatParses(t *testing.T) {
	r := release.New(key)
	r.Manifest, r.Hooks = annotated(""), []release.Hook{{Path: "job.yaml", Manifest: "a: ["}}
	if got, err := r.Resources(); len(got) != 1 || err == nil || !strings.Contains(err.Error(), "job.yaml") {
		t.Errorf("got %v, %v", got, err)
	}
}
