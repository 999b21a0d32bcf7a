package plan

import (
	"encoding/json"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

type shownPlan struct {
	Action          resource.Action  `json:"action,omitempty"`
	Release         release.Key      `json:"release,omitzero"`
	NewRevision     bool             `json:"newRevision"`
	HasChanges      bool             `json:"hasChanges"`
	CreateNamespace bool             `json:"createNamespace,omitempty"`
	Parts           []shownPart      `json:"parts,omitempty"`
	Operations      []shownOperation `json:"operations"`
	Edges           []Edge           `json:"edges"`
	Changes         []Change         `json:"changes"`
	Cause           string           `json:"cause,omitempty"`
	FailureHooks    []Change         `json:"failureHooks,omitempty"`
	Warnings        []string         `json:"warnings"`
}

type shownPart struct {
	Cluster     string          `json:"cluster,omitempty"`
	Action      resource.Action `json:"action"`
	Release     release.Key     `json:"release"`
	NewRevision bool            `json:"newRevision"`
	Cause       string          `json:"cause,omitempty"`
	Provisional bool            `json:"provisional,omitempty"`
}

type shownOperation struct {
	*operation.Operation
	Source resource.Source `json:"source,omitzero"`
}

// MarshalJSON gives the plan as it may be shown: without manifests, the record
// or the basis, and with no array null. [Plan.Save] writes all of it.
//
// The receiver is a value so that a Plan that is not behind a pointer cannot be
// encoded field by field, Secrets included.
func (p Plan) MarshalJSON() ([]byte, error) {
	shown := shownPlan{
		Action: p.Action, Release: p.Release, NewRevision: p.NewRevision,
		HasChanges: p.HasChanges(), CreateNamespace: p.CreatesNamespace(), Cause: p.Cause, FailureHooks: p.OnFailure(),
		Operations: make([]shownOperation, len(p.Operations)),
		Edges:      notNil(p.Edges), Changes: notNil(p.Changes), Warnings: notNil(p.Warnings),
	}
	for _, part := range p.Parts {
		shown.Parts = append(shown.Parts, shownPart{part.Cluster, part.Action, part.Release, part.NewRevision, part.Cause, part.Provisional})
	}
	for i := range p.Operations {
		op := &p.Operations[i]
		shown.Operations[i].Operation = op
		if op.Manifest != nil {
			shown.Operations[i].Source = op.Manifest.Source
		}
	}
	return json.Marshal(shown)
}

func notNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
