// Package diff lists the fields in which two versions of an object differ.
package diff

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Objects compares two versions of an object, either of which may be nil. It
// leaves out the status, the server's bookkeeping and planrun's marks. A hidden
// value that changed is listed, with a placeholder on each side.
func Objects(before, after *unstructured.Unstructured, policy resource.Policy) []plan.FieldDiff {
	if before != nil && after != nil {
		before, after = foldStringData(before), foldStringData(after)
	}
	masked := redact.Mask(policy, func(value any) any { return hidden{value} }, before, after)
	was, is := dropNoise(masked[0], masked[1])
	var d differ
	d.mappings("", was, is)
	return d.diffs
}

// hidden is a value that is compared and never shown.
type hidden struct{ value any }

// MarshalText is a second line of defence: no encoder gets at the value.
func (hidden) MarshalText() ([]byte, error) { return []byte(redact.Placeholder), nil }

// missing is the value of a field that one version lacks.
type missing struct{}

type differ struct{ diffs []plan.FieldDiff }

func (d *differ) values(path string, before, after any) {
	if reflect.DeepEqual(before, after) {
		return
	}
	oneSided := before == missing{} || after == missing{}
	secret := holdsHidden(before) || holdsHidden(after)
	beforeMap, afterMap, areMaps := both[map[string]any](before, after)
	beforeList, afterList, areLists := both[[]any](before, after)
	// What is added or removed reads best in one piece, unless a part of it is hidden.
	switch {
	case areMaps && (!oneSided || secret):
		d.mappings(path, beforeMap, afterMap)
	case areLists && (!oneSided || secret):
		d.lists(path, beforeList, afterList, secret)
	case secret:
		if !reflect.DeepEqual(revealed(before), revealed(after)) {
			d.diffs = append(d.diffs, plan.FieldDiff{Path: path, Before: placeholder(before), After: placeholder(after), Hidden: true})
		}
	default:
		d.whole(path, before, after)
	}
}

func (d *differ) whole(path string, before, after any) {
	// Equal text means equal values of different Go types, such as 1 and 1.0.
	if b, a := render(before), render(after); b != a {
		d.diffs = append(d.diffs, plan.FieldDiff{Path: path, Before: b, After: a})
	}
}

func (d *differ) mappings(path string, before, after map[string]any) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		d.values(FieldPath(path, key), member(before, key), member(after, key))
	}
}

func (d *differ) lists(path string, before, after []any, secret bool) {
	beforeNames, beforeItems, beforeNamed := byName(before)
	afterNames, afterItems, afterNamed := byName(after)
	switch {
	case beforeNamed && afterNamed:
		for _, name := range lo.Union(afterNames, beforeNames) {
			d.values(ItemPath(path, name), member(beforeItems, name), member(afterItems, name))
		}
		// Order matters for init containers and for variables that refer to others.
		d.whole(path+"[*].name", shared(beforeNames, afterItems), shared(afterNames, beforeItems))
	case secret || (len(before) == len(after) && slices.ContainsFunc(after, isMapping)):
		for i := range max(len(before), len(after)) {
			d.values(path+"["+strconv.Itoa(i)+"]", item(before, i), item(after, i))
		}
	default:
		// An insertion would shift every index; a diff of the lines shows it better.
		d.whole(path, before, after)
	}
}

// byName reports whether every item has a name of its own.
func byName(list []any) (names []string, items map[string]any, named bool) {
	items = make(map[string]any, len(list))
	for _, value := range list {
		fields, _ := value.(map[string]any)
		name, _ := fields["name"].(string)
		if name == "" || items[name] != nil {
			return nil, nil, false
		}
		names, items[name] = append(names, name), value
	}
	return names, items, true
}

func shared(names []string, other map[string]any) []any {
	return lo.FilterMap(names, func(name string, _ int) (any, bool) { return name, other[name] != nil })
}

// both reports whether each value is a T or missing.
func both[T any](before, after any) (b, a T, ok bool) {
	b, beforeOK := before.(T)
	a, afterOK := after.(T)
	return b, a, (beforeOK || before == missing{}) && (afterOK || after == missing{})
}

// member takes null for missing, as the API server does.
func member(m map[string]any, key string) any {
	if value := m[key]; value != nil {
		return value
	}
	return missing{}
}

func item(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return missing{}
}

func isMapping(v any) bool {
	_, ok := v.(map[string]any)
	return ok
}

func holdsHidden(v any) bool {
	switch v := v.(type) {
	case hidden:
		return true
	case []any:
		return slices.ContainsFunc(v, holdsHidden)
	case map[string]any:
		for _, value := range v {
			if holdsHidden(value) {
				return true
			}
		}
	}
	return false
}

func revealed(v any) any {
	if h, ok := v.(hidden); ok {
		return h.value
	}
	return v
}
