package builder

import (
	"slices"
	"strings"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// frame is the operations around all others: the records, and what must come before or after them.
type frame struct {
	steps
	plan *plan.Plan
	// home creates the release's Namespace; its Kind is empty if there is no need.
	home operation.Operation
	// settling is the work of earlier runs that must end before the first write.
	settling []*object
}

// openFrame settles what comes before the first record, ahead of any other step on those objects.
func openFrame(st steps, p *plan.Plan, inv *inventory) frame {
	f := frame{steps: st, plan: p, home: homeOf(st.run, inv)}
	if st.repeat || st.newest.Status == release.Deployed {
		return f
	}
	for _, o := range slices.Concat(inv.objects, inv.leftovers) {
		// A resumed run counts too: it may have been killed while it waited for these.
		ofThisRun := st.resumed && strings.HasPrefix(o.live.Annotations[marks.HookRun], marks.HookRunValue(st.name, ""))
		// An uninstall that nobody asked for must not cut a migration short either.
		undone := st.in.Undo && st.action == resource.Uninstall
		if (o.isHook() || undone) && o.ours && managed(o.Policy) && st.underWay(o) && !ofThisRun {
			o.settles, f.settling = true, append(f.settling, o)
		}
	}
	return f
}

// homeOf gives the operation that creates the Namespace which holds the records and the lock.
func homeOf(r *run, inv *inventory) operation.Operation {
	id := guard.Namespace(r.in.Namespace)
	home := operation.Operation{ID: operation.ID("begin", string(operation.Create), id), Kind: operation.Create, Resource: id, Phase: operation.PhaseBegin}
	i := slices.IndexFunc(inv.objects, func(o *object) bool { return o.ID == id })
	switch {
	case r.repeat || r.action == resource.Uninstall || i >= 0 && (inv.objects[i].exists || inv.objects[i].lender != ""):
	case i >= 0 && len(inv.objects[i].nodes) > 0 && managed(inv.objects[i].Policy):
		o := inv.objects[i]
		inv.references() // these depend on what exists before the run
		o.home, o.exists, o.written, home.Manifest = true, true, true, o.Resource
		o.report(plan.Created, "")
		return home
	case r.in.CreateNamespace && (r.in.Snapshot == nil || !r.in.Snapshot.HasNamespace):
		home.If = operation.IfMissing
		return home
	}
	return operation.Operation{}
}

func (g *graph) recordAs(status release.Status, phase operation.Phase) int {
	return g.add(operation.Operation{
		ID: string(operation.RecordRelease) + "/" + string(status), Kind: operation.RecordRelease,
		Title: "record the release as " + string(status), Status: status, Phase: phase,
	})
}

// addAfter adds operations that each follow one vertex, and returns theirs.
func (g *graph) addAfter(v int, ops []operation.Operation, reason string) (vertices []int) {
	for _, op := range ops {
		vertices = append(vertices, g.add(op))
		g.connect(v, vertices[len(vertices)-1], hard, structural(reason))
	}
	return vertices
}

func (g *graph) gather(vertices []int, v int, reason string) {
	for _, from := range vertices {
		g.connect(from, v, hard, structural(reason))
	}
}

// close puts the records around all else. Only the release's own Namespace is
// created before the first, and deleted, as last, after the final one. So are the user's own rights.
func (f frame) close(fate fates, writes bool) {
	var begin, end release.Status
	if !f.repeat {
		begin = pendingStatus[f.action]
	}
	stale := slices.ContainsFunc(f.in.History, func(s release.Summary) bool { return s.Status == release.Deployed && s.Revision < f.revision })
	switch {
	case f.action == resource.Uninstall && (writes || stale || !f.in.KeepHistory):
		end = release.Uninstalled
	case f.action != resource.Uninstall && (writes || stale || f.restocks()):
		end = release.Deployed
	}
	sources, sinks := f.trim()
	housekeeping := f.plan.Housekeep(begin, end)
	if begin != "" {
		root, marking := f.begin(begin, sources, housekeeping.Begun)
		if len(sinks) == 0 {
			sinks = []int{root}
		}
		sinks = append(sinks, marking...)
	}
	if end == "" {
		// The run before may have been killed just short of trimming the history.
		if f.in.Killed && f.action != resource.Uninstall {
			f.addAfter(none, housekeeping.Ended, "")
		}
		return
	}
	final := f.end(end, sinks, housekeeping)
	ends := []int{final}
	for _, n := range fate.last {
		f.deletion(n, operation.CauseUninstall, operation.PhaseEnd, "")
		f.connect(final, n.first, hard, structural("the Namespace holds the release's records"))
		ends = append(ends, n.done)
	}
	f.giveUpRights(fate.rights, ends)
}

// begin returns the vertex that all writes follow, and those that mark earlier revisions.
func (f frame) begin(status release.Status, sources []int, marking []operation.Operation) (root int, marked []int) {
	first := "the intent is recorded before anything changes"
	root = f.recordAs(status, operation.PhaseBegin)
	if f.home.Kind != "" {
		f.connect(f.add(f.home), root, hard, structural("the Namespace holds the release's records"))
	}
	marked = f.addAfter(root, marking, "the new revision takes over")
	if len(f.settling) > 0 {
		var waits []operation.Operation
		for _, o := range f.settling {
			op := operation.Operation{ID: operation.ID("", "settle", o.ID), Kind: operation.TrackReadiness, Resource: o.ID, Manifest: o.Resource}
			op.Phase, op.Settle, op.UID = operation.PhaseBegin, true, o.live.UID
			waits = append(waits, op)
		}
		ended := f.addAfter(root, waits, first)
		root, first = f.barrier("settled", "earlier hooks have ended", operation.PhaseBegin), "a hook of an earlier run may still be running"
		f.gather(ended, root, first)
	}
	for _, v := range sources {
		f.connect(root, v, hard, structural(first))
	}
	return root, marked
}

// end returns the vertex of the final record.
func (f frame) end(status release.Status, sinks []int, housekeeping plan.Housekeeping) int {
	const reason = "the outcome is recorded last"
	switch {
	case status == release.Deployed && f.awaitsReadiness():
		look := f.add(verification("end", "look again at what was ready", operation.PhaseEnd))
		f.gather(sinks, look, "what was ready early in the run may not be at its end")
		sinks = []int{look}
	case len(housekeeping.Ending) > 0:
		gone := none
		if len(sinks) > 0 {
			gone = f.barrier("records", "before the records", operation.PhaseEnd)
		}
		f.gather(sinks, gone, "the records outlast the objects")
		sinks = f.addAfter(gone, housekeeping.Ending, "the records outlast the objects")
	}
	final := f.recordAs(status, operation.PhaseEnd)
	f.gather(sinks, final, reason)
	f.addAfter(final, housekeeping.Ended, "the outcome is recorded first")
	return final
}

func verification(id, title string, phase operation.Phase) operation.Operation {
	return operation.Operation{ID: string(operation.Verify) + "/" + id, Kind: operation.Verify, Title: title, Phase: phase}
}

// awaitsReadiness reports whether there is a wait whose result can be looked at again.
func (g *graph) awaitsReadiness() bool {
	return slices.ContainsFunc(g.ops, func(op operation.Operation) bool {
		return op.Kind == operation.TrackReadiness && !op.Background && !op.Settle && op.Hook == ""
	})
}
