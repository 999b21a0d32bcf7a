package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// explain makes the error of a run that did not succeed. What was merely cut
// short by a failure elsewhere is left out: it is an effect, not a cause.
func (s *session) explain(ctx context.Context, p *plan.Plan, result *plan.Result) *RunError {
	of := func(outcome plan.Outcome) []int {
		indices := lo.Filter(lo.Range(len(result.Steps)), func(i, _ int) bool { return result.Steps[i].Outcome == outcome })
		slices.SortStableFunc(indices, func(a, b int) int {
			return lo.Ternary(outcome == plan.Failed, result.Steps[a].Ended.Compare(result.Steps[b].Ended), 0)
		})
		return indices
	}
	e := &RunError{}
	culprits := of(plan.Failed)
	for _, i := range culprits {
		evidence := s.evidenceOf(p.Operations[i], result.Steps[i])
		e.add(evidence, failedVerb(p.Operations[i], evidence))
		e.causes = append(e.causes, ErrFailed, result.Steps[i].Err)
		if errors.Is(result.Steps[i].Err, release.ErrConflict) {
			e.causes = append(e.causes, ErrLocked)
		}
	}

	cause := context.Cause(ctx)
	switch {
	case s.cluster.LockLost() != nil:
		cause = s.cluster.LockLost()
		e.headline, e.causes = s.secrets.Clean(cause.Error()), append(e.causes, cause)
	case ctx.Err() == nil:
	case errors.Is(cause, errCallbackPanic):
		e.headline, e.causes = s.secrets.Clean(cause.Error()), append(e.causes, ErrFailed, cause)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.headline = lo.Ternary(errors.Is(cause, ErrTimedOut), cause, ErrTimedOut).Error()
		e.causes = append(e.causes, ErrTimedOut, context.DeadlineExceeded)
	case len(culprits) == 0:
		e.headline, e.causes = "interrupted", append(e.causes, context.Canceled, cause)
	}
	if e.headline != "" {
		for _, i := range of(plan.Cancelled) {
			op, step := p.Operations[i], result.Steps[i]
			// The last look at the blocking resources is one step with evidence on each.
			for _, evidence := range lo.Uniq(append([]*plan.Evidence{s.evidenceOf(op, step)}, evidenceIn(step.Err)...)) {
				e.add(evidence, unfinishedVerb(op, evidence))
				e.causes = append(e.causes, evidence)
			}
			culprits = append(culprits, i)
		}
		// The run ended between two steps, so the next one says how far it had come.
		next, found := lo.Find(of(plan.Skipped), func(i int) bool { return p.Operations[i].Kind != operation.Barrier && p.Operations[i].If == "" })
		if op := lo.NthOrEmpty(p.Operations, next); found && len(culprits) == 0 {
			e.add(&plan.Evidence{Resource: op.Resource, Reason: "the run ended first"}, op.String()+" did not start")
		}
	}

	blamed := lo.SliceToMap(culprits, func(i int) (string, bool) { return p.Operations[i].ID, true })
	named := lo.SliceToMap(e.Evidence, func(e *plan.Evidence) (resource.ID, bool) { return e.Resource, true })
	for _, i := range of(plan.Skipped) {
		op := p.Operations[i]
		if blamed[result.Steps[i].BlockedBy] && !named[op.Resource] && (op.Writes() && op.If == "" || op.Cause == operation.CauseUninstall) {
			named[op.Resource], e.NotStarted = true, append(e.NotStarted, op.Resource)
		}
	}
	e.quota = quotaHolders(p, result, e.Evidence)
	return e
}

// quotaHolders names, if a quota was exceeded, the objects that count against it only because the prune comes last.
func quotaHolders(p *plan.Plan, result *plan.Result, evidence []*plan.Evidence) []resource.ID {
	// Workloads of all kinds share the quota of their pods.
	class := func(op operation.Operation) [2]string {
		return [2]string{op.Resource.Namespace, lo.Ternary(op.Manifest != nil && refs.RunsPods(op.Manifest), "Pod", op.Resource.Kind)}
	}
	over := lo.FilterSliceToMap(evidence, func(e *plan.Evidence) (resource.ID, bool, bool) {
		return e.Resource, true, strings.Contains(e.Reason+strings.Join(e.Events, ""), "exceeded quota")
	})
	full := lo.FilterSliceToMap(p.Operations, func(op operation.Operation) ([2]string, bool, bool) {
		if !over[op.Resource] {
			return [2]string{}, false, false
		}
		return class(op), true, true
	})
	return lo.FilterMap(p.Operations, func(op operation.Operation, i int) (resource.ID, bool) {
		return op.Resource, op.Kind == operation.Delete && op.Cause == operation.CausePrune && result.Steps[i].Outcome == plan.Skipped && full[class(op)]
	})
}

func (s *session) evidenceOf(op operation.Operation, step plan.Step) *plan.Evidence {
	if step.Evidence != nil {
		return step.Evidence
	}
	return &plan.Evidence{Resource: op.Resource, Reason: s.secrets.Clean(step.Error)}
}

func evidenceIn(err error) []*plan.Evidence {
	switch err := err.(type) { //nolint:errorlint // this walks the tree
	case *plan.Evidence:
		return []*plan.Evidence{err}
	case interface{ Unwrap() []error }:
		return lo.FlatMap(err.Unwrap(), func(err error, _ int) []*plan.Evidence { return evidenceIn(err) })
	}
	return nil
}

// lookedAgain reports whether the evidence is about an object that had been ready.
func lookedAgain(op operation.Operation, evidence *plan.Evidence) bool {
	return op.Kind == operation.Verify && evidence.Resource.Kind != ""
}

func failedVerb(op operation.Operation, evidence *plan.Evidence) string {
	switch {
	case lookedAgain(op, evidence):
		return evidence.Resource.String() + " failed after it had been ready"
	case op.Kind == operation.TakeOver || op.Kind == operation.Delete && op.If == operation.IfImmutable:
		return op.Resource.String() + " could not be updated"
	case op.Kind == operation.Create || op.Kind == operation.Update || op.Kind == operation.Delete:
		return fmt.Sprintf("%s could not be %sd", op.Resource, op.Kind)
	case evidence.Resource.Kind != "" && op.Kind.Waits():
		return evidence.Resource.String() + " failed"
	}
	return op.String() + " failed"
}

func unfinishedVerb(op operation.Operation, evidence *plan.Evidence) string {
	if lookedAgain(op, evidence) {
		return evidence.Resource.String() + " is no longer ready"
	}
	switch goal := op.Kind.Goal(); {
	case op.Kind == operation.TrackReadiness && op.Settle:
		return op.Resource.String() + " of an earlier run has not ended"
	case goal != "":
		return op.Resource.String() + " is not " + goal
	}
	return op.String() + " did not finish"
}
