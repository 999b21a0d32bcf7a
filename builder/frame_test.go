package builder_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func withShape(shape plan.Shape) option { return func(in *builder.Input) { in.Shape = shape } }

func TestFrame(t *testing.T) {
	version := func(v string) []resource.Resource { return load(t, doc("Secret/s", "type: "+v)) }
	w := newWorld(t)
	w.deploy(version("a"))
	w.deploy(version("b"))
	w.run(w.plan(version("c")), "deployed")

	p := w.plan(version("d"), withShape(plan.Shape{HistoryLimit: 3}))
	ordered(t, p, "pending-upgrade > ready Secret/s > verify-readiness/end > deployed > mark-record/2",
		"pending-upgrade > mark-record/3 > deployed > delete-record/1")
	if abandoned, old := find(t, p, "mark-record/3"), find(t, p, "mark-record/2"); abandoned.Status != release.Failed || abandoned.Tidy || old.Status != release.Superseded || !old.Tidy {
		t.Errorf("got %+v and %+v", abandoned, old)
	}
	for _, op := range p.Operations {
		if op.Target != (operation.Target{Namespace: "shop", Release: "app"}) {
			t.Errorf("%s has the target %v", op.ID, op.Target)
		}
	}
	same(t, labels(p.WithHistoryLimit(-1), operation.DeleteRecord, operation.MarkRecord), []string{"mark-record/2", "mark-record/3"})
	same(t, labels(p.WithHistoryLimit(1), operation.DeleteRecord), []string{"delete-record/1", "delete-record/2", "delete-record/3"})

	failure := builder.Failure(p, p.Simulate(find(t, p, "update Secret/s").ID))
	ordered(t, failure, "failed > delete-record/1")
	ordered(t, w.uninstall(), "uninstalling > gone Secret/s > delete-record/1 > uninstalled", "delete-record/2 > uninstalled")
	ordered(t, w.uninstall(keepHistory), "gone Secret/s > mark-record/2 > uninstalled")
}

func TestANoOpTrimsOnlyAfterAKill(t *testing.T) {
	w := newWorld(t)
	w.deploy(load(t, doc("Secret/a")))
	app := load(t, doc("Secret/b"))
	w.deploy(app)
	limit := withShape(plan.Shape{HistoryLimit: 1})
	same(t, labels(w.plan(app, limit)), []string{"ready Secret/b"})
	same(t, labels(w.plan(app, limit, func(in *builder.Input) { in.Killed = true })), []string{"ready Secret/b", "delete-record/1"})
}

func TestTheNamespaceIsCreatedFirst(t *testing.T) {
	create := withShape(plan.Shape{CreateNamespace: true})
	w := newWorld(t)
	ordered(t, w.plan(load(t, doc("Secret/s")), create), "create? Namespace/shop > pending-install > create Secret/s")
	writes(t, w.plan(load(t, doc("Secret/s")), create, func(in *builder.Input) { in.Snapshot.HasNamespace = true }), "create Secret/s")

	p := w.plan(load(t, doc("Secret/s"), doc("Namespace/shop")), create)
	writes(t, p, "create Namespace/shop", "create Secret/s")
	ordered(t, p, "create Namespace/shop > pending-install > ready Namespace/shop > deployed")
	changed(t, p, "Namespace/shop", plan.Created)
}

func TestEveryWriteOfAnUpdateIsAnOperation(t *testing.T) {
	app := func(field string) []resource.Resource {
		return load(t, doc("Job/j", field), doc("Secret/s", field), doc("StatefulSet/db", field))
	}
	w := newWorld(t)
	w.deploy(app("a: 1"))
	w.edit("Job/j", func(l *resource.Live) { l.Ended = false })
	w.edit("Secret/s", func(l *resource.Live) { l.EarlierDeploy = true })
	p := w.deploy(app("a: 2"))
	ordered(t, p, "update Job/j > settle? Job/j > delete? Job/j > gone? Job/j > create? Job/j > ready Job/j", "take-over Secret/s > update Secret/s")
	same(t, labels(p, operation.Unblock), nil)
	ordered(t, w.rollback(1), "update StatefulSet/db > unblock-rollout? StatefulSet/db > ready StatefulSet/db")

	p = w.plan(app("a: 3"), func(in *builder.Input) {
		in.Findings = map[resource.ID]builder.Finding{w.id("Job/j"): {Immutable: "spec.template: field is immutable"}}
	})
	writes(t, p, "delete Job/j", "create Job/j", "update Secret/s", "update StatefulSet/db")
	changed(t, p, "Job/j", plan.Recreated, "immutable")
}

