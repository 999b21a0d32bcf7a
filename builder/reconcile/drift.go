package reconcile

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/resource"
)

// Drifted reports whether the live object differs from its manifest in a way that the managed
// fields do not show: the order of a list, a value written through a Secret's
// stringData, or a count of zero that has switched the autoscaler off.
func Drifted(r *resource.Resource, scaling Scaling, live map[string]any, owners Owners) bool {
	manifest := runtime.DeepCopyJSON(Body(r))
	for _, path := range (Edit{Desired: manifest}).Keeps(r, scaling, live, false) {
		path.Copy(manifest, live)
	}
	if r.ID.Group == "" && r.ID.Kind == "Secret" {
		stored := asMap(live["data"])
		return lo.SomeBy(lo.Entries(asMap(manifest["data"])), func(e lo.Entry[string, any]) bool {
			return stored[e.Key] != nil && stored[e.Key] != strings.Join(strings.Fields(text(e.Value)), "")
		})
	}
	return scaling.stalled(manifest, live) || reordered(manifest, live, owners)
}

// Ordered reports whether the manifest has a list whose items an apply merges one by
// one. Somebody can reorder those without taking any field from planrun.
func Ordered(manifest map[string]any, owners Owners) (ordered bool) {
	root(owners, manifest).visit(func(p place) bool {
		list, _ := p.values[lead].([]any)
		ordered = ordered || len(list) > 1 && p.ours.below != nil
		return !ordered
	})
	return ordered
}

// reordered reports whether the live object has the items of such a list in another order.
func reordered(manifest, live map[string]any, owners Owners) (found bool) {
	root(owners, manifest, live).visit(func(p place) bool {
		wanted, _ := p.values[0].([]any)
		if items, _ := p.values[1].([]any); len(wanted) > 1 && p.ours.below != nil {
			keys, _ := p.mergeKeys()
			positions := lo.Map(wanted, func(item any, i int) int { return partner(item, i, items, keys) })
			found = found || !slices.IsSorted(lo.Without(positions, -1))
		}
		return !found && p.values[1] != nil
	})
	return found
}
