package builder

import (
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// layOut gives every operation and edge of the run.
func layOut(r *run, p *plan.Plan, inv *inventory, levels []*level, fate fates) *graph {
	// Each object takes about two operations; the rest is room for barriers.
	st := steps{r, &graph{ops: make([]operation.Operation, 0, (len(inv.objects)+len(inv.leftovers))*9/4+8)}}
	around := openFrame(st, p, inv)
	if r.repeat && len(fate.doomed)+len(fate.last)+len(fate.rights) == 0 && !slices.ContainsFunc(inv.objects, r.drifted) {
		// No object is written, so there is nothing to order.
		markServed(inv.objects)
		for _, l := range levels {
			for _, n := range l.nodes {
				st.place(n)
			}
		}
		around.close(fates{}, false)
		return st.graph
	}

	st.edges = make([]edge, 0, 2*cap(st.ops))
	sq := newSequence(st, inv, levels)
	sq.order.findLinks()
	checkKinds(r, inv)
	sq.runStage(stagePre)
	sq.runStage(stageMain)
	if r.action == resource.Uninstall {
		sq.remove(removal{id: "uninstall", title: "the uninstall", phase: operation.PhaseMain, cause: operation.CauseUninstall}, fate.doomed)
		sq.runStage(stagePost)
		sq.cleanUpAtEnd()
		sq.remove(removal{id: "uninstall-last", title: "the deletion of what the hooks needed", phase: operation.PhasePrune, cause: operation.CauseUninstall}, fate.late)
	} else {
		sq.runStage(stagePost)
		sq.order.advancePrunes(fate.doomed)
		sq.remove(removal{id: "prune", title: "pruning", phase: operation.PhasePrune, cause: operation.CausePrune}, fate.doomed)
		sq.cleanUpAtEnd()
	}
	sq.order.wire()
	if st.untangle(r) {
		around.close(fate, true)
	}
	return st.graph
}