func TestOnlyAdoptTakesAnotherToolsFields(t *testing.T) {
	app := load(t, doc("Namespace/shop"))
	w := newWorld(t)
	w.put(app, nil)
	w.edit("Namespace/shop", func(l *resource.Live) { l.OtherTool = true })
	same(t, labels(w.plan(app), operation.TakeOver), nil)
	same(t, labels(w.plan(app, adopt), operation.TakeOver), []string{"take-over Namespace/shop"})
}

// fail plays a plan up to its last record, and marks the revision failed.
func (w *world) fail(p *plan.Plan) *plan.Plan {
	w.run(p, "deployed")
	w.newest().Status = release.Failed
	return p
}

func TestWhatWasFoundOutlastsTheUndo(t *testing.T) {
	first, found := load(t, doc("Secret/a")), load(t, doc("Secret/found"))
	second := load(t, doc("Secret/a"), doc("Secret/found"), doc("Secret/made"))
	w := newWorld(t)
	w.deploy(first)
	w.put(found, nil)
	w.fail(w.plan(second, adopt))
	// The second attempt finds the object marked as the release's.
	w.fail(w.plan(second))
	p := w.rollback(1)
	writes(t, p, "update Secret/a", "delete Secret/made")
	changed(t, p, "Secret/found", plan.Kept, "before the deploy that failed")
	changed(t, w.uninstall(), "Secret/found", plan.Kept)

	w.deploy(second)
	writes(t, w.rollback(1), "delete Secret/found", "delete Secret/made")
}

func TestUndoOf(t *testing.T) {
	app, next := load(t, doc("Secret/a"), doc("PersistentVolumeClaim/data")), load(t, doc("Secret/a", "type: x"), doc("PersistentVolumeClaim/data"))
	for name, c := range map[string]struct {
		before   func(*world)
		revision int
		refusal  string
	}{
		"a first install":        {before: func(*world) {}},
		"over a kept claim":      {before: func(w *world) { w.put(app[1:], ownedBy("app", "shop")) }},
		"an upgrade":             {before: func(w *world) { w.deploy(app) }, revision: 1},
		"a history out of sight": {before: func(w *world) { w.deploy(app); w.records = nil }, refusal: "not uninstalled"},
		"and a second attempt":   {before: func(w *world) { w.deploy(app); w.records = nil; w.fail(w.plan(app)) }, refusal: "not uninstalled"},
		"an adoption":            {before: func(w *world) { w.put(app, nil) }, refusal: "not uninstalled"},
		"a deleted record":       {before: func(w *world) { w.deploy(app); w.deploy(app, rerun); w.records = w.records[:1] }, refusal: "is missing"},
		"one deleted behind a failure": {refusal: "is missing", before: func(w *world) {
			w.deploy(app)
			w.deploy(app, rerun)
			w.fail(w.plan(app, rerun))
			w.records = slices.Delete(w.records, 1, 2)
		}},
		"an adoption that an older record does not show": {refusal: "not uninstalled", before: func(w *world) {
			w.put(app, nil)
			w.fail(w.plan(app, adopt))
			state := w.newest().State
			state.Applies, state.Unseen, state.Objects[0].Found, state.Objects[1].Found = nil, false, false, false
		}},
	} {
		w := newWorld(t)
		c.before(w)
		p := w.fail(w.plan(next, adopt, skipWait("pvc")))
		undo, err := builder.UndoOf(p, w.input(nil, nil).History)
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
		if err == nil && (undo.Revision != c.revision || undo.Shape.Adopt || len(undo.Shape.SkipWait) != 1) {
			t.Errorf("%s: got %+v", name, undo)
		}
	}
}

