package runner

import (
	"context"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

func takersOf(p *plan.Plan) map[resource.ID]operation.Operation {
	takers := map[resource.ID]operation.Operation{}
	for _, op := range p.Operations {
		if op.For != (resource.ID{}) {
			takers[op.For] = operation.Operation{}
		}
	}
	for _, op := range p.Operations {
		if first, takes := takers[op.Resource]; takes && first.ID == "" && op.Writes() && op.For == (resource.ID{}) {
			takers[op.Resource] = op
		}
	}
	return takers
}

func (r *Runner) trackPlacement(ctx context.Context, op operation.Operation) error {
	target, err := r.target(ctx, op)
	if err != nil {
		return err
	}
	crowdedOut, err := r.waiter.Placed(ctx, target)
	r.update(op.Resource, func(o *object) { o.crowdedOut = crowdedOut })
	// The wait for readiness that follows reports a failure which does not stop the run.
	return lo.Ternary(target.Policy.Tracking.FailMode == resource.FailIgnore && ctx.Err() == nil, nil, err)
}

// letGo performs a step by which an object gives up a port or a host for another.
// Nothing is deleted for an object that the server refuses for some other cause.
func (r *Runner) letGo(ctx context.Context, op operation.Operation) error {
	if op.Kind == operation.TrackAbsence {
		if op.If != "" && !r.wasDeleted(op.UID) {
			return operation.ErrUnneeded
		}
		return r.trackAbsence(ctx, op)
	}
	if reconcile.Rivals(op.For) == reconcile.Workloads {
		if op.If != "" && !r.object(op.For).crowdedOut {
			return operation.ErrUnneeded
		}
	} else if taker := r.stage.takers[op.For]; taker.ID != "" && (op.If != "" || op.Cause == operation.CausePrune) {
		target, err := r.writable(ctx, taker)
		if err == nil {
			_, err = r.writer.DryRun(ctx, target)
		}
		switch {
		case write.Taken(err):
		case op.If != "" && (err == nil || write.Refused(err)):
			return operation.ErrUnneeded
		case write.Refused(err) && !write.Immutable(err):
			return r.fail(op, err, "its successor "+op.For.String()+" is refused: "+write.Explain(err, taker.Manifest))
		case err != nil && !write.Immutable(err):
			return r.retry(op, err)
		}
	}
	if op.Kind == operation.Delete {
		return r.delete(ctx, op)
	}
	return r.apply(ctx, op)
}
