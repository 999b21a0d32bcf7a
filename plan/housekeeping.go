package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
)

// DefaultHistoryLimit is what a zero [Shape.HistoryLimit] stands for.
const DefaultHistoryLimit = 10

// Housekeeping is the operations that a run performs on the release's other revisions.
type Housekeeping struct {
	// Begun follow the first record, Ending precede the last, and Ended follow it.
	Begun, Ending, Ended []operation.Operation
}

// Housekeep derives the housekeeping of a run that marks the plan's revision
// with begin and then with end. Either is empty if the run writes no such record.
func (p *Plan) Housekeep(begin, end release.Status) (h Housekeeping) {
	own := release.Summary{Key: p.Release, Status: begin}
	history := p.History
	if begin != "" {
		for _, s := range history.Abandoned(own) {
			history, h.Begun = history.With(s), append(h.Begun, mark(s, operation.PhaseBegin))
		}
	}
	if own.Status = end; end != "" {
		history = history.With(own)
	}
	if end == release.Uninstalled && !p.Shape.KeepHistory {
		// The plan's own record goes last: while it is there, the same command finishes the job.
		h.Ending = lo.Map(history.Without(own.Revision), func(s release.Summary, _ int) operation.Operation { return drop(s.Key) })
		return h
	}
	var superseding []operation.Operation
	for _, s := range history.Without(own.Revision) {
		if s.Status == release.Deployed && (end == release.Deployed || end == release.Uninstalled) {
			s.Status = release.Superseded
			history, superseding = history.With(s), append(superseding, mark(s, operation.PhaseEnd))
		}
	}
	if end == release.Uninstalled {
		h.Ending = superseding
		return h
	}
	// The new revision is marked before the old one is superseded: after a kill in
	// between, the newest tells the truth and the next run does the rest.
	h.Ended = superseding
	for _, key := range history.Trim(cmp.Or(p.Shape.HistoryLimit, DefaultHistoryLimit)) {
		h.Ended = slices.DeleteFunc(h.Ended, func(op operation.Operation) bool { return op.Revision == key.Revision })
		h.Ended = append(h.Ended, drop(key))
	}
	for i := range h.Ended {
		h.Ended[i].Tidy = true
	}
	return h
}

func mark(s release.Summary, phase operation.Phase) operation.Operation {
	return operation.Operation{
		ID: fmt.Sprintf("%s/%d", operation.MarkRecord, s.Revision), Kind: operation.MarkRecord, Phase: phase,
		Title: fmt.Sprintf("mark revision %d %s", s.Revision, s.Status), Revision: s.Revision, Status: s.Status,
	}
}

func drop(key release.Key) operation.Operation {
	return operation.Operation{
		ID: fmt.Sprintf("%s/%d", operation.DeleteRecord, key.Revision), Kind: operation.DeleteRecord, Phase: operation.PhaseEnd,
		Title: fmt.Sprintf("delete revision %d", key.Revision), Revision: key.Revision,
	}
}

// records finds the operations that write the plan's own revision; each may be zero.
func (p *Plan) records() (begin, end operation.Operation) {
	for _, op := range p.Operations {
		if op.Begins() {
			begin = op
		} else if op.Kind == operation.RecordRelease {
			end = op
		}
	}
	return begin, end
}

// WithHistoryLimit returns a copy of a release's plan that trims the history to another limit.
func (p *Plan) WithHistoryLimit(limit int) *Plan {
	c := *p
	c.Shape.HistoryLimit = limit
	tidy := func(op operation.Operation) bool { return op.Tidy }
	old := lo.FilterSliceToMap(p.Operations, func(op operation.Operation) (string, bool, bool) { return op.ID, true, op.Tidy })
	c.Operations = slices.DeleteFunc(slices.Clone(p.Operations), tidy)
	c.Edges = slices.DeleteFunc(slices.Clone(p.Edges), func(e Edge) bool { return old[e.From] || old[e.To] })
	if begin, end := c.records(); end.ID != "" {
		for _, op := range c.Housekeep(begin.Status, end.Status).Ended {
			c.add(op, end.ID, "the outcome is recorded first")
		}
	}
	return &c
}
