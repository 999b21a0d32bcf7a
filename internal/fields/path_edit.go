package fields

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// Replace puts f's result in the place of every value at the path.
func (p Path) Replace(obj map[string]any, f func(value any) any) {
	if len(p) > 0 {
		p.replace(obj, f)
	}
}

func (p Path) replace(value any, f func(any) any) any {
	if len(p) == 0 {
		return f(value)
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if p[0].picksKey(key) {
				value[key] = p[1:].replace(child, f)
			}
		}
	case []any:
		for i, item := range value {
			if p[0].picksItem(i, item) {
				value[i] = p[1:].replace(item, f)
			}
		}
	}
	return value
}

func (s Segment) picksKey(key string) bool {
	return s.Kind == Wildcard || s.Key == key && (s.Kind == Field || s.Kind == Index && key != "")
}

func (s Segment) picksItem(i int, item any) bool {
	if s.Kind == Match {
		fields, _ := item.(map[string]any)
		value, ok := fields[s.MatchKey]
		return ok && fmt.Sprint(value) == s.MatchValue
	}
	return s.Kind == Wildcard || s.Kind == Index && s.Index == i
}

// Copy makes dst equal src at the path, removing what src lacks there. List
// items are paired by their name key, else by index. Where the path leads
// through a list item that only one side has, dst is left as it is: a new
// container has no live image to keep. dst shares nothing with src afterwards.
func (p Path) Copy(dst, src map[string]any) {
	if len(p) > 0 && dst != nil {
		p.copyFields(dst, src)
	}
}

// copyInto returns what replaces dst, or nil if it stays as it is.
func (p Path) copyInto(dst, src any) any {
	shape := dst
	if shape == nil {
		shape = src
	}
	switch shape.(type) {
	case map[string]any:
		to, _ := dst.(map[string]any)
		from, _ := src.(map[string]any)
		if to == nil {
			to = map[string]any{}
		}
		if p.copyFields(to, from); dst != nil || len(to) > 0 {
			return to
		}
	case []any:
		to, _ := dst.([]any)
		from, _ := src.([]any)
		if to = p.copyItems(to, from); dst != nil || len(to) > 0 {
			return to
		}
	}
	return nil
}

func (p Path) copyFields(dst, src map[string]any) {
	for key, value := range dst {
		if _, shared := src[key]; shared || !p[0].picksKey(key) {
			continue
		}
		if len(p) == 1 {
			delete(dst, key)
		} else if changed := p[1:].copyInto(value, nil); changed != nil {
			dst[key] = changed
		}
	}
	for key, value := range src {
		if !p[0].picksKey(key) {
			continue
		}
		if len(p) == 1 {
			dst[key] = runtime.DeepCopyJSONValue(value)
		} else if changed := p[1:].copyInto(dst[key], value); changed != nil {
			dst[key] = changed
		}
	}
}

func (p Path) copyItems(dst, src []any) []any {
	result := make([]any, 0, len(dst))
	if len(p) == 1 && p[0].Kind == Wildcard {
		dst = nil
	}
	paired := make([]bool, len(src))
	for i, item := range dst {
		j := p[0].partner(i, item, src)
		if j >= 0 {
			paired[j] = true
		}
		switch {
		case !p[0].picksItem(i, item):
		case len(p) == 1 && j < 0:
			continue
		case len(p) == 1:
			item = runtime.DeepCopyJSONValue(src[j])
		case j >= 0:
			if changed := p[1:].copyInto(item, src[j]); changed != nil {
				item = changed
			}
		}
		result = append(result, item)
	}
	for j, item := range src {
		if len(p) == 1 && !paired[j] && p[0].picksItem(j, item) {
			result = append(result, runtime.DeepCopyJSONValue(item))
		}
	}
	return result
}

// partner finds the item of src that stands for item i of the other list.
func (s Segment) partner(i int, item any, src []any) int {
	if name := nameOf(item); name != "" {
		if i < len(src) && nameOf(src[i]) == name {
			return i // Names repeat in some lists, such as volume mounts.
		}
		return slices.IndexFunc(src, func(other any) bool { return nameOf(other) == name })
	}
	if s.Kind == Match && (i >= len(src) || s.picksItem(i, item) != s.picksItem(i, src[i])) {
		return slices.IndexFunc(src, func(other any) bool { return s.picksItem(i, item) && s.picksItem(i, other) })
	}
	if i < len(src) {
		return i
	}
	return -1
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
