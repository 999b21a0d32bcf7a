package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Owners is what an object's managed fields say of who has set which field. A nil set is empty.
type Owners struct {
	// Ours is what planrun has applied, and Others what any other manager has set.
	Ours, Others *smd.Set
	// People is the part of Others that was set with kubectl.
	People *smd.Set
	// Unknown is what the server has found in an object that had lost its managed fields.
	Unknown *smd.Set
}

// share is the part of a set of fields at one place.
type share struct {
	// here is set if the place itself is in the set.
	here  bool
	below *smd.Set
}

func (s share) at(step smd.PathElement) share {
	if s.below == nil {
		return share{}
	}
	below, _ := s.below.Children.Get(step)
	return share{s.below.Members.Has(step), below}
}

func (s share) some() bool { return s.here || s.below != nil }

// place is one field in several versions of an object, split as server-side apply
// splits it. The managed fields tell how, so no schema is needed.
type place struct {
	path smd.Path
	// name is the field's own or, for a list item, empty.
	name string
	// values holds the field of each version, or nil. The first version leads the walk.
	values                        []any
	ours, others, people, unknown share
}

func root(owners Owners, versions ...map[string]any) place {
	p := place{ours: share{below: owners.Ours}, others: share{below: owners.Others}, people: share{below: owners.People}, unknown: share{below: owners.Unknown}}
	for _, version := range versions {
		p.values = append(p.values, version)
	}
	return p
}

func (p place) child(step smd.PathElement, name string, pick func(any) any) place {
	c := place{
		append(slices.Clip(p.path), step), name, make([]any, len(p.values)),
		p.ours.at(step), p.others.at(step), p.people.at(step), p.unknown.at(step),
	}
	for i, v := range p.values {
		c.values[i] = pick(v)
	}
	return c
}

func (p place) field(name string) place {
	return p.child(smd.FieldNameElement(name), name, func(v any) any { return asMap(v)[name] })
}

// children lists the fields or items of the first version, in order. A scalar
// has none, and nor has a list or mapping that an apply replaces whole.
func (p place) children() (children []place) {
	switch lead := p.values[0].(type) {
	case map[string]any:
		// An owner of "{}" looks like the owner of an atomic mapping.
		if p.ownedWhole() && p.name != "" && !slices.ContainsFunc(p.values, func(v any) bool { m := asMap(v); return m != nil && len(m) == 0 }) {
			return nil
		}
		children = make([]place, 0, len(lead))
		for _, name := range slices.Sorted(maps.Keys(lead)) {
			if len(p.path) > 0 || name != "status" {
				children = append(children, p.field(name))
			}
		}
	case []any:
		keys, merged := p.mergeKeys()
		if !merged {
			return nil
		}
		for i, item := range lead {
			children = append(children, p.child(identity(item, keys), "", func(v any) any {
				list, _ := v.([]any)
				if j := partner(item, i, list, keys); j >= 0 {
					return list[j]
				}
				return nil
			}))
		}
	}
	return children
}

func (p place) ownedWhole() bool {
	return (p.ours.here || p.others.here || p.unknown.here) && p.ours.below == nil && p.others.below == nil && p.unknown.below == nil
}

// usualKeys holds the merge keys of lists whose items have no name, or are not
// merged by it. It serves for a list that no manager owns.
var usualKeys = map[string][][]string{
	"ports":                     {{"containerPort", "protocol"}, {"port", "protocol"}},
	"volumeMounts":              {{"mountPath"}},
	"volumeDevices":             {{"devicePath"}},
	"hostAliases":               {{"ip"}},
	"ownerReferences":           {{"uid"}},
	"topologySpreadConstraints": {{"topologyKey", "whenUnsatisfiable"}},
}

// mergeKeys gives the fields that identify the list's items; a set of scalars has none.
func (p place) mergeKeys() (keys []string, merged bool) {
	for _, owned := range []*smd.Set{p.ours.below, p.others.below, p.unknown.below} {
		if owned == nil {
			continue
		}
		var item smd.PathElement
		owned.Members.Iterate(func(step smd.PathElement) { item = step })
		owned.Children.Iterate(func(step smd.PathElement) { item = step })
		if item.Key != nil {
			for _, part := range *item.Key {
				keys = append(keys, part.Name)
			}
		}
		return keys, true
	}
	list, _ := p.values[0].([]any)
	if p.ownedWhole() || len(list) == 0 {
		return nil, false
	}
	for _, keys := range append(slices.Clip(usualKeys[p.name]), []string{"name"}) {
		if !slices.ContainsFunc(list, func(item any) bool { return asMap(item)[keys[0]] == nil }) {
			return keys, true
		}
	}
	return nil, p.name == "finalizers"
}

// keyOf gives one part of an item's identity. It is nil if only a CRD's default would tell.
func keyOf(item any, key string) any {
	part := asMap(item)[key]
	if key == "protocol" && (part == nil || part == "") {
		return "TCP"
	}
	return part
}

func identity(item any, keys []string) smd.PathElement {
	if keys == nil {
		return smd.ValueElement(value.NewValueInterface(item))
	}
	var parts []any
	for _, key := range keys {
		if part := keyOf(item, key); part != nil {
			parts = append(parts, key, part)
		}
	}
	return smd.KeyElementByFields(parts...)
}

// partner finds the item of list that has the identity of item, which is at position i of its own.
func partner(item any, i int, list []any, keys []string) int {
	for _, lenient := range []bool{false, true} {
		same := func(other any) bool {
			if keys == nil {
				return equal(item, other)
			}
			return !slices.ContainsFunc(keys, func(key string) bool {
				a, b := keyOf(item, key), keyOf(other, key)
				return !equal(a, b) && (!lenient || a != nil && b != nil)
			})
		}
		if i < len(list) && same(list[i]) {
			return i
		}
		if j := slices.IndexFunc(list, same); j >= 0 {
			return j
		}
	}
	return -1
}

// visit calls f for the place and, while f returns true, for the places below it.
func (p place) visit(f func(place) bool) {
	if f(p) {
		for _, c := range p.children() {
			c.visit(f)
		}
	}
}

// rebuilt gives a copy of the first version in which leaf has replaced each place without
// children. A field for which it returns false is left out.
func (p place) rebuilt(leaf func(place) (any, bool)) (any, bool) {
	children := p.children()
	switch {
	case len(children) == 0:
		return leaf(p)
	case asMap(p.values[0]) == nil:
		return lo.FilterMap(children, func(c place, _ int) (any, bool) { return c.rebuilt(leaf) }), true
	}
	return lo.FilterSliceToMap(children, func(c place) (string, any, bool) {
		value, stays := c.rebuilt(leaf)
		return c.name, value, stays
	}), true
}

func asMap(v any) map[string]any {
	m, _ := v.(map[string]any)
	return m
}

// equal allocates nothing for the usual types, since each write compares whole manifests.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case string, bool:
		return a == b
	}
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// blank reports whether a manifest's value says nothing.
func blank(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil || v == ""
}

// zero reports whether the server stores nothing for such a value of a built-in kind.
func zero(v any) bool { return blank(v) || v == false || v == int64(0) }

func text(v any) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v)
}
