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
func (b *builder) madeFor(n *node) bool {
	return n.observed && n.live.Annotations[marks.HookRun] == marks.HookRunValue(b.run, string(n.event))
}

func (b *builder) progressOf(n *node) progress {
	if !b.resumed || n.event == "" {
		return notRun
	}
	phase := b.hookRuns[hookKey{n.ID, n.event}]
	switch {
	case phase == release.HookSucceeded || b.overtaken(n):
		return succeeded
	case phase == release.HookFailed:
		return notRun
	case b.madeFor(n) && (!n.live.Deleting || phase == release.HookRunning):
		return running
	case phase == release.HookRunning:
		return vanished
	}
	return notRun
}

// overtaken reports whether the live object is that of a later turn of the same hook.
func (b *builder) overtaken(n *node) bool {
	return slices.ContainsFunc(n.nodes, func(later *node) bool { return later.stage > n.stage && b.madeFor(later) })
}

// reviveSupport forgets the success of each supporting hook, such as a
// ServiceAccount, that is gone while hooks that may need it have yet to end.
func (b *builder) reviveSupport(s stage) {
	if !b.resumed {
		return
	}
	pending := false
	for _, l := range slices.Backward(b.levels) {
		if l.stage != s {
			continue
		}
		pending = pending || slices.ContainsFunc(l.nodes, func(n *node) bool { return n.event != "" && b.progressOf(n) != succeeded })
		for _, n := range l.nodes {
			if pending && !runsOnce(n.ID) && (!n.exists || n.leaving()) && b.progressOf(n) == succeeded {
				delete(b.hookRuns, hookKey{n.ID, n.event})
			}
		}
	}
}

// runHook runs a hook for one event, or takes up where an earlier attempt left it.
func (b *builder) runHook(n *node) {
	switch b.progressOf(n) {
	case succeeded:
		n.report(plan.Unchanged, "it has already run for "+string(n.event))
		n.finished = n.ours && !b.overtaken(n)
		return
	case running:
		n.reportRun(string(n.event) + " (already started)")
		b.track(n)
		return
	case vanished:
		if runsOnce(n.ID) {
			b.warn(n.object, "runs again for %s: it was started, and vanished before its outcome was seen", n.event)
		}
	}
	n.reportRun(string(n.event))
	once := runsOnce(n.ID)
	switch {
	case !n.exists:
	case n.leaving():
		b.deletion(n, operation.CauseRecreate, b.phaseOf(n))
	case n.Policy.CreateOnly && !once:
		b.track(n)
		n.finished = n.finished && (n.ours || n.written)
		return
	case once || n.Policy.Cleanup.BeforeCreation:
		// Applying over a finished Job would run nothing and look like success.
		reason := b.spare(n.object, operation.CauseRecreate)
		if reason == "" {
			b.deletion(n, operation.CauseRecreate, b.phaseOf(n))
		} else if once && (n.ours || n.adopt || !n.observed) {
			b.refuse(n.object, "cannot run for %s, because the %s of an earlier run cannot be deleted: %s", n.event, n.ID.Kind, reason)
		}
	}
	b.write(n)
}

func (n *node) reportRun(event string) {
	if n.effect == plan.HookRun {
		event = n.reason + ", " + event
	}
	n.report(plan.HookRun, event)
}
