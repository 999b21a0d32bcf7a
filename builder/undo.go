package builder

import (
	"errors"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
)

// Undo is how a failed deploy is taken back.
type Undo struct {
	// Revision is the one to roll back to; 0 means that the release is uninstalled.
	Revision int
	// Shape is that of the deploy, less what only a person may ask for.
	Shape plan.Shape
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
	return undo, nil
}
