package builder

import (
	"slices"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
)

// progress is how far the run that is being resumed came with a hook.
type progress int8

const (
	notRun progress = iota
	running
	succeeded
	// vanished hooks started and are gone, with their outcome unseen.
	vanished
)

// madeFor reports whether the resumed run made the live object for this very turn.
func (a *attempt) madeFor(n *node) bool {
	return n.observed && n.live.Annotations[marks.HookRun] == marks.HookRunValue(a.name, string(n.event))
}

func (a *attempt) progressOf(n *node) progress {
	if !a.resumed || n.event == "" {
		return notRun
	}
	phase := a.hookRuns[hookKey{n.ID, n.event}]
	switch {
	case phase == release.HookSucceeded || a.overtaken(n):
		return succeeded
	case phase == release.HookFailed:
		return notRun
	case a.madeFor(n) && (!n.live.Deleting || phase == release.HookRunning):
		return running
	case phase == release.HookRunning:
		return vanished
	}
	return notRun
}

// overtaken reports whether the live object is that of a later turn of the same hook.
func (a *attempt) overtaken(n *node) bool {
	return slices.ContainsFunc(n.nodes, func(later *node) bool { return later.stage > n.stage && a.madeFor(later) })
}

// reviveSupport forgets the success of each supporting hook, such as a
// ServiceAccount, that is gone while hooks that may need it have yet to end.
func (a *attempt) reviveSupport(levels []*level, s stage) {
	if !a.resumed {
		return
	}
	pending := false
	for _, l := range slices.Backward(levels) {
		if l.stage != s {
			continue
		}
		pending = pending || slices.ContainsFunc(l.nodes, func(n *node) bool { return n.event != "" && a.progressOf(n) != succeeded })
		for _, n := range l.nodes {
			if pending && !n.ID.RunsOnce() && (!n.exists || n.leaving()) && a.progressOf(n) == succeeded {
				delete(a.hookRuns, hookKey{n.ID, n.event})
			}
		}
	}
}

// runHook runs a hook for one event, or takes up where an earlier attempt left it.
func (st steps) runHook(n *node) {
	switch st.progressOf(n) {
	case succeeded:
		n.report(plan.Unchanged, "it has already run for "+string(n.event))
		n.finished = n.ours && !st.overtaken(n)
		return
	case running:
		n.reportRun(string(n.event) + " (already started)")
		if n.ID.RunsOnce() {
			n.write = st.then(n, n.step(operation.Create, operation.IfVanished), "")
		}
		st.track(n)
		return
	case vanished:
		if n.ID.RunsOnce() {
			st.warn(n.object, "runs again for %s: it was started, and vanished before its outcome was seen", n.event)
		}
	}
	n.reportRun(string(n.event))
	once := n.ID.RunsOnce()
	switch {
	case !n.exists:
	case n.home && n.nodes[0] == n:
		st.track(n)
		return
	case n.leaving():
		st.makeRoom(n, "")
	case n.leftAsItIs():
		st.track(n)
		n.finished = n.finished && (n.ours || n.written)
		return
	case once || n.manifest().Policy.Cleanup.BeforeCreation:
		// Applying over a finished Job would run nothing and look like success.
		reason := st.judge(n.object, operation.CauseRecreate).Reason
		if reason == "" {
			st.makeRoom(n, "")
		} else if once && (n.ours || n.adopt || !n.observed) {
			st.refuse(n.object, "cannot run for %s, because the %s of an earlier run cannot be deleted: %s", n.event, n.ID.Kind, reason)
		}
	}
	st.write(n, n.exists && n.Policy.Recreate != "" && st.judge(n.object, operation.CauseRecreate).Reason == "")
}

func (n *node) reportRun(event string) {
	if n.effect == plan.HookRun {
		event = n.reason + ", " + event
	}
	n.report(plan.HookRun, event)
}
