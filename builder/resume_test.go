package builder_test

import (
	"slices"
	"testing"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func TestResume(t *testing.T) {
	app := load(t, doc("ServiceAccount/a", preHook, tidy), doc("Job/b", preHook, tidy), doc("Job/c", preHook))
	const account, first, second = "ServiceAccount/a@pre-install", "Job/b@pre-install", "Job/c@pre-install"
	cleanup := []string{"cleanup-delete " + account, "cleanup-delete " + first}
	tests := []struct {
		name, killedBefore string
		meanwhile          func(*world)
		want               []string
		warning            string
	}{
		{name: "a running hook is awaited", killedBefore: "ready Job/b", want: append(cleanup, "create? "+first, "ready "+first, "create "+second, "ready "+second)},
		{name: "though its start was not recorded", killedBefore: "ready Job/c", want: append(cleanup, "create? "+second, "ready "+second),
			meanwhile: func(w *world) { w.newest().State.HookRuns = w.newest().State.HookRuns[:2] }},
		{name: "one that vanished runs again", killedBefore: "ready Job/c", want: append(cleanup, "create "+second, "ready "+second), warning: "vanished",
			meanwhile: func(w *world) { delete(w.live, w.id("Job/c")) }},
		{name: "so does one that failed", killedBefore: "ready Job/c", want: append(cleanup, "settle "+second, "delete "+second, "create "+second, "ready "+second),
			meanwhile: func(w *world) { w.noteHook(w.id("Job/c"), resource.PreInstall, release.HookFailed) }},
		{name: "support comes back, and work is not repeated", killedBefore: "create Job/c",
			want:      []string{"create " + account, "ready " + account, "create " + second, "ready " + second, cleanup[0]},
			meanwhile: func(w *world) { clear(w.live) }},
		{name: "nothing is left to do", killedBefore: "deployed"},
	}
	for _, tt := range tests {
		for _, interrupted := range []bool{false, true} {
			t.Run(tt.name, func(t *testing.T) {
				w := newWorld(t)
				killed := w.run(w.plan(app), tt.killedBefore)
				if tt.meanwhile != nil {
					tt.meanwhile(w)
				}
				revision := 1
				if interrupted {
					w.newest().Status, w.newest().State.Interrupted, revision = release.Failed, true, 2
				}
				// A hook runs once for each revision.
				if slices.ContainsFunc(w.newest().State.HookRuns, func(run release.HookRun) bool { return run.Phase == release.HookFailed }) {
					revision = 2
				}
				p := w.deploy(app)
				is(t, p, resource.Install, revision, revision == 2)
				same(t, labels(p, operation.Create, operation.Update, operation.Delete, operation.TrackReadiness), tt.want)
				warned(t, p, tt.warning)
				if p.Record.State.Run != killed.Record.State.Run {
					t.Error("the run has another name")
				}
			})
		}
	}
}

func TestResumeLeavesALaterTurnAlone(t *testing.T) {
	app := load(t, doc("Job/j", "helm.sh/hook=pre-install,post-install", tidy))
	w := newWorld(t)
	w.run(w.plan(app), "ready Job/j@post-install")
	p := w.deploy(app)
	writes(t, p, "cleanup-delete Job/j@post-install")
	ordered(t, p, "ready Job/j@post-install > cleanup-delete Job/j")
}

func TestAnotherRunSettlesFirst(t *testing.T) {
	app := load(t, doc("Job/migrate", preHook), doc("Secret/s"))
	w := newWorld(t)
	w.run(w.plan(app), "ready Job/migrate")
	ordered(t, w.plan(app, rerun), "pending-install > settle Job/migrate > delete Job/migrate > create Job/migrate")
	ordered(t, w.uninstall(), "uninstalling > settle Job/migrate > delete Job/migrate")

	// Killed while it waits, the next run waits again.
	w.run(w.plan(app[1:]), "settle Job/migrate")
	p := w.plan(app[1:])
	is(t, p, resource.Install, 2, false)
	ordered(t, p, "pending-install > settle Job/migrate > create Secret/s > delete Job/migrate")
}

func TestOnlyTheSameActionResumes(t *testing.T) {
	first := load(t, doc("Job/j", "helm.sh/hook=pre-upgrade,pre-rollback,pre-delete"), doc("Secret/s"))
	w := newWorld(t)
	w.deploy(first)
	w.deploy(append(load(t, doc("Secret/new")), first...))
	w.run(w.rollback(1), "deployed")
	is(t, w.rollback(1), resource.Rollback, 3, false)
	writes(t, w.rollback(1), "update Secret/s")
	is(t, w.rollback(2), resource.Rollback, 4, true)
	is(t, w.plan(first), resource.Upgrade, 4, true)

	w.newest().Status, w.newest().State.Interrupted = release.Failed, true
	if runs := w.plan(first).Record.State.HookRuns; len(runs) > 0 {
		t.Errorf("an upgrade inherits from a rollback: %v", runs)
	}
	w.run(w.uninstall(), "delete Secret/s")
	writes(t, w.uninstall(), "delete Secret/s")
}

func TestHooksOfAnEarlierRun(t *testing.T) {
	const afterFailure = "helm.sh/hook-delete-policy=hook-failed"
	app := load(t, doc("Job/j", preHook, afterFailure), doc("Secret/stays", preHook, afterFailure), doc("Secret/goes", preHook),
		doc("Secret/kept", preHook, keep), widgetCRD(preHook), doc("Secret/install", "helm.sh/hook=pre-install"))
	w := newWorld(t)
	w.deploy(app)
	writes(t, w.plan(app, rerun, allow("crd")), "delete Job/j@pre-upgrade", "create Job/j@pre-upgrade", "update Secret/stays@pre-upgrade",
		"delete Secret/goes@pre-upgrade", "create Secret/goes@pre-upgrade", "update Secret/kept@pre-upgrade", "update CustomResourceDefinition/widgets.example.com@pre-upgrade")
	writes(t, w.plan(load(t, doc("Job/j", preHook, keep)), allow("secret", "crd")), "delete Job/j@pre-upgrade", "create Job/j@pre-upgrade",
		"delete Secret/stays", "delete Secret/goes", "delete Secret/install", "delete CustomResourceDefinition/widgets.example.com")
	w.refused(load(t, doc("Job/j", preHook, keep, afterFailure)), "Job shop/j: cannot run for pre-upgrade", "keep")
}