func TestWhatARunDoesNotApplyMakesNoRevision(t *testing.T) {
	app := func(v string) []resource.Resource {
		return load(t, doc("Secret/s"), doc("Job/migrate", preHook), doc("Pod/test-"+v, "helm.sh/hook=test"),
			doc("Job/tidy", "helm.sh/hook=pre-delete", "version: "+v), doc("Secret/once", "helm.sh/hook=pre-install", "type: "+v))
	}
	w := newWorld(t)
	w.deploy(app("one"))
	p := w.deploy(app("two"))
	is(t, p, resource.Upgrade, 1, false)
	writes(t, p)
	if tidy := find(t, w.uninstall(), "create Job/tidy"); tidy.Manifest.Object.Object["version"] != "two" {
		t.Errorf("the uninstall runs %v", tidy.Manifest.Object)
	}
	if w.plan(app("two")).HasChanges() {
		t.Error("it is stored again")
	}
}

func TestAJobThatAnUnfinishedRunCreatedIsOnlyAwaited(t *testing.T) {
	app := func(v string) []resource.Resource { return load(t, doc("Job/migrate", "spec: {v: "+v+"}")) }
	w := newWorld(t)
	w.fail(w.plan(app("one")))
	writes(t, w.fail(w.plan(app("one"))))
	writes(t, w.plan(app("one")))

	// The Job that a run found is not the one of its manifest.
	w.fail(w.plan(app("two")))
	if len(w.plan(app("two")).Record.State.Outdated) != 1 {
		t.Error("the earlier Job is taken for the new one")
	}
	find(t, w.plan(app("two")), "update Job/migrate")
}

func TestAJobThatIsAlwaysRecreatedRunsOnceInAResumedRun(t *testing.T) {
	app := func(v string) []resource.Resource {
		return load(t, doc("Secret/s", "type: "+v), doc("Job/migrate", "planrun.dev/recreate=always"))
	}
	w := newWorld(t)
	w.deploy(app("a"))
	w.run(w.plan(app("b")), "delete Job/migrate")
	w.run(w.plan(app("b")), "ready Job/migrate")
	writes(t, w.deploy(app("b")), "update Secret/s")
	find(t, w.plan(app("c")), "create Job/migrate")
}

func TestAnExpiredJobRunsOnce(t *testing.T) {
	app := func(config, job string) []resource.Resource {
		return load(t, doc("Secret/s", "type: "+config), doc("Job/migrate", "spec: {ttlSecondsAfterFinished: 0, v: "+job+"}"))
	}
	w := newWorld(t)
	w.deploy(app("a", "one"))
	delete(w.live, w.id("Job/migrate"))
	writes(t, w.deploy(app("b", "one")), "update Secret/s")
	writes(t, w.deploy(app("c", "one")), "update Secret/s")
	writes(t, w.plan(app("c", "one"), rerun), "create Job/migrate")
	writes(t, w.plan(app("c", "two")), "create Job/migrate")
}

func TestAMoveToAnotherNamespaceNeedsConsent(t *testing.T) {
	in := func(namespace, name string) string {
		return strings.Replace(doc(name), "metadata: {", "metadata: {namespace: "+namespace+", ", 1)
	}
	w := newWorld(t)
	w.deploy(load(t, doc("Secret/a"), doc("Secret/b")))
	all := load(t, in("lab", "Secret/a"), in("lab", "Secret/b"))
	w.refused(all, `namespace "lab"`, "--allow-empty")
	w.refused(load(t, doc("Secret/a"), in("default", "Secret/b")), "Secret shop/b", `namespace "default"`)
	writes(t, w.plan(all, allow("secret/a", "secret/b")), "create Secret/a", "create Secret/b", "delete Secret/a", "delete Secret/b")
	writes(t, w.plan(load(t, doc("Secret/a"), in("lab", "Secret/b"))), "create Secret/b", "delete Secret/b")

	// One object that names no namespace does not make the move of all others meant.
	w.deploy(load(t, doc("Secret/a"), doc("Secret/b"), doc("Secret/c")))
	w.refused(append(all, load(t, doc("Secret/c"))...), `namespace "lab"`)
}

func TestARecordOverTheLimitIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a record of 130 MiB")
	}
	app := load(t, doc("Secret/s"))
	app[0].Object.Object["bulk"] = strings.Repeat("x", 129<<20)
	newWorld(t).refused(app, "the limit is 128 MiB")
}
