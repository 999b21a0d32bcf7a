package builder

import (
	"slices"
	"strconv"
	"time"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// attempt is how this run relates to the history.
type attempt struct {
	action resource.Action
	// target is the revision that a rollback returns to.
	target *release.Record
	// blank is a revision with the input's chart and values and nothing else, and
	// chartEdited says that the chart's files are not those that planrun rendered for the newest revision.
	blank       *release.Record
	chartEdited bool
	noHooks     bool
	// newest summarises the newest revision even if its record is damaged, and state is its state or nil.
	newest release.Summary
	state  *release.State
	// digest and applies are those of [release.State], for the wanted objects.
	digest      string
	applies     map[resource.Action]string
	revision    int
	newRevision bool
	// name names the attempt; a resumed run keeps the name and hookRuns of the one it takes up.
	name     string
	resumed  bool
	hookRuns map[hookKey]release.HookPhase
	// trusted is set when the newest revision describes what is live, and repeat when
	// it is also what the run would apply. A repeat makes no revision and runs no hook.
	trusted, repeat bool
}

type hookKey struct {
	id    resource.ID
	event resource.Event
}

// pendingStatus is what a revision is marked while the action runs.
var pendingStatus = map[resource.Action]release.Status{
	resource.Install:   release.PendingInstall,
	resource.Upgrade:   release.PendingUpgrade,
	resource.Rollback:  release.PendingRollback,
	resource.Uninstall: release.Uninstalling,
}

// fromHistory reports whether the resources come from a record. Nobody can edit
// those, so less about them is a reason to refuse.
func (a *attempt) fromHistory() bool {
	return a.action == resource.Rollback || a.action == resource.Uninstall || a.action == resource.Test
}

// restocks reports whether a revision that exists gets other manifests. They
// differ only in what its run does not apply, such as a test or a pre-delete hook.
func (a *attempt) restocks() bool {
	return !a.newRevision && !a.fromHistory() && a.state != nil && (a.state.Digest != a.digest || a.chartEdited)
}

// chooseAttempt takes Install for any deploy, and finds out whether it is an upgrade.
func chooseAttempt(in Input, action resource.Action, target, blank *release.Record, objects []*object) attempt {
	a := attempt{action: action, target: target, blank: blank, noHooks: in.NoHooks, newest: in.History.Newest(), applies: map[resource.Action]string{}}
	if in.Newest != nil {
		a.newest, a.state = in.Newest.Summary, in.Newest.State
		a.chartEdited = in.Newest.Rendered() && blank.Chart != in.Newest.Chart
	}
	rewritesCRD := slices.ContainsFunc(objects, func(o *object) bool { return o.Policy.Unowned && !o.Policy.CreateOnly })
	a.digest, a.revision = digestOf(objects, func(*object) bool { return true }), a.newest.Revision
	for _, action := range []resource.Action{resource.Install, resource.Upgrade} {
		a.applies[action] = digestOf(objects, func(o *object) bool { return o.appliedBy(action) })
	}
	state, status := a.state, a.newest.Status
	same := func(action resource.Action) bool {
		return state != nil && !in.RerunHooks && (a.fromHistory() || blank.SameOrigin(in.Newest)) &&
			(state.Digest == a.digest || a.applies[action] != "" && state.Applies[action] == a.applies[action])
	}
	a.trusted = state != nil && status == release.Deployed

	switch last, good := in.History.LastGood(); action {
	case resource.Install:
		owed := stateIn(in.deployed()).Owed
		switch {
		case owed == resource.Install:
		case last.Status == release.Uninstalling && !anyLive(in.Snapshot, objects):
		case status == release.PendingInstall && same(resource.Install):
		case good, a.trusted, status == release.PendingUpgrade && same(resource.Upgrade):
			a.action = resource.Upgrade
		}
		a.repeat = same(a.action) && a.trusted && (owed == "" || len(in.Only) > 0) && !rewritesCRD
	case resource.Rollback:
		// The same command again, after a kill between its last record and its exit.
		a.repeat = same(action) && a.trusted && state.Of(action) &&
			(target.Revision == a.revision || in.Newest.Description == rollbackDescription(target, in.Description))
	}
	switch {
	case a.repeat:
		a.name = state.Run
		return a
	case action == resource.Uninstall:
		a.repeat = status == release.Uninstalled
		a.resumed = state != nil && status == release.Uninstalling && !in.RerunHooks
	case same(a.action) && status == pendingStatus[a.action]:
		a.resumed = true
		// The run was killed before it could mark the revision failed, and no hook runs twice for one.
		a.newRevision = slices.ContainsFunc(state.HookRuns, func(run release.HookRun) bool { return run.Phase == release.HookFailed })
	default:
		a.newRevision = true
		// The status failed does not say whether it was an install, an upgrade or a rollback; the run's name does.
		a.resumed = same(a.action) && status == release.Failed && state.Interrupted && state.Of(a.action)
	}
	if a.newRevision {
		a.revision++
	}
	if a.resumed {
		a.name, a.hookRuns = state.Run, make(map[hookKey]release.HookPhase, len(state.HookRuns))
		for _, run := range state.HookRuns {
			a.hookRuns[hookKey{run.ID, run.Event}] = run.Phase
		}
		return a
	}
	a.name = runName(a.action, a.revision, in.Now)
	return a
}

func runName(action resource.Action, revision int, now time.Time) string {
	name := string(action) + "-" + strconv.Itoa(revision)
	if !now.IsZero() {
		name += "-" + strconv.FormatInt(now.UnixNano(), 36)
	}
	return name
}

// anyLive reports whether an uninstall has left any object that it was to delete.
func anyLive(snapshot *resource.Snapshot, objects []*object) bool {
	return snapshot != nil && slices.ContainsFunc(objects, func(o *object) bool {
		live, exists := snapshot.Objects[o.ID]
		return exists && !live.Deleting && !o.outlastsUninstall()
	})
}

// outlastsUninstall reports whether the object may be there although its release is not.
func (o *object) outlastsUninstall() bool {
	return len(o.Policy.Hooks) > 0 || guard.Protected(o.ID) || o.Policy.Keep != resource.Keep{}
}
