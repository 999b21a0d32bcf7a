package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
)

// These bound the writes that go on after the run's context has ended.
const (
	concludeTime = 3 * time.Second
	tidyTime     = 30 * time.Second
)

func (r *Runner) record(ctx context.Context, op operation.Operation) error {
	switch status := op.Status; {
	case r.ledger.record == nil:
		return fmt.Errorf("the plan has no record to set to %s", status)
	case op.Begins():
		return r.ledger.begin(ctx, status)
	case status == release.Failed:
		return r.ledger.fail(ctx, r.rememberFinished)
	case status == release.Uninstalled:
		return r.ledger.uninstall(ctx)
	case status == release.Deployed:
		return r.conclude(ctx)
	}
	return fmt.Errorf("a revision cannot be set to %q", op.Status)
}

// conclude records the revision as deployed, and goes on for a moment if the run is interrupted. A write whose
// reply was lost may have landed, and the run must learn that to supersede the last revision, and to tell the truth.
func (r *Runner) conclude(ctx context.Context) error {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(concludeTime, func() { cancel(context.Cause(ctx)) }) })()
	err := r.ledger.succeed(lasting, r.remember)
	if err != nil && lasting.Err() != nil {
		return fmt.Errorf("write revision %d: %w", r.ledger.key.Revision, ctx.Err())
	}
	return err
}

// housekeep marks or deletes an earlier revision.
func (r *Runner) housekeep(ctx context.Context, op operation.Operation) (err error) {
	if op.Tidy {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, tidyTime)
		defer cancel()
	}
	if op.Kind == operation.MarkRecord {
		err = r.ledger.mark(ctx, op.Revision, op.Status)
	} else {
		err = r.ledger.drop(ctx, op.Revision)
	}
	if err != nil && op.Tidy {
		// The outcome is recorded by now, and stands.
		r.waiter.Listener.Warning(fmt.Sprintf("older revisions were not tidied up: %s: %v", op, err))
		return nil
	}
	return err
}

// remember puts into a deployed revision what the run learnt of the objects.
func (r *Runner) remember(state *release.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state.Unseen, state.Outdated = false, nil
	for i := range state.Objects {
		entry := &state.Objects[i]
		if entry.Found = false; r.objects[entry.ID].written {
			object := r.objects[entry.ID]
			entry.UID, entry.Fields, entry.Stamp = object.uid, object.fields, object.stamp
		}
		r.rememberStarted(entry)
	}
	state.Leftovers = lo.FilterMap(state.Leftovers, func(entry release.Entry, _ int) (release.Entry, bool) {
		object := r.objects[entry.ID]
		entry.Held = entry.Held || object.held
		return entry, entry.Held && !r.deleted[object.uid]
	})
}

// rememberFinished puts into any revision the Jobs that have succeeded, so that the next attempt does not run them again.
func (r *Runner) rememberFinished(state *release.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, entry := range state.Objects {
		if object := r.objects[entry.ID]; object.written && object.finished {
			state.Objects[i].UID, state.Objects[i].Fields = object.uid, object.fields
		} else if object.finished {
			r.rememberStarted(&state.Objects[i])
		}
	}
}

// rememberStarted completes the entry of a Job that an earlier attempt created, which has its fields and no UID.
func (r *Runner) rememberStarted(entry *release.Entry) {
	if entry.UID == "" && entry.Fields != "" {
		entry.UID = lo.FromPtr(r.seen.Meta(entry.ID)).UID
	}
}
