package builder

import (
	"slices"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Test plans a run of the newest revision's test hooks, which are in.Resources
// as [resource.Resource.AsTest] gives them. It makes no revision and writes no record.
func Test(in Input) (*plan.Plan, error) {
	// What an earlier test has left running is not worth waiting for.
	in.AllowDelete, in.NoHooks = slices.Clip(in.AllowDelete), false
	for _, r := range in.Resources {
		if r.ID.RunsOnce() {
			in.AllowDelete = append(in.AllowDelete, resource.Selector{Group: r.ID.Group, Kind: r.ID.Kind, Namespace: r.ID.Namespace, Name: r.ID.Name})
		}
	}
	in.Previous = nil
	r := newRun(in, resource.Test)
	inv, ok := takeInventory(r)
	if !ok {
		return nil, r.problems
	}
	r.newest = in.History.Newest()
	r.name = runName(resource.Test, r.newest.Revision, r.in.Now)
	inv.join(r)
	levels := schedule(r.attempt, inv.objects)
	checkOwners(r, inv)

	sq := newSequence(steps{r, &graph{}}, inv, levels)
	sq.order.findLinks()
	checkKinds(r, inv)
	sq.runStage(stageMain)
	sq.order.wire()
	if !sq.untangle(r) || len(r.problems) > 0 {
		return nil, r.problems
	}
	sq.trim()
	return complete(r, &plan.Plan{
		Action: resource.Test, Cluster: in.Cluster, Shape: in.Shape, History: in.History,
		Release: release.Key{Namespace: r.in.Namespace, Name: in.Name, Revision: r.newest.Revision},
	}, sq.graph, inv), nil
}
