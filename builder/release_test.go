package builder_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func is(t tester, p *plan.Plan, action resource.Action, revision int, isNew bool) {
	t.Helper()
	if p.Action != action || p.Release.Revision != revision || p.Record.Revision != revision || p.NewRevision != isNew {
		t.Errorf("got %s of revision %d (new: %v), want %s of %d (%v)", p.Action, p.Release.Revision, p.NewRevision, action, revision, isNew)
	}
}

func drift(l *resource.Live)    { l.Fields = "fewer" }
func deleting(l *resource.Live) { l.Deleting = true }

func TestRepeat(t *testing.T) {
	app := load(t, doc("Job/migrate-", preHook), doc("ConfigMap/c"), doc("Deployment/api", mounts("c")), doc("Secret/s", "werf.io/delete-policy=before-creation"),
		doc("Job/once", "spec: {ttlSecondsAfterFinished: 0}"), doc("Secret/brief", "werf.io/delete-policy=succeeded"), doc("Secret/later", "werf.io/deploy-on=upgrade"))
	w := newWorld(t)
	is(t, w.deploy(app), resource.Install, 1, true)
	delete(w.live, w.id("Job/once"))

	p := w.plan(app)
	is(t, p, resource.Upgrade, 1, false)
	same(t, labels(p), []string{"ready ConfigMap/c", "ready Deployment/api", "ready Secret/s"})
	if len(p.Edges) > 0 || p.Operations[0].UID == "" {
		t.Errorf("want unordered waits for observed objects: %+v", p.Operations)
	}

	w.edit("Deployment/api", drift)
	delete(w.live, w.id("ConfigMap/c"))
	p = w.deploy(app)
	is(t, p, resource.Upgrade, 1, false)
	graph(t, p, "create ConfigMap/c > update Deployment/api > ready Deployment/api > deployed", "create ConfigMap/c > ready ConfigMap/c > deployed", "ready Secret/s > deployed")
	changed(t, p, "Deployment/api", plan.Repaired)
	changed(t, p, "ConfigMap/c", plan.Repaired, "gone")
	writes(t, w.plan(app))

	w.edit("ConfigMap/c", deleting)
	p = w.deploy(app)
	writes(t, p, "create ConfigMap/c")
	ordered(t, p, "gone ConfigMap/c > create ConfigMap/c")

	p = w.deploy(app, rerun)
	is(t, p, resource.Upgrade, 2, true)
	ordered(t, p, "delete Secret/s > create Secret/s", "create Secret/later > deployed")
	w.records[0].Status = release.Deployed
	same(t, labels(w.plan(app), operation.RecordRelease), []string{"deployed"})
}

func TestUpgradeGraph(t *testing.T) {
	w := newWorld(t)
	w.deploy(load(t, doc("Secret/same"), doc("Secret/changed"), doc("Secret/old"), doc("Secret/vanished"), doc("Widget/w")))
	delete(w.live, w.id("Secret/vanished"))
	p := w.plan(load(t, doc("Secret/same"), doc("Secret/changed", "type: x"), strings.Replace(doc("Widget/w"), "v1", "v2", 1)))
	graph(t, p,
		"pending-upgrade > ready Secret/same > verify-readiness/prune > delete Secret/old > gone Secret/old > deployed",
		"pending-upgrade > update Secret/changed > ready Secret/changed > verify-readiness/prune",
		"pending-upgrade > update Widget/w > ready Widget/w > verify-readiness/prune")
	if op := find(t, p, "delete Secret/old"); op.UID == "" || op.ResourceVersion == "" || op.Cause != operation.CausePrune {
		t.Errorf("delete: %+v", op)
	}
	state := p.Record.State
	if state.Objects[0].UID != "" || state.Objects[1].UID == "" || len(state.Leftovers) != 1 || !p.Record.FirstDeployed.Equal(w.records[0].FirstDeployed) {
		t.Errorf("state: %+v", state)
	}
}

