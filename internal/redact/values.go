package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	// credentialKey matches the keys under which charts take a credential itself.
	credentialKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|pwd|token|secret|credential|(api|access|private|secret|license|licence|encryption|signing|master|tls)[-_.]?key)s?$`)
	// referenceKey matches those among them that name a Secret, or a key in one.
	referenceKey = regexp.MustCompile(`(?i)existing|pull[-_]?secrets?$`)
	// userInfo matches the password in a URL.
	userInfo = regexp.MustCompile(`://[^/@:\s]*:([^/@\s]+)@`)
)

// Credentials lists the strings among a chart's values that are credentials by
// their key's name or by their place in a URL. A chart may put one into a Secret
// only as a hash, or into no Secret at all.
func Credentials(values map[string]any) (found []string) {
	var walk func(value any, named bool)
	walk = func(value any, named bool) {
		switch value := value.(type) {
		case map[string]any:
			// An environment variable's name stands beside its value.
			name, _ := value["name"].(string)
			for key, child := range value {
				if key == "value" && name != "" {
					key = name
				}
				walk(child, credentialKey.MatchString(key) && !referenceKey.MatchString(key))
			}
		case []any:
			for _, item := range value {
				walk(item, named)
			}
		case bool, nil:
		default:
			text := scalarText(value)
			if named && text != "" {
				found = append(found, text)
			}
			for _, match := range userInfo.FindAllStringSubmatch(text, -1) {
				found = append(found, match[1])
			}
		}
	}
	walk(values, false)
	slices.Sort(found)
	return slices.Compact(found)
}

// Texts returns a scrubber that hides the given values as it would a Secret's.
func Texts(values []string) *Scrubber {
	items := make([]any, len(values))
	for i, value := range values {
		items[i] = value
	}
	return &Scrubber{subjects: []subject{{object: &unstructured.Unstructured{Object: map[string]any{"values": items}}, all: true}}}
}

// Values returns a copy of a chart's values without those that hold a secret
// value or are a part of one, as a password is of a Secret's connection string.
// It also lists the parts that it has hidden.
func (s *Scrubber) Values(values map[string]any) (shown map[string]any, parts []string) {
	shown = cloneObject(values)
	mapLeaves(shown, func(leaf any) any {
		if _, flag := leaf.(bool); flag || leaf == nil {
			return leaf
		}
		text := scalarText(leaf)
		// A short value is looked for only in quotes.
		if s.Scrub(text) != text || s.Scrub(`"`+text+`"`) == Placeholder {
			return Placeholder
		}
		if s != nil && len(text) >= minBare && slices.ContainsFunc(s.needles, func(needle string) bool { return strings.Contains(needle, text) }) {
			parts = append(parts, text)
			return Placeholder
		}
		return leaf
	})
	return shown, parts
}

// Object is the function [Object], and also scrubs the secret values that other
// objects have from each string but those that identify this one.
func (s *Scrubber) Object(obj *unstructured.Unstructured, policy Policy) *unstructured.Unstructured {
	shown := Object(obj, policy)
	mapLeaves(shown.Object, func(leaf any) any {
		if text, ok := leaf.(string); ok && text != Placeholder {
			return s.Scrub(text)
		}
		return leaf
	})
	shown.SetGroupVersionKind(obj.GroupVersionKind())
	shown.SetName(obj.GetName())
	shown.SetNamespace(obj.GetNamespace())
	return shown
}

func scalarText(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64) // fmt would write 1.2345678e+07
	}
	return fmt.Sprint(value)
}
