package redact

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
)

// Placeholder stands for a hidden value. It says nothing of it, not even its length.
const Placeholder = "(hidden)"

// Policy says which of an object's values are sensitive: all, or those at some paths.
type Policy interface {
	Hidden() (all bool, paths []string)
}

// subject is an object and what its policy hides.
type subject struct {
	object *unstructured.Unstructured
	all    bool
	paths  []string
}

// Object returns a copy that is fit to show. The values of a Secret, and those
// that policy calls sensitive, are replaced and their keys stay. Managed fields
// and other tools' copies of the object are left out.
func Object(obj *unstructured.Unstructured, policy Policy) *unstructured.Unstructured {
	if obj == nil {
		return nil
	}
	masked := Mask(policy, func(any) any { return Placeholder }, obj)
	return &unstructured.Unstructured{Object: masked[0]}
}

// Mask copies versions of one object as [Object] does, with hide(value) in place
// of each hidden value. What is secret in one version is hidden in the
// annotations of all. A nil version gives a nil map.
func Mask(policy Policy, hide func(value any) any, versions ...*unstructured.Unstructured) []map[string]any {
	all, paths := policy.Hidden()
	scrubber := &Scrubber{}
	for _, obj := range versions {
		scrubber.subjects = append(scrubber.subjects, subject{obj, all, paths})
	}
	masked := make([]map[string]any, len(versions))
	for i, obj := range versions {
		if obj == nil {
			continue
		}
		shown := cloneObject(obj.Object)
		if s := scrubber.subjects[i]; s.hasSecrets() {
			s.markSecrets(shown)
			markAnnotations(shown, scrubber)
		}
		dropCopies(shown)
		mapLeaves(shown, func(v any) any {
			if s, ok := v.(secret); ok {
				return hide(s.value)
			}
			return v
		})
		masked[i] = shown
	}
	return masked
}

// secret wraps a value that is to be hidden.
type secret struct{ value any }

func mark(v any) any {
	return mapLeaves(v, func(leaf any) any {
		if _, marked := leaf.(secret); marked || leaf == nil {
			return leaf
		}
		return secret{leaf}
	})
}

func isSecret(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Secret" && !strings.Contains(strings.TrimPrefix(obj.GetAPIVersion(), "core/"), "/")
}

func (s subject) hasSecrets() bool {
	return s.object != nil && (s.all || len(s.paths) > 0 || isSecret(s.object))
}

// markSecrets wraps the secret values in shown, which is a clone of the object.
func (s subject) markSecrets(shown map[string]any) {
	obj, everything := s.object, s.all
	for _, text := range s.paths {
		path, err := fields.ParsePath(text)
		if err != nil {
			everything = true // it meant to hide something
			continue
		}
		// Each path gets a clone of its own: one may hide the name that the next selects by.
		marked := cloneObject(obj.Object)
		path.Replace(marked, mark)
		overlay(shown, marked)
	}
	for key, value := range shown {
		switch {
		case key == "apiVersion" || key == "kind" || key == "metadata":
		// Of a Secret, all but the known harmless fields: "stringdata" is as secret as "stringData".
		case everything || (isSecret(obj) && key != "type" && key != "immutable"):
			shown[key] = mark(value)
		}
	}
}

// overlay marks in dst what is marked in src, which has the same shape.
func overlay(dst, src any) any {
	switch src := src.(type) {
	case secret:
		return src
	case map[string]any:
		if dst, ok := dst.(map[string]any); ok {
			for key, value := range dst {
				dst[key] = overlay(value, src[key])
			}
		}
	case []any:
		if dst, ok := dst.([]any); ok && len(dst) == len(src) {
			for i, value := range dst {
				dst[i] = overlay(value, src[i])
			}
		}
	}
	return dst
}

func annotationsOf(obj map[string]any) map[string]any {
	metadata, _ := obj["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	return annotations
}

// markAnnotations hides those that repeat a secret value, or look like some
// tool's copy of the object, which may be compressed or hold older values.
func markAnnotations(shown map[string]any, scrubber *Scrubber) {
	annotations := annotationsOf(shown)
	for key, value := range annotations {
		text, ok := value.(string)
		if !ok || strings.Contains(key, "applied") || strings.Contains(key, "original") ||
			strings.HasPrefix(strings.TrimSpace(text), "{") || scrubber.Scrub(text) != text {
			annotations[key] = mark(value)
		}
	}
}

// isCopy reports whether kubectl or kapp keeps a copy, a diff or a hash of the object there.
func isCopy(annotation string) bool {
	return annotation == marks.LastApplied || strings.HasPrefix(annotation, "kapp.k14s.io/original")
}

func dropCopies(shown map[string]any) {
	metadata, _ := shown["metadata"].(map[string]any)
	delete(metadata, "managedFields") // its keys quote the values that identify list items
	annotations := annotationsOf(shown)
	for key := range annotations {
		if isCopy(key) {
			delete(annotations, key)
			if len(annotations) == 0 {
				delete(metadata, "annotations")
			}
		}
	}
}

// mapLeaves replaces, in place, all that is not a map or a list.
func mapLeaves(v any, f func(any) any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, value := range v {
			v[key] = mapLeaves(value, f)
		}
	case []any:
		for i, value := range v {
			v[i] = mapLeaves(value, f)
		}
	default:
		return f(v)
	}
	return v
}

// cloneObject is a deep copy that, unlike apimachinery's, does not panic on a
// value of another Go type.
func cloneObject(obj map[string]any) map[string]any {
	c := make(map[string]any, len(obj))
	for key, value := range obj {
		c[key] = clone(value)
	}
	return c
}

func clone(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return cloneObject(v)
	case []any:
		c := make([]any, len(v))
		for i, value := range v {
			c[i] = clone(value)
		}
		return c
	}
	return v
}
