package fields

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Replicas returns spec.replicas, which defaults to one.
func (m Map) Replicas() int64 {
	if n, ok := m.Number("spec", "replicas"); ok {
		return n
	}
	return 1
}

// Stale reports whether the status says that it describes an earlier generation.
func (m Map) Stale() bool {
	observed, ok := m.ObservedGeneration()
	return ok && observed < m.Int("metadata", "generation")
}

// ObservedGeneration returns the generation that the status describes, under any of its usual names.
func (m Map) ObservedGeneration() (int64, bool) {
	for _, key := range []string{
		"observedGeneration", "lastObservedGeneration", "reconciledGeneration", "lastReconciledGeneration", "lastEvaluatedGeneration",
	} {
		if generation, ok := m.Number("status", key); ok {
			return generation, true
		}
	}
	return 0, false
}

// PausedBy returns the path of the field with which a spec asks for a pause: a
// flag, or a desired state, which may be one level down. It is nil if there is none.
func (m Map) PausedBy() []string {
	oneOf := func(text string, names ...string) bool { return slices.Contains(names, strings.ToLower(text)) }
	stopped := func(state string) bool {
		return oneOf(state, "paused", "suspended", "hibernated", "hibernating", "stopped")
	}
	spec := m.Map("spec")
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		switch {
		case spec.True(key) && oneOf(key, "pause", "paused", "suspend", "suspended"),
			oneOf(key, "state", "desiredstate", "desiredphase") && stopped(spec.Text(key)):
			return []string{"spec", key}
		case stopped(spec.Text(key, "state")):
			return []string{"spec", key, "state"}
		}
	}
	return nil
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
	entries := part.Maps("conditions")
	// Some controllers keep their conditions in a map by type.
	for _, name := range slices.Sorted(maps.Keys(part.Map("conditions"))) {
		entry := Map{"type": name}
		maps.Copy(entry, part.Map("conditions", name))
		entries = append(entries, entry)
	}
	for _, raw := range entries {
		c := Condition{
			Type: cmp.Or(raw.Text("type"), raw.Text("name")), Status: cmp.Or(raw.Text("status"), raw.Text("state")), Reason: raw.Text("reason"),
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
