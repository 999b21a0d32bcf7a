package resource

import (
	"slices"

	"github.com/samber/lo"
)

// withVariant adds a later definition of the same object in a chart. Helm treats
// each hook as an object of its own, and of two for the same moment the last counts.
func (r Resource) withVariant(later Resource) (Resource, []Problem) {
	variants := r.Definitions()
	var warnings []Problem
	for _, v := range variants {
		if v.ordinary() && later.ordinary() || lo.Some(v.Policy.Hooks, later.Policy.Hooks) {
			warnings = []Problem{{Source: later.Source, Object: later.ID, Message: "also defined at " + v.Source.String() + "; the last definition counts"}}
		}
	}
	variants = append(slices.Clip(variants), later)

	merged, _, ordinary := lo.FindLastIndexOf(variants, Resource.ordinary)
	if !ordinary {
		merged = lo.FindOrElse(variants, later, func(v Resource) bool { return !v.Policy.Skip })
	}
	merged.Variants = variants
	merged.Policy.Hooks = lo.Uniq(lo.FlatMap(variants, func(v Resource, _ int) []Event { return v.Policy.Hooks }))
	if len(merged.Policy.Hooks) > 0 && ordinary && len(merged.Policy.On) == 0 {
		merged.Policy.On = []Action{Install, Upgrade, Rollback}
	}
	return merged, warnings
}

func (r Resource) ordinary() bool {
	return !r.Policy.Skip && (len(r.Policy.Hooks) == 0 || len(r.Policy.On) > 0)
}

// At returns the definition that runs as the hook for an event: the resource
// itself, unless it has Variants. A hook's cleanup never takes the ordinary
// object of the same name along.
func (r *Resource) At(event Event) *Resource {
	for _, v := range slices.Backward(r.Variants) {
		if slices.Contains(v.Policy.Hooks, event) {
			if r.ordinary() {
				v.Policy.Cleanup = Cleanup{}
			}
			return &v
		}
	}
	return r
}

// Definitions returns the Variants or, without any, the resource itself.
func (r Resource) Definitions() []Resource {
	if r.Variants != nil {
		return r.Variants
	}
	return []Resource{r}
}
