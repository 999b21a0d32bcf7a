package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness/track"
)

// rerunIfVanished starts a hook again that was running when the plan was made, and
// is gone with its outcome unknown. The builder does the same for one that went earlier.
func (r *Runner) rerunIfVanished(ctx context.Context, op operation.Operation) error {
	if op.Hook == "" || op.UID == "" || op.Manifest == nil || !track.RunsOnce(op.Resource) || r.object(op.Resource).written {
		return nil
	}
	target, err := r.target(ctx, op)
	if err == nil {
		err = target.Cell.Load(ctx)
	}
	if err != nil {
		return err
	}
	if last, gone := target.Cell.State(op.UID); !gone || last != nil || target.Cell.Recall(ctx, op.UID, op.ResourceVersion) {
		return nil
	}
	r.follower.Listener.Warning(fmt.Sprintf("%s runs again for %s: it was started, and vanished before its outcome was seen", op.Resource, op.Hook))
	op.Kind = operation.Create
	for {
		err := r.apply(ctx, op)
		again, ok := errors.AsType[*operation.Again](err)
		if !ok {
			return err
		}
		if err := again.Wait(ctx); err != nil {
			return err
		}
	}
}
