// Package fields reads fields of untyped objects without copying them and
// without trusting their shape: whatever is missing or of another type reads
// as the zero value.
package fields

import (
	"slices"
	"strconv"
	"strings"
	"time"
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

// Replicas returns spec.replicas, which defaults to one.
func (m Map) Replicas() int64 {
	if n, ok := m.Number("spec", "replicas"); ok {
		return n
	}
	return 1
}

// Stale reports whether the status says that it describes an earlier generation.
func (m Map) Stale() bool {
	observed, ok := m.Number("status", "observedGeneration")
	return ok && observed < m.Int("metadata", "generation")
}

// Observed reports whether a controller that always reports the generation it
// saw has seen this one.
func (m Map) Observed() bool {
	return m.Int("status", "observedGeneration") >= m.Int("metadata", "generation")
}

// Condition is one entry of a list of conditions.
type Condition struct {
	Type, Status, Reason, Message, Severity string
	// Generation is the one that the condition describes; 0 if it does not say.
	Generation int64
	// Stale marks a condition about an earlier generation.
	Stale bool
	raw   Map
}

// True reports whether the condition holds for the current generation.
func (c Condition) True() bool { return !c.Stale && strings.EqualFold(c.Status, "true") }

// False reports whether the condition is denied for the current generation.
func (c Condition) False() bool { return !c.Stale && strings.EqualFold(c.Status, "false") }

// Updated returns when the condition last changed; zero if it does not say.
func (c Condition) Updated() time.Time {
	for _, key := range []string{"lastUpdateTime", "lastTransitionTime"} {
		if at, err := time.Parse(time.RFC3339, c.raw.Text(key)); err == nil {
			return at
		}
	}
	return time.Time{}
}

// String gives "Ready is False (Reason): message".
func (c Condition) String() string {
	text := c.Type
	if c.Status != "" {
		text += " is " + c.Status
	}
	if c.Reason != "" && c.Reason != c.Type {
		text += " (" + c.Reason + ")"
	}
	return Explain(text, c.Message)
}

// Conditions is a list of conditions.
type Conditions []Condition

// Conditions returns status.conditions.
func (m Map) Conditions() Conditions { return m.ConditionsOf(m.Map("status")) }

// ConditionsOf returns the conditions of a part of the object's status.
func (m Map) ConditionsOf(part Map) Conditions {
	var all Conditions
	generation := m.Int("metadata", "generation")
	for _, raw := range part.Maps("conditions") {
		c := Condition{
			Type: raw.Text("type"), Status: raw.Text("status"), Reason: raw.Text("reason"),
			Message: raw.Text("message"), Severity: raw.Text("severity"),
			Generation: raw.Int("observedGeneration"), raw: raw,
		}
		if status, ok := raw["status"].(bool); ok {
			c.Status = strconv.FormatBool(status)
		}
		c.Stale = c.Generation > 0 && c.Generation < generation
		all = append(all, c)
	}
	return all
}

// Get returns the last condition of a type, since some controllers append
// instead of replacing; the zero Condition if there is none.
func (cs Conditions) Get(conditionType string) Condition {
	for i := len(cs) - 1; i >= 0; i-- {
		if cs[i].Type == conditionType {
			return cs[i]
		}
	}
	return Condition{}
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
}

// Builtin reports whether Kubernetes itself serves the API group.
func Builtin(group string) bool { return builtinGroups[group] }
