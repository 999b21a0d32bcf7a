package builder

import (
	"strings"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func (g *graph) recordAs(status release.Status, phase operation.Phase) int {
	return g.add(operation.Operation{
		ID: string(operation.RecordRelease) + "/" + string(status), Kind: operation.RecordRelease,
		Title: "record the release as " + string(status), Status: status, Phase: phase,
	})
}

// frame puts the records around all else. Only the wait for unsettled hooks comes
// before the first write, and only the release's own Namespace after the last record.
func (b *builder) frame(settling []*object, last []*node, writes bool) {
	sources, sinks := b.trim()
	root, first := none, structural("the intent is recorded before anything changes")
	if !b.repeat {
		root = b.recordAs(pendingStatus[b.action], operation.PhaseBegin)
	}
	if len(settling) > 0 {
		settled := b.barrier("settled", "earlier hooks have ended", operation.PhaseBegin)
		wait := structural("a hook of an earlier run may still be running")
		for _, o := range settling {
			op := o.operation(operation.TrackReadiness, "", operation.PhaseBegin)
			op.ID, op.Settle, op.UID = operationID("", "settle", o.ID), true, o.live.UID
			v := b.add(op)
			b.connect(root, v, hard, first)
			b.connect(v, settled, hard, wait)
		}
		root, first = settled, wait
	}
	for _, v := range sources {
		b.connect(root, v, hard, first)
	}

	status, needed := release.Deployed, writes || b.supersedes()
	if b.action == resource.Uninstall {
		status, needed = release.Uninstalled, needed || !b.in.KeepHistory
	}
	if !needed {
		return
	}
	final := b.recordAs(status, operation.PhaseEnd)
	if len(sinks) == 0 {
		sinks = []int{root}
	}
	for _, v := range sinks {
		b.connect(v, final, hard, structural("the outcome is recorded last"))
	}
	for _, n := range last {
		b.deletion(n, operation.CauseUninstall, operation.PhaseEnd)
		b.connect(final, n.first, hard, structural("the Namespace holds the release's records"))
	}
}

// unsettled lists the hooks that another attempt may have left running. A resumed
// run counts too: it may have been killed while it waited for them.
func (b *builder) unsettled() (hooks []*object) {
	if b.repeat || b.newest().Status == release.Deployed {
		return nil
	}
	for _, objects := range [][]*object{b.objects, b.leftovers} {
		for _, o := range objects {
			hook := len(o.Policy.Hooks) > 0 || o.live.Annotations[marks.HookRun] != ""
			if hook && o.exists && o.ours && managed(o.Policy) && runsOnce(o.ID) && !b.ofThisRun(o) {
				hooks = append(hooks, o)
			}
		}
	}
	return hooks
}

// ofThisRun reports whether the run that is being resumed made the live object.
func (b *builder) ofThisRun(o *object) bool {
	return b.resumed && strings.HasPrefix(o.live.Annotations[marks.HookRun], marks.HookRunValue(b.run, ""))
}
