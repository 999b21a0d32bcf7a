package builder

import (
	"cmp"
	"errors"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Undo is how a failed deploy is taken back.
type Undo struct {
	// Revision is the one to roll back to; 0 means that the release is uninstalled.
	Revision int
	// Shape is that of the deploy, less what only a person may ask for.
	Shape plan.Shape
	// Found holds the objects that were there before the deploy, and so must outlast
	// its undo. The record of a deploy that has succeeded no longer tells them apart.
	Found map[resource.ID]bool
}

// UndoOf decides how a deploy is taken back, given the history that it left. The
// error says why it must not be: no undo rests on a history that is known to be
// incomplete, since it would delete or downgrade what ran before.
func UndoOf(deploy *plan.Plan, history release.History) (Undo, error) {
	good, exists := history.LastGood()
	switch unseen := deploy.Record != nil && deploy.Record.State != nil && deploy.Record.State.Unseen; {
	case unseen && exists:
		return Undo{}, errors.New("the record of the revision that was deployed is missing, so there is none to return to; rollback --to picks another")
	case unseen:
		return Undo{}, errors.New("there is no good revision, and a release whose objects were there before it is not uninstalled automatically")
	}
	undo := Undo{Revision: good.Revision, Shape: deploy.Shape}
	undo.Shape.Adopt, undo.Shape.RerunHooks, undo.Shape.CreateNamespace = false, false, false
	undo.Shape.Description, undo.Shape.Labels = "", nil
	undo.Found = map[resource.ID]bool{}
	for _, entry := range lo.FromPtr(lo.FromPtr(deploy.Record).State).Objects {
		if entry.Found {
			undo.Found[entry.ID] = true
		}
	}
	return undo, nil
}

// Revised reports whether a run of p that went as r has deployed, or begun to deploy, a revision.
func Revised(p *plan.Plan, r *plan.Result) bool {
	return (p.Action == resource.Install || p.Action == resource.Upgrade) && review(p, r).began
}

// LimitForUndo raises a [plan.Shape.HistoryLimit] until the last good revision
// outlasts the next deploy, which a stack may have to take back after it has succeeded.
func LimitForUndo(limit int, history release.History) int {
	needed := len(history.InCluster()) + 1
	if _, good := history.LastGood(); !good || limit < 0 || cmp.Or(limit, plan.DefaultHistoryLimit) >= needed {
		return limit
	}
	return needed
}