func TestNothingIsTrustedAfterAFailure(t *testing.T) {
	first := load(t, doc("Secret/a"), doc("Secret/b", "planrun.dev/recreate=on-change"))
	for _, status := range []release.Status{release.Failed, release.PendingUpgrade} {
		w := newWorld(t)
		w.deploy(first)
		w.run(w.plan(append(load(t, doc("Secret/a", "type: x"), doc("Secret/new")), first[1])), "deployed")
		w.newest().Status = status
		p := w.plan(first)
		is(t, p, resource.Upgrade, 3, true)
		writes(t, p, "update Secret/a", "update Secret/b", "delete Secret/new")
	}
	w := newWorld(t)
	w.run(w.plan(first), "deployed")
	w.newest().Status = release.Failed
	is(t, w.plan(first), resource.Install, 2, true)
}

func TestRecreate(t *testing.T) {
	const replace = "planrun.dev/recreate=on-change"
	app := func(field string) []resource.Resource {
		return load(t, doc("Secret/s", replace, field), doc("Secret/same", replace), doc("Secret/kept", replace, keep, field),
			doc("PersistentVolumeClaim/data", replace, field), doc("Secret/once", "kapp.k14s.io/update-strategy=skip", field))
	}
	w := newWorld(t)
	w.deploy(app("a: 1"))
	p := w.plan(app("a: 2"))
	writes(t, p, "delete Secret/s", "create Secret/s", "update Secret/kept", "update PersistentVolumeClaim/data")
	changed(t, p, "PersistentVolumeClaim/data", plan.Updated, "--allow-delete PersistentVolumeClaim/data")
	if op := find(t, p, "delete Secret/s"); op.Cause != operation.CauseRecreate || op.Manifest == nil || find(t, p, "ready Secret/s").UID != "" {
		t.Errorf("delete: %+v", op)
	}
}

func TestPruneSpares(t *testing.T) {
	w := newWorld(t)
	rest := doc("Widget/stays")
	w.deploy(load(t, rest, widgetCRD(), doc("Namespace/shop"), doc("PersistentVolumeClaim/data"), doc("Secret/kept", keep), doc("Secret/live"),
		doc("Secret/taken"), doc("Secret/unpruned", "argocd.argoproj.io/sync-options=Prune=false"), doc("Pod/test", "helm.sh/hook=test")))
	w.edit("Secret/live", func(l *resource.Live) { l.Annotations[marks.HelmKeep] = "KEEP" })
	w.edit("Secret/taken", func(l *resource.Live) { l.Annotations = ownedBy("other", "shop") })

	p := w.deploy(load(t, rest))
	writes(t, p)
	changed(t, p, "PersistentVolumeClaim/data", plan.Kept, "--allow-delete PersistentVolumeClaim/data")
	changed(t, p, "Secret/kept", plan.Kept, "manifest")
	changed(t, p, "Secret/live", plan.Kept, "live")
	changed(t, p, "Secret/taken", plan.Kept, `"other"`)
	changed(t, w.plan(load(t, rest)), "PersistentVolumeClaim/data", plan.Kept)

	p = w.deploy(load(t, rest), allow("pvc", "crd", "Namespace", "Secret"))
	is(t, p, resource.Upgrade, 2, false)
	writes(t, p, "delete PersistentVolumeClaim/data")
	changed(t, p, "CustomResourceDefinition/widgets.example.com", plan.Kept, "Widget shop/stays")
	changed(t, p, "Namespace/shop", plan.Kept, "records")
	if left := w.newest().State.Leftovers; len(left) != 2 {
		t.Errorf("leftovers: %+v", left)
	}
}

func TestOwnership(t *testing.T) {
	const anyone = "werf.io/ownership=anyone"
	app := load(t, doc("Secret/loose"), doc("Secret/theirs"), doc("Job/hook", preHook), doc("Namespace/shop"),
		doc("Secret/seed", "kapp.k14s.io/update-strategy=skip"), doc("Secret/shared", anyone), doc("Secret/leaving"))
	w := newWorld(t)
	w.put(app, nil)
	w.put(app[1:2], ownedBy("app", "elsewhere"))
	w.edit("Secret/leaving", deleting)
	_, err := builder.Deploy(w.input(app, nil))
	var problems resource.Problems
	if !errors.As(err, &problems) || len(problems) != 3 {
		t.Fatalf("got %v", err)
	}
	holds(t, err.Error(), "app.yaml:2: Secret shop/loose", `"elsewhere"`, "Job shop/hook", "--adopt")

	p := w.deploy(app, adopt)
	writes(t, p, "update Secret/loose", "update Secret/theirs", "delete Job/hook@pre-install", "create Job/hook@pre-install", "update Namespace/shop", "update Secret/shared", "create Secret/leaving")
	warned(t, p, `Secret shop/theirs: TAKEN from release "app" in namespace "elsewhere"`)
	changed(t, p, "Secret/loose", plan.Adopted)
	if !find(t, p, "update Namespace/shop").Adopt || !find(t, p, "delete Job/hook").Adopt {
		t.Error("the runner is not told to adopt")
	}

	w.edit("Secret/shared", func(l *resource.Live) { l.Annotations[marks.ReleaseName] = "other" })
	writes(t, w.plan(app))
	w.edit("Secret/loose", func(l *resource.Live) { l.Annotations = ownedBy("other", "shop") })
	w.refused(app, "Secret shop/loose")
	writes(t, w.plan(app, adopt), "update Secret/loose")
}

