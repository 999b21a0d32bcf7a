package builder

import (
	"slices"
	"strconv"
	"strings"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/history"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// attempt is how this run relates to the history.
type attempt struct {
	action resource.Action
	// target is the revision that a rollback returns to.
	target      *release.Record
	digest      string
	revision    int
	newRevision bool
	// run names the attempt; a resumed run keeps the name and hookRuns of the one it takes up.
	run      string
	resumed  bool
	hookRuns map[hookKey]release.HookPhase
	// trusted is set when the newest revision describes what is live, and repeat when
	// it is also what is wanted. A repeat makes no revision and runs no hook.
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
	return a.action == resource.Rollback || a.action == resource.Uninstall
}

// newest summarises the newest revision, even if its record is damaged.
func (b *builder) newest() release.Summary {
	switch {
	case b.in.Newest != nil:
		return b.in.Newest.Summary
	case len(b.in.History) > 0:
		return b.in.History[len(b.in.History)-1]
	}
	return release.Summary{}
}

func (b *builder) newestState() *release.State {
	if b.in.Newest == nil {
		return nil
	}
	return b.in.Newest.State
}

func (b *builder) chooseAttempt() {
	newest, state := b.newest(), b.newestState()
	b.digest, b.revision = digestOf(b.objects), newest.Revision
	same := state != nil && state.Digest == b.digest && !b.in.RerunHooks
	b.trusted = state != nil && newest.Status == release.Deployed

	if !b.fromHistory() {
		last, good := history.LastGood(b.in.History)
		switch {
		case last.Status == release.Uninstalling && !b.anyLive():
		case same && newest.Status == release.PendingInstall:
		case good, b.trusted, same && newest.Status == release.PendingUpgrade:
			b.action = resource.Upgrade
		}
		b.repeat = same && b.trusted && b.in.Newest.Chart.Placeholder
	}
	if b.action == resource.Rollback {
		// The same command again, after a kill between its last record and its exit.
		b.repeat = same && b.trusted && strings.HasPrefix(state.Run, string(b.action)+"-") &&
			(b.target.Revision == newest.Revision || b.in.Newest.Description == rollbackDescription(b.target))
	}
	switch {
	case b.repeat:
		b.run = state.Run
		return
	case b.action == resource.Uninstall:
		b.repeat = newest.Status == release.Uninstalled
		b.resumed = state != nil && newest.Status == release.Uninstalling && !b.in.RerunHooks
	case same && newest.Status == pendingStatus[b.action]:
		b.resumed = true
		// The run was killed before it could mark the revision failed, and no hook runs twice for one.
		if slices.ContainsFunc(state.HookRuns, func(run release.HookRun) bool { return run.Phase == release.HookFailed }) {
			b.newRevision = true
			b.revision++
		}
	default:
		b.newRevision = true
		b.revision++
		// A failed record no longer says what it tried, but the name of its run does.
		b.resumed = same && newest.Status == release.Failed && state.Interrupted &&
			strings.HasPrefix(state.Run, string(b.action)+"-")
	}
	if b.resumed {
		b.takeUp(state)
		return
	}
	b.run = string(b.action) + "-" + strconv.Itoa(b.revision)
	if !b.in.Now.IsZero() {
		b.run += "-" + strconv.FormatInt(b.in.Now.UnixNano(), 36)
	}
}

// anyLive reports whether an uninstall has left any object that it was to delete.
func (b *builder) anyLive() bool {
	return b.in.Snapshot != nil && slices.ContainsFunc(b.objects, func(o *object) bool {
		live, exists := b.in.Snapshot.Objects[o.ID]
		return exists && !live.Deleting && len(o.Policy.Hooks) == 0 && !guard.Protected(o.ID) && o.Policy.Keep == resource.Keep{}
	})
}

func (b *builder) takeUp(state *release.State) {
	b.run = state.Run
	b.hookRuns = make(map[hookKey]release.HookPhase, len(state.HookRuns))
	for _, run := range state.HookRuns {
		b.hookRuns[hookKey{run.ID, run.Event}] = run.Phase
	}
}

// supersedes reports whether a revision before the newest is still marked deployed.
func (b *builder) supersedes() bool {
	return slices.ContainsFunc(b.in.History, func(s release.Summary) bool {
		return s.Status == release.Deployed && s.Revision < b.revision
	})
}
