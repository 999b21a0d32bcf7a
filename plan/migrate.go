package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// shapeV1 is the options that a saved plan of format 1 holds.
type shapeV1 struct {
	KeepHistory     bool                `json:"keepHistory,omitempty"`
	CreateNamespace bool                `json:"createNamespace,omitempty"`
	AllowDelete     []resource.Selector `json:"allowDelete,omitempty"`
}

// migrateV1 spells out, as operations, the steps that a plan of format 1 left to its runner.
func (p *Plan) migrateV1(old shapeV1) {
	p.Shape = Shape{KeepHistory: old.KeepHistory, CreateNamespace: old.CreateNamespace, AllowDelete: old.AllowDelete}
	if p.Basis != nil {
		p.History = historyOf(p.Release, p.Basis.History)
	}
	for i := range p.Operations {
		p.Operations[i].Target = p.Target()
	}
	p.noteFound()
	begin, end := p.records()
	var prunes []string
	for _, op := range slices.Clone(p.Operations) {
		p.spellOut(op)
		if op.Kind == operation.Delete && op.Cause == operation.CausePrune && op.Phase == operation.PhasePrune {
			prunes = append(prunes, op.ID)
		}
	}
	if home := (resource.ID{Kind: "Namespace", Name: p.Release.Namespace}); old.CreateNamespace && begin.ID != "" {
		p.addBefore(begin.ID, operation.Operation{
			ID: operation.ID("begin", string(operation.Create), home), Kind: operation.Create, Resource: home,
			Phase: operation.PhaseBegin, If: operation.IfMissing,
		}, "the Namespace holds the release's records")
	}
	// In format 1 every prune follows this barrier.
	if i := slices.IndexFunc(p.Operations, func(op operation.Operation) bool { return op.ID == "barrier/prune" }); i >= 0 && len(prunes) > 0 {
		p.Operations[i].Kind, p.Operations[i].Title = operation.Verify, "look again before pruning"
	}
	if end.Status == release.Deployed {
		p.addBefore(end.ID, operation.Operation{ID: "verify-readiness/end", Kind: operation.Verify, Phase: operation.PhaseEnd, Title: "look again at what was ready"},
			"the outcome is recorded last")
	}
	if end.ID != "" {
		h := p.Housekeep(begin.Status, end.Status)
		for _, op := range slices.Concat(h.Begun, h.Ending) {
			p.addBefore(end.ID, op, "the outcome is recorded last")
		}
		for _, op := range h.Ended {
			p.add(op, end.ID, "the outcome is recorded first")
		}
	}
	p.sort()
}

// spellOut adds the steps that came with one operation of format 1.
func (p *Plan) spellOut(op operation.Operation) {
	step := func(kind operation.Kind, condition operation.Condition) operation.Operation {
		s := op
		s.ID, s.Kind, s.If = operation.ID(op.Hook, string(kind)+":"+string(condition), op.Resource), kind, condition
		return s
	}
	switch {
	case op.Manifest == nil:
	case op.Kind == operation.TrackReadiness && op.Hook != "" && op.UID != "" && op.Resource.RunsOnce():
		p.addBefore(op.ID, step(operation.Create, operation.IfVanished), "written before it is ready")
	case op.Kind == operation.Update:
		takeOver := step(operation.TakeOver, operation.IfOthersOwn)
		// The release's own Namespace was adopted unasked, which is no consent to losing its fields.
		takeOver.Adopt = op.Adopt && op.Resource != resource.ID{Kind: "Namespace", Name: p.Release.Namespace}
		p.Shape.Adopt = p.Shape.Adopt || takeOver.Adopt
		p.addBefore(op.ID, takeOver, "an apply removes only the fields that planrun owns")
		if op.Manifest.Policy.Recreate == "" {
			return
		}
		remove, gone, create := step(operation.Delete, operation.IfImmutable), step(operation.TrackAbsence, operation.IfImmutable), step(operation.Create, operation.IfImmutable)
		remove.Cause, gone.Cause, create.UID, create.ResourceVersion = operation.CauseRecreate, operation.CauseRecreate, "", ""
		for i := range p.Edges {
			if p.Edges[i].From == op.ID {
				p.Edges[i].From = create.ID
			}
		}
		p.add(remove, op.ID, "the update is tried first")
		p.add(gone, remove.ID, "deleted before it is gone")
		p.add(create, gone.ID, "the name is free once the old object is gone")
		p.settleBefore(remove)
	case op.Kind == operation.Delete && op.Cause == operation.CauseRecreate:
		p.settleBefore(op)
	}
}

// settleBefore lets a Job that may be under way end before it is deleted, unless consent names it.
func (p *Plan) settleBefore(remove operation.Operation) {
	id := remove.Resource
	if id.Group != "batch" || id.Kind != "Job" || remove.UID == "" || slices.ContainsFunc(p.Shape.AllowDelete, func(s resource.Selector) bool { return s.Matches(id) }) {
		return
	}
	wait := remove
	wait.ID, wait.Kind, wait.Settle, wait.Cause, wait.Adopt = operation.ID(remove.Hook, "settle:recreate", id), operation.TrackReadiness, true, "", false
	p.addBefore(remove.ID, wait, "work under way ends first")
}

// noteFound records what the plan finds rather than makes, and whether the history is
// all there. Format 1 recorded neither, and an undo depends on both.
func (p *Plan) noteFound() {
	if p.Record == nil || p.Record.State == nil || p.Action == resource.Uninstall {
		return
	}
	_, good := p.History.LastGood()
	found := lo.FilterSliceToMap(p.Operations, func(op operation.Operation) (resource.ID, bool, bool) {
		return op.Resource, true, op.Kind == operation.Update && op.UID != "" && (op.Adopt || !good)
	})
	state := p.Record.State
	for i, entry := range state.Objects {
		state.Objects[i].Found = found[entry.ID]
	}
	delete(found, resource.ID{Kind: "Namespace", Name: p.Release.Namespace})
	state.Unseen = p.History.Incomplete() || !good && len(found) > 0
}

// historyOf reads the revisions back from [release.History.Fingerprint].
func historyOf(key release.Key, fingerprint string) release.History {
	return lo.FilterMap(strings.Fields(fingerprint), func(word string, _ int) (release.Summary, bool) {
		number, rest, _ := strings.Cut(word, ":")
		status, _, _ := strings.Cut(rest, ":")
		var err error
		key.Revision, err = strconv.Atoi(number)
		return release.Summary{Key: key, Status: release.Status(status)}, err == nil
	})
}
