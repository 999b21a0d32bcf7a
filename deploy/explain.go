package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

const (
	// mostShown bounds the objects in each list of a report; RunError's fields hold all.
	mostShown = 20
	// shownLines bounds the log lines of each container in a report.
	shownLines = 10
	// shownWidth bounds the characters of each such line.
	shownWidth = 500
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
	case s.lockLost.Err() != nil:
		cause = context.Cause(s.lockLost)
		e.headline, e.causes = s.clean(cause.Error()), append(e.causes, cause)
	case ctx.Err() == nil:
	case errors.Is(cause, errCallbackPanic):
		e.headline, e.causes = s.clean(cause.Error()), append(e.causes, ErrFailed, cause)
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
	}

	blamed := lo.SliceToMap(culprits, func(i int) (string, bool) { return p.Operations[i].ID, true })
	named := lo.SliceToMap(e.Evidence, func(e *plan.Evidence) (resource.ID, bool) { return e.Resource, true })
	for _, i := range of(plan.Skipped) {
		op := p.Operations[i]
		if blamed[result.Steps[i].BlockedBy] && !named[op.Resource] && (isWrite(op) || op.Cause == operation.CauseUninstall) {
			named[op.Resource], e.NotStarted = true, append(e.NotStarted, op.Resource)
		}
	}
	return e
}

func (s *session) evidenceOf(op operation.Operation, step plan.Step) *plan.Evidence {
	if step.Evidence != nil {
		return step.Evidence
	}
	return &plan.Evidence{Resource: op.Resource, Reason: s.clean(step.Error)}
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

func failedVerb(op operation.Operation, evidence *plan.Evidence) string {
	switch {
	case op.Kind == operation.Create || op.Kind == operation.Update || op.Kind == operation.Delete:
		return fmt.Sprintf("%s could not be %sd", op.Resource, op.Kind)
	case evidence.Resource.Kind != "" && op.Kind == operation.RecordRelease:
		return evidence.Resource.String() + " failed after it had been ready"
	case evidence.Resource.Kind != "" && op.Kind.Waits():
		return evidence.Resource.String() + " failed"
	}
	return op.String() + " failed"
}

func unfinishedVerb(op operation.Operation, evidence *plan.Evidence) string {
	if op.Kind == operation.RecordRelease && evidence.Resource.Kind != "" {
		return evidence.Resource.String() + " is no longer ready"
	}
	switch op.Kind {
	case operation.TrackReadiness, operation.TrackPresence:
		return op.Resource.String() + lo.Ternary(op.Settle, " of an earlier run has not ended", " is not ready")
	case operation.TrackAbsence:
		return op.Resource.String() + " is not gone"
	}
	return op.String() + " did not finish"
}

func (e *RunError) add(evidence *plan.Evidence, subject string) {
	e.Evidence, e.subjects = append(e.Evidence, evidence), append(e.subjects, subject)
}

// undone adds the outcome of the rollback that followed the failure.
func (e *RunError) undone(result *Result, err error) {
	switch {
	case err != nil:
		e.Cleanup = append(e.Cleanup, fmt.Errorf("the rollback failed: %w", err))
	case result.Plan.Action == resource.Uninstall:
		e.epilogue = "there was no good revision, so the release was uninstalled"
	default:
		e.epilogue = fmt.Sprintf("rolled back, as revision %d", result.Release.Revision)
	}
}

// summary is the first cause in one line, for the release record.
func (e *RunError) summary() string {
	var parts []string
	if e.headline != "" {
		parts = append(parts, e.headline)
	}
	if len(e.subjects) > 0 {
		parts = append(parts, e.subjects[0], e.Evidence[0].Reason)
	}
	return lo.Ellipsis(strings.Join(parts, ": "), 500)
}

// Error gives the report.
func (e *RunError) Error() string {
	lines := lo.Compact([]string{e.headline})
	for i, evidence := range lo.Slice(e.Evidence, 0, mostShown) {
		subject, _ := lo.Nth(e.subjects, i)
		lines = append(lines, describe(lo.CoalesceOrEmpty(subject, evidence.Resource.String()), evidence)...)
	}
	if more := len(e.Evidence) - mostShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if len(e.NotStarted) > 0 {
		names := lo.Map(lo.Slice(e.NotStarted, 0, mostShown), func(id resource.ID, _ int) string { return id.String() })
		if more := len(e.NotStarted) - mostShown; more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		lines = append(lines, "  not started because of "+lo.Ternary(len(e.Evidence) > 1, "them", "it")+": "+strings.Join(names, ", "))
	}
	for _, err := range e.Cleanup {
		lines = append(lines, "afterwards: "+strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	return strings.Join(append(lines, lo.Compact([]string{e.epilogue})...), "\n")
}

func describe(subject string, evidence *plan.Evidence) []string {
	lines := []string{subject + ": " + evidence.Reason}
	section := func(title string, entries []string) {
		if len(entries) > 0 {
			lines = append(lines, "  "+title+":")
			for _, entry := range lo.Subset(entries, -shownLines, shownLines) {
				lines = append(lines, "    "+lo.Ternary(utf8.RuneCountInString(entry) > shownWidth, lo.Substring(entry, 0, shownWidth)+"…", entry))
			}
		}
	}
	for _, c := range evidence.Containers {
		// Only what the reason has not said is added to the pod's name.
		name, blamed := "pod "+c.Pod, strings.Contains(evidence.Reason, "container "+strconv.Quote(c.Container))
		if !blamed {
			name += ", container " + c.Container
		}
		if c.ExitCode != nil && (!blamed || !strings.Contains(evidence.Reason, fmt.Sprint(" exited ", *c.ExitCode))) {
			name += fmt.Sprintf(", exit code %d", *c.ExitCode)
		}
		switch {
		case len(c.Log)+len(c.PreviousLog) > 0:
		case !blamed:
			lines = append(lines, "  "+name+": "+c.State)
		case c.ExitCode != nil:
			lines = append(lines, "  "+name+", no log lines")
		default:
			lines = append(lines, "  "+name)
		}
		section(name+", last log lines", c.Log)
		section(lo.Ternary(len(c.Log) > 0, "before its last restart", name+", log before its last restart"), c.PreviousLog)
	}
	section("events", evidence.Events)
	if evidence.Source.File != "" {
		lines = append(lines, "  defined at "+evidence.Source.String())
	}
	return lines
}
