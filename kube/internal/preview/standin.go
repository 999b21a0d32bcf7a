package preview

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/managed"
)

// within returns the part of a live object that a manifest speaks of, or that
// planrun has applied before. Where the server cannot say what the result would
// be, comparing with that part keeps its defaults out of the diff.
func within(live, manifest api.Object, manager string) api.Object {
	kept, _ := restrict(live.Object, manifest.Object, managed.Applied(live.GetManagedFields(), manager)).(map[string]any)
	return &unstructured.Unstructured{Object: kept}
}

func restrict(live, manifest any, owned managed.Set) any {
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
