package builder

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// turn is how one turn of an object went. An outcome is empty if the plan had no such operation.
type turn struct {
	manifest *resource.Resource
	// earlier is [operation.Operation.Earlier] of its write.
	earlier []*resource.Resource
	event   resource.Event
	// replaced is the wait for an older object to be gone, and cleaned that for this one.
	replaced, write, wait, cleaned plan.Outcome
	// creates is set if its write is of an object that did not exist.
	background, creates bool
}

func (t *turn) begun() bool {
	if t.write == "" {
		// A hook that an earlier attempt of the run started.
		return t.event != ""
	}
	return t.write != plan.Skipped
}

func (t *turn) works() bool { return t.manifest.ID.RunsOnce() || refs.RunsPods(t.manifest) }

func (t *turn) failed() bool { return t.begun() && (t.write == plan.Failed || t.wait == plan.Failed) }

func (t *turn) succeeded() bool {
	switch {
	case !t.begun() || t.write != "" && t.write != plan.Succeeded:
		return false
	case t.wait == "" || t.background:
		return t.write == "" && t.wait == "" || !t.works()
	}
	return t.wait == plan.Succeeded
}

func (t *turn) running() bool { return t.begun() && !t.failed() && !t.succeeded() }

func (t *turn) wantsCleanup(runFailed bool) bool {
	c := t.manifest.Policy.Cleanup
	switch {
	case t.cleaned == plan.Succeeded:
		return false
	case t.failed():
		return c.Failed
	case !t.succeeded() || t.event == "":
		return false
	case c.AtEnd:
		// Argo CD goes by the outcome of the whole sync, not by the hook's own.
		return c.Failed && runFailed
	}
	return c.Succeeded
}

// pastRun is what a failure plan needs to know of a run.
type pastRun struct {
	// began is set if the revision was or may have been recorded as pending, and completed if it was ended.
	began, completed bool
	// failed tells a failure or a time-out from an interruption; cutShort covers all three.
	failed, cutShort bool
	turns            map[hookKey]*turn
	// letGo holds the ids of the operations by which an object has, or may have, handed something over.
	letGo map[string]bool
}

func review(p *plan.Plan, r *plan.Result) pastRun {
	past := pastRun{turns: map[hookKey]*turn{}, letGo: map[string]bool{}}
	if r == nil {
		return past
	}
	steps := make(map[string]*plan.Step, len(r.Steps))
	for i := range r.Steps {
		steps[r.Steps[i].Operation] = &r.Steps[i]
	}
	for i := range p.Operations {
		op, outcome, unneeded := &p.Operations[i], plan.Skipped, false
		if step := steps[op.ID]; step != nil && step.Outcome != "" {
			outcome, unneeded = step.Outcome, step.Unneeded
			past.failed = past.failed || outcome == plan.Failed || errors.Is(step.Err, context.DeadlineExceeded)
		}
		past.cutShort = past.cutShort || outcome != plan.Succeeded
		switch {
		case op.Begins():
			past.began = outcome == plan.Succeeded || outcome == plan.Cancelled
		case op.Kind == operation.RecordRelease:
			past.completed = outcome == plan.Succeeded
		case op.If != "" && (unneeded || outcome == plan.Skipped):
		case op.For != resource.ID{}:
			past.letGo[op.ID] = outcome == plan.Succeeded || outcome == plan.Cancelled
		case op.Manifest != nil && op.Manifest.Object != nil && !op.Settle:
			past.note(op, outcome)
		}
	}
	return past
}

func (past *pastRun) note(op *operation.Operation, outcome plan.Outcome) {
	key := hookKey{op.Resource, op.Hook}
	t := past.turns[key]
	if t == nil {
		t = &turn{manifest: op.Manifest, event: op.Hook}
	}
	switch {
	case op.Kind == operation.Create || op.Kind == operation.Update:
		t.write, t.creates, t.earlier = outcome, op.Kind == operation.Create && t.replaced == "", op.Earlier
	case op.Kind == operation.TrackPlacement && outcome == plan.Failed:
		t.wait = outcome
	case op.Kind == operation.TrackReadiness && t.wait != plan.Failed:
		t.wait, t.background = outcome, op.Background
	case op.Kind == operation.TrackAbsence && op.Cause == operation.CauseRecreate:
		t.replaced = outcome
	case op.Kind == operation.TrackAbsence && op.Cause == operation.CauseCleanup:
		t.cleaned = outcome
	default:
		return
	}
	past.turns[key] = t
}

// latest gives, sorted, each object's last turn that touched it.
func (past *pastRun) latest() []*turn {
	byID := map[resource.ID]*turn{}
	for key, t := range past.turns {
		if old := byID[key.id]; (t.begun() || t.replaced == plan.Succeeded) && (old == nil || stageOf(old.event) < stageOf(t.event)) {
			byID[key.id] = t
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(x, y *turn) int { return x.manifest.ID.Compare(y.manifest.ID) })
}
