// Package fields reads fields of untyped objects without copying them and without
// trusting their shape: whatever is missing or of another type reads as the zero value.
// A [Path] names fields in the spellings of JSONPath and JSON pointers, and edits the values there.
package fields

import (
	"slices"
	"strconv"
	"strings"
)

// Map is an object, or a part of one.
type Map map[string]any

// Get returns the value at the path, or nil.
func (m Map) Get(path ...string) any {
	var value any = map[string]any(m)
	for _, key := range path {
		parent, _ := value.(map[string]any)
		value = parent[key]
	}
	return value
}

// Map returns the map at the path.
func (m Map) Map(path ...string) Map {
	value, _ := m.Get(path...).(map[string]any)
	return value
}

// List returns the list at the path.
func (m Map) List(path ...string) []any {
	value, _ := m.Get(path...).([]any)
	return value
}

// Maps returns the items of the list at the path that are maps.
func (m Map) Maps(path ...string) []Map {
	var maps []Map
	for _, item := range m.List(path...) {
		if value, ok := item.(map[string]any); ok {
			maps = append(maps, value)
		}
	}
	return maps
}

// Lists reports whether the list at key holds one of the values.
func (m Map) Lists(key string, values ...string) bool {
	return slices.ContainsFunc(m.List(key), func(item any) bool {
		text, ok := item.(string)
		return ok && slices.Contains(values, text)
	})
}

// Text returns the string at the path.
func (m Map) Text(path ...string) string {
	value, _ := m.Get(path...).(string)
	return value
}

// True reports whether the value at the path is the boolean true.
func (m Map) True(path ...string) bool {
	value, _ := m.Get(path...).(bool)
	return value
}

// Number returns the integer at the path, which some controllers write as a string.
func (m Map) Number(path ...string) (int64, bool) {
	switch value := m.Get(path...).(type) {
	case int64:
		return value, true
	case int:
		return int64(value), true
	case int32:
		return int64(value), true
	case float64:
		return int64(value), true
	case string:
		n, err := strconv.ParseInt(value, 10, 64)
		return n, err == nil
	}
	return 0, false
}

// Int returns the integer at the path, or 0.
func (m Map) Int(path ...string) int64 {
	n, _ := m.Number(path...)
	return n
}

// Explain appends another program's message to text, on one line and of bounded length.
func Explain(text, message string) string {
	const limit = 400
	message = strings.Join(strings.Fields(message), " ")
	if message == "" {
		return text
	}
	if len(message) > limit {
		// Cut between words: half of a secret value could not be recognised and hidden later.
		message = message[:strings.LastIndexByte(message[:limit], ' ')+1] + "..."
	}
	return text + ": " + message
}

// builtinGroups are the API groups of Kubernetes itself. A suffix would not do:
// Gateway API and volume snapshots are custom resources under k8s.io.
var builtinGroups = map[string]bool{
	"": true, "apps": true, "autoscaling": true, "batch": true, "extensions": true, "policy": true,
	"admissionregistration.k8s.io": true, "apiextensions.k8s.io": true, "apiregistration.k8s.io": true,
	"certificates.k8s.io": true, "coordination.k8s.io": true, "discovery.k8s.io": true, "events.k8s.io": true,
	"flowcontrol.apiserver.k8s.io": true, "networking.k8s.io": true, "node.k8s.io": true,
	"rbac.authorization.k8s.io": true, "resource.k8s.io": true, "scheduling.k8s.io": true, "storage.k8s.io": true,
	"storagemigration.k8s.io": true, "internal.apiserver.k8s.io": true,
}

// Builtin reports whether Kubernetes itself serves the API group.
func Builtin(group string) bool { return builtinGroups[group] }
