package plan

import (
	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// Effect is what a plan does to one object.
type Effect string

// The effects.
const (
	Created   Effect = "create"
	Updated   Effect = "update"
	Repaired  Effect = "repair" // the manifest is the same, and the live object drifted
	Recreated Effect = "recreate"
	Adopted   Effect = "adopt"
	HookRun   Effect = "hook"
	Deleted   Effect = "delete"
	Kept      Effect = "keep" // no longer wanted, and spared
	Unchanged Effect = "unchanged"
)

// Change is what a plan does to one object. It holds no secret value.
type Change struct {
	// Target is set in a plan for many releases.
	Target   operation.Target `json:"target,omitzero"`
	Resource resource.ID      `json:"resource"`
	Effect   Effect           `json:"effect"`
	Source   resource.Source  `json:"source,omitzero"`
	// Reason says why, where the effect alone does not: why an object is kept,
	// whom it is adopted from, at which events a hook runs.
	Reason string `json:"reason,omitempty"`
	// Unchecked marks an object that the server could not check yet, because its
	// Namespace or CRD is in the same plan or, with Forbidden, because the user may only read.
	Unchecked bool `json:"unchecked,omitempty"`
	Forbidden bool `json:"forbidden,omitempty"`
	// Diff comes from a server-side dry run. A hook's is against its manifest in the last revision.
	Diff []FieldDiff `json:"diff,omitempty"`
}

// FieldDiff is one changed field. Before is empty for an added field and After
// for a removed one; otherwise they hold the value as YAML text.
type FieldDiff struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Hidden marks a field whose values were replaced by a placeholder.
	Hidden bool `json:"hidden,omitempty"`
}

// OnFailure lists the hooks that only a failure would run, those of the plan's parts included.
func (p *Plan) OnFailure() (changes []Change) {
	for i, hook := range p.FailureHooks {
		changes = append(changes, Change{Resource: hook.ID, Effect: HookRun, Source: hook.Source, Diff: lo.NthOrEmpty(p.FailureDiffs, i)})
	}
	for _, part := range p.Parts {
		for _, change := range part.OnFailure() {
			change.Target = part.Target()
			changes = append(changes, change)
		}
	}
	return changes
}