func TestTakingTurnsWithHelm(t *testing.T) {
	app := load(t, doc("Secret/s"), doc("Job/j", preHook), doc("Secret/stranger", "helm.sh/hook=post-rollback"))
	w := newWorld(t)
	w.deploy(app)
	w.put(app[1:2], map[string]string{"helm.sh/hook": "pre-install"})
	w.put(app[2:], nil)
	w.newest().State, w.newest().Chart = nil, release.Chart{Name: "shop", Version: "1.0.0"}

	w.refused(app, `chart "shop-1.0.0"`, "--adopt")
	p := w.plan(app, adopt)
	writes(t, p, "update Secret/s", "delete Job/j@pre-upgrade", "create Job/j@pre-upgrade")
	changed(t, p, "Job/j", plan.HookRun)
	un := w.uninstall()
	writes(t, un, "delete Secret/s", "delete Job/j")
	if un.Record.State == nil || w.newest().State != nil {
		t.Error("an uninstall needs a State on a copy of the record")
	}

	w.newest().Status = release.PendingUpgrade
	if _, err := builder.Deploy(w.input(app, nil)); !errors.Is(err, builder.ErrPending) {
		t.Errorf("got %v", err)
	}
	is(t, w.plan(app, adopt, func(in *builder.Input) { in.TakeOverPending = true }), resource.Install, 2, true)
}

