package runner

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
)

func (r *Runner) record(ctx context.Context, op operation.Operation) error {
	switch status := op.Status; {
	case r.ledger.record == nil:
		return fmt.Errorf("the plan has no record to set to %s", status)
	case status.Pending() || status == release.Uninstalling:
		return r.ledger.begin(ctx, status)
	case status == release.Failed:
		return r.ledger.fail(ctx)
	case status == release.Uninstalled:
		return r.ledger.uninstall(ctx)
	case status != release.Deployed:
		return fmt.Errorf("a revision cannot be set to %q", status)
	}
	if err := r.pass(&r.stage.beforeDeployed); err != nil {
		return err
	}
	return r.ledger.succeed(ctx, r.remember)
}

// remember puts into the record what the run learnt of the objects.
func (r *Runner) remember(state *release.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, entry := range state.Objects {
		if object := r.objects[entry.ID]; object.written {
			state.Objects[i].UID, state.Objects[i].Fields = object.uid, object.fields
		}
	}
	state.Leftovers = lo.FilterMap(state.Leftovers, func(entry release.Entry, _ int) (release.Entry, bool) {
		// What had consent and was spared for its contents may yet be deleted by a later run.
		entry.Held = entry.Held || (guard.Protected(entry.ID) && lo.ContainsBy(r.kept, func(c plan.Change) bool { return c.Resource == entry.ID }))
		return entry, entry.Held && !r.deleted[r.objects[entry.ID].uid]
	})
}
