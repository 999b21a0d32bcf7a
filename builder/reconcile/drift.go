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
	manifest := expected(r, scaling, live)
	if r.ID.Group == "" && r.ID.Kind == "Secret" {
		stored := asMap(live["data"])
		return lo.SomeBy(lo.Entries(asMap(manifest["data"])), func(e lo.Entry[string, any]) bool {
			return stored[e.Key] != nil && stored[e.Key] != strings.Join(strings.Fields(text(e.Value)), "")
		})
	}
	return scaling.stalled(manifest, live) || reordered(manifest, live, owners)
}

// expected gives the manifest with the live values of the fields that it leaves to others.
func expected(r *resource.Resource, scaling Scaling, live map[string]any) map[string]any {
	manifest := runtime.DeepCopyJSON(Body(r))
	for _, path := range (Edit{Desired: manifest}).Keeps(r, scaling, live, false) {
		path.Copy(manifest, live)
	}
	return manifest
}

// Respelt reports whether the live object has every value of its manifest, and only empty ones beside them
// in the lists that an apply replaces whole. An operator that writes its object back through Go
// types adds such values, and so takes those lists from planrun without changing anything.
func Respelt(r *resource.Resource, scaling Scaling, live map[string]any, owners Owners) bool {
	manifest := expected(r, scaling, live)
	taken, alike := false, true
	root(owners, manifest, live).leaves(func(p place) {
		_, isList := p.values[0].([]any)
		operators := isList && p.others.here && !p.ours.some() && !p.people.some()
		taken, alike = taken || operators, alike && (equal(p.values[0], p.values[1]) || operators && padded(p.values[0], p.values[1]))
	})
	return taken && alike
}

// padded reports whether stored is the given value, with at most empty fields added.
func padded(given, stored any) bool {
	switch stored := stored.(type) {
	case map[string]any:
		fields := asMap(given)
		return (given == nil || fields != nil) && lo.EveryBy(lo.Union(lo.Keys(fields), lo.Keys(stored)), func(name string) bool { return padded(fields[name], stored[name]) })
	case []any:
		items, _ := given.([]any)
		return slices.EqualFunc(items, stored, padded)
	}
	return equal(given, stored) || given == nil && stored == ""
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
