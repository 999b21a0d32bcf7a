package preview

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/kube/api"
	"github.com/planrun/planrun/internal/kube/fields"
	"github.com/planrun/planrun/internal/marks"
)

// within returns the part of a live object that a manifest speaks of, or that
// planrun has applied before. Where the server cannot say what the result would
// be, comparing with that part keeps its defaults out of the diff.
func within(live, manifest api.Object, manager string) api.Object {
	kept, _ := restrict(live.Object, manifest.Object, fields.Applied(live.GetManagedFields(), manager)).(map[string]any)
	return &unstructured.Unstructured{Object: kept}
}

func restrict(live, manifest any, owned fields.Set) any {
	switch live := live.(type) {
	case map[string]any:
		wanted, ok := manifest.(map[string]any)
		if !ok {
			return live
		}
		kept := map[string]any{}
		for key, value := range live {
			_, isWanted := wanted[key]
			if child, isOwned := owned["f:"+key]; isWanted || isOwned {
				kept[key] = restrict(value, wanted[key], child)
			}
		}
		return kept
	case []any:
		wanted, _ := manifest.([]any)
		kept := make([]any, len(live))
		for i, item := range live {
			if kept[i] = item; i < len(wanted) {
				kept[i] = restrict(item, wanted[i], nil)
			}
		}
		return kept
	}
	return live
}

// dropPredecessors removes from a dry run's result what the real run will: the
// keys that kubectl last applied and the manifest lacks. A dry run cannot take
// their ownership over first.
func dropPredecessors(after, live, manifest api.Object, manager string, adopting bool) {
	var last map[string]any
	if fields.HasPredecessor(live.GetManagedFields(), manager, adopting) &&
		json.Unmarshal([]byte(live.GetAnnotations()[marks.LastApplied]), &last) == nil {
		subtract(after.Object, last, manifest.Object)
	}
}

func subtract(result, last, manifest any) {
	switch result := result.(type) {
	case map[string]any:
		before, _ := last.(map[string]any)
		wanted, _ := manifest.(map[string]any)
		for key, value := range before {
			if _, stays := wanted[key]; stays {
				subtract(result[key], value, wanted[key])
			} else {
				delete(result, key)
			}
		}
	case []any:
		for _, item := range result {
			if wanted := named(manifest, item); wanted != nil {
				subtract(item, named(last, item), wanted)
			}
		}
	}
}

// named returns the item of a list that has the same name as item, or nil.
func named(list, item any) map[string]any {
	fields, _ := item.(map[string]any)
	name, ok := fields["name"].(string)
	items, _ := list.([]any)
	for _, candidate := range items {
		if candidate, _ := candidate.(map[string]any); ok && candidate["name"] == name {
			return candidate
		}
	}
	return nil
}
