package fields

import (
	"fmt"
	"maps"
	"slices"
)

// Pin respells paths for use on an object's managed fields, which know a list
// item only by its merge keys. Each item that a path picks in obj, by position
// or by any field, gets a path of its own with an [Item] segment.
func Pin(paths []Path, obj map[string]any) []Path {
	var pinned []Path
	for _, path := range paths {
		pinned = append(pinned, path.pin(obj)...)
	}
	return pinned
}

func (p Path) pin(value any) []Path {
	if !slices.ContainsFunc(p, func(s Segment) bool { return s.Kind == Index || s.Kind == Match }) {
		return []Path{p}
	}
	var pinned []Path
	through := func(s Segment, child any) {
		for _, rest := range p[1:].pin(child) {
			pinned = append(pinned, append(Path{s}, rest...))
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if p[0].picksKey(key) {
				through(Segment{Key: key}, value[key])
			}
		}
	case []any:
		for i, item := range value {
			if p[0].picksItem(i, item) {
				through(Segment{Kind: Item, item: &item}, item)
			}
		}
	}
	if pinned == nil {
		return []Path{p} // A Match may still name the merge key of an item that only the cluster has.
	}
	return pinned
}

// PicksIdentity reports whether the segment is known to pick the list item with
// that identity: its merge keys or, in a set, its value.
func (s Segment) PicksIdentity(identity any) bool {
	keys, keyed := identity.(map[string]any)
	switch {
	case s.Kind != Item:
		return s.Kind != Index && s.picksItem(0, identity)
	case !keyed:
		return fmt.Sprint(*s.item) == fmt.Sprint(identity)
	}
	fields, _ := (*s.item).(map[string]any)
	for key, value := range keys {
		given, ok := fields[key]
		// A port that names no protocol has the default, which is part of its identity.
		if !ok && key == "protocol" {
			given, ok = "TCP", true
		}
		if ok && fmt.Sprint(given) != fmt.Sprint(value) {
			return false
		}
	}
	return true
}