func TestRefusals(t *testing.T) {
	w := newWorld(t)
	_, err := builder.Deploy(builder.Input{Name: "Not OK"})
	if !errors.Is(err, resource.ErrInvalid) {
		t.Fatalf("got %v", err)
	}
	holds(t, err.Error(), "Not OK", "--allow-empty")
	graph(t, w.plan(nil, func(in *builder.Input) { in.AllowEmpty = true }), "pending-install > deployed")
	w.refused(load(t, doc("Secret/s"), doc("Secret/s", "type: x")), "app.yaml:2", "app.yaml:4")

	w.unserved = schema.GroupKind{Group: "example.com", Kind: "Widget"}
	w.refused(load(t, doc("Widget/w")), "does not serve kind Widget.example.com")
	warned(t, w.plan(load(t, doc("Widget/w"), doc("Job/crds", preHook))), "Widget.example.com")
	warned(t, w.plan(load(t, doc("Widget/w", after("Deployment/operator")), doc("Deployment/operator"))), "Widget.example.com")
	p := w.plan(load(t, doc("Widget/w"), widgetCRD()))
	if same(t, p.Warnings, nil); !p.Changes[1].Unchecked {
		t.Errorf("changes: %+v", p.Changes)
	}
	if _, err := builder.Uninstall(builder.Input{Name: "app"}); !errors.Is(err, release.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestStoredForm(t *testing.T) {
	docs := []string{
		doc("PersistentVolumeClaim/data"), doc("Secret/author", keep), doc("Secret/argo", "argocd.argoproj.io/sync-options=Delete=false"),
		doc("Secret/marked", marks.ReleaseName+"=old", marks.HookRun+"=x", marks.HelmKeep+"=keep", marks.KeepAdded+"=true"),
	}
	app := load(t, docs...)
	p := newWorld(t).plan(app)
	for name, want := range map[string]map[string]string{
		"PersistentVolumeClaim/data": {marks.HelmKeep: "keep", marks.KeepAdded: "true"},
		"Secret/author":              {marks.HelmKeep: "keep"},
		"Secret/argo":                {marks.HelmKeep: "keep", marks.KeepAdded: "true", "argocd.argoproj.io/sync-options": "Delete=false"},
		"Secret/marked":              nil,
	} {
		if diff := cmp.Diff(want, find(t, p, "create "+name).Manifest.Object.GetAnnotations()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if diff := cmp.Diff(load(t, docs...), app); diff != "" {
		t.Errorf("the input changed: %s", diff)
	}
}

func TestRollbackAndGeneratedNames(t *testing.T) {
	prefix := strings.Repeat("m", 58) + "-"
	first := load(t, doc("Secret/s"), doc("Secret/same"), doc("PersistentVolumeClaim/data"), doc("Job/"+prefix, "helm.sh/hook=pre-install,pre-rollback,pre-delete"))
	w := newWorld(t)
	old := w.deploy(first).Record.State.Objects[0].Name
	if !regexp.MustCompile(`^m{55}[0-9a-f]{8}$`).MatchString(old) {
		t.Errorf("generated name %q", old)
	}
	p := w.deploy(append(load(t, doc("Secret/s", "type: x"), doc("Secret/new")), first[1:]...))
	writes(t, p, "update Secret/s", "create Secret/new", "delete Job/"+old)

	w.records[0].Chart.AppVersion = "7"
	p = w.run(w.rollback(1), "")
	is(t, p, resource.Rollback, 3, true)
	fresh := p.Record.State.Objects[0].Name
	writes(t, p, "create Job/"+fresh+"@pre-rollback", "update Secret/s", "delete Secret/new")
	if r := p.Record; fresh == old || r.Description != "Rollback to 1" || r.Chart.AppVersion != "7" || r.Status != release.PendingRollback || r.State.Digest != w.records[0].State.Digest {
		t.Errorf("record: %+v", r)
	}
	un := w.uninstall()
	writes(t, un, "create Job/"+un.Record.State.Objects[0].Name+"@pre-delete", "delete Job/"+fresh, "delete Secret/s", "delete Secret/same")
}

func TestUninstall(t *testing.T) {
	w := newWorld(t)
	w.deploy(load(t, doc("Namespace/shop"), doc("Secret/s"), doc("Job/left", preHook), doc("ConfigMap/c"),
		doc("Job/backup", "helm.sh/hook=pre-delete"), doc("Job/sweep", "helm.sh/hook=post-delete", tidy, mounts("c"))))
	w.newest().Token = "7"
	p := w.uninstall(allow("Namespace"))
	is(t, p, resource.Uninstall, 1, false)
	ordered(t, p, "uninstalling > ready Job/backup > delete Secret/s > gone Secret/s > create Job/sweep > cleanup-gone Job/sweep > delete ConfigMap/c > uninstalled > delete Namespace/shop",
		"gone Job/left > create Job/sweep")
	if p.Record.Token != "7" || p.Record.Status != release.Uninstalling {
		t.Errorf("record: %+v", p.Record.Summary)
	}
	damaged := w.uninstall(func(in *builder.Input) { in.Newest = nil })
	if is(t, damaged, resource.Uninstall, 1, false); damaged.Record.Token != "" {
		t.Error("a damaged record has no token to keep")
	}

	changed(t, w.run(w.uninstall(allow("Namespace"), keepHistory), ""), "Namespace/shop", plan.Kept, "--keep-history")
	graph(t, w.uninstall(), "delete Job/backup > gone Job/backup > uninstalled")
	is(t, w.plan(load(t, doc("Secret/s"))), resource.Install, 2, true)
}

func TestOneObjectUnderTwoGroupsIsNotPruned(t *testing.T) {
	w := newWorld(t)
	old := load(t, "{apiVersion: authorization.openshift.io/v1, kind: RoleBinding, metadata: {name: view}}")
	wanted := load(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view}}")
	w.deploy(old)
	alias := func(in *builder.Input) {
		id := in.Previous[0].ID
		live := in.Snapshot.Objects[id]
		id.Group = wanted[0].ID.Group
		in.Snapshot.Objects[id] = live
	}
	writes(t, w.plan(wanted, alias), "update RoleBinding/view")
}
