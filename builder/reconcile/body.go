package reconcile

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// Body gives a manifest in the form in which server-side apply does with it what
// kubectl apply would. It shares with the manifest all that it does not change.
func Body(r *resource.Resource) map[string]any {
	object := r.Object.Object
	if !fields.Builtin(r.ID.Group) || r.ID.IsCRD() {
		// A custom object may give null a meaning, so only the server can say which must go.
		metadata, changed := tidy(object["metadata"], "", nil)
		if r.ID.IsCRD() {
			return WithoutNulls(object, func(path string) bool { return !schemaValue.MatchString(path) })
		}
		if changed {
			return lo.Assign(object, map[string]any{"metadata": metadata})
		}
		return object
	}
	if r.ID.Group == "" && (r.ID.Kind == "Secret" || r.ID.Kind == "ConfigMap") {
		object = withPlainData(object)
	}
	tidied, _ := tidy(object, "", nil)
	return asMap(tidied)
}

// schemaValue matches the places in a CRD that hold a value of its kind.
var schemaValue = regexp.MustCompile(`\.(default|example|enum)[.\[]`)

// withPlainData gives a null key the empty value, and moves a Secret's stringData into its data.
// The server moves it too, but without recording who owns it there, so a key that left the
// manifest would stay, and drift would go unseen.
func withPlainData(object map[string]any) map[string]any {
	plain := asMap(object["stringData"])
	if plain == nil && !slices.Contains(lo.Map(lo.Values(asMap(object["data"])), func(v any, _ int) bool { return v == nil }), true) {
		return object
	}
	data := lo.MapValues(asMap(object["data"]), func(v any, _ string) any { return text(v) })
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text(value)))
	}
	object = maps.Clone(object)
	object["data"] = data
	delete(object, "stringData")
	return object
}

// WithoutNulls removes the null fields whose paths, such as "spec.users[0].name", are chosen.
func WithoutNulls(object map[string]any, chosen func(path string) bool) map[string]any {
	tidied, _ := tidy(object, "", chosen)
	return asMap(tidied)
}

// tidy copies only what it changes. With chosen it removes those nulls. Without, it removes all,
// and the repeated items that a create accepts and an apply does not; path is then only the last name.
func tidy(value any, path string, chosen func(string) bool) (_ any, changed bool) {
	switch value := value.(type) {
	case map[string]any:
		result := value
		for name, child := range value {
			at := name
			if chosen != nil && path != "" {
				at = path + "." + name
			}
			child, differs := tidy(child, at, chosen)
			goes := child == nil && (chosen == nil || chosen(at))
			if (goes || differs) && !changed {
				result, changed = maps.Clone(value), true
			}
			if goes {
				delete(result, name)
			} else if differs {
				result[name] = child
			}
		}
		return result, changed
	case []any:
		result := value
		for i, item := range value {
			at := ""
			if chosen != nil {
				at = path + "[" + strconv.Itoa(i) + "]"
			}
			if item, differs := tidy(item, at, chosen); differs {
				if !changed {
					result, changed = slices.Clone(value), true
				}
				result[i] = item
			}
		}
		if rule, ok := repeats[path]; ok && chosen == nil && len(result) > 1 {
			result = rule.once(result)
		}
		return result, changed || len(result) != len(value)
	}
	return value, false
}

// repetition says what an item means that a later one of its list repeats.
type repetition struct {
	key string
	// fold gives the items that follow it, with the same meaning but without it; the last repeats it.
	fold func(item map[string]any, following []any) (folded []any, ok bool)
}

var repeats = map[string]repetition{
	"env":              {"name", foldVariable},
	"imagePullSecrets": {"name", foldEqual},
	"volumeMounts":     {"mountPath", foldEqual},
	"ports":            {"containerPort", foldEqual},
	"hostAliases":      {"ip", foldAliases},
}

func (r repetition) once(list []any) []any {
	left := lo.CountValuesBy(list, func(item any) string { return text(asMap(item)[r.key]) })
	for i := 0; i < len(list); i++ {
		item := asMap(list[i])
		key := text(item[r.key])
		if left[key]--; key == "" || left[key] == 0 {
			continue
		}
		next := i + 1 + slices.IndexFunc(list[i+1:], func(other any) bool { return text(asMap(other)[r.key]) == key })
		if folded, ok := r.fold(item, slices.Clone(list[i+1:next+1])); ok {
			list = slices.Concat(list[:i], folded, list[next+1:])
			i--
		}
	}
	return list
}

func foldEqual(item map[string]any, following []any) ([]any, bool) {
	last := len(following) - 1
	return append([]any{item}, following[:last]...), equal(item, following[last])
}

func foldAliases(item map[string]any, following []any) ([]any, bool) {
	last := len(following) - 1
	hostnames := slices.Concat(fields.Map(item).List("hostnames"), fields.Map(asMap(following[last])).List("hostnames"))
	return append([]any{lo.Assign(item, map[string]any{"hostnames": hostnames})}, following[:last]...), true
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// foldVariable lets the later value win, as the kubelet does, and writes the earlier one into the values that refer to it.
func foldVariable(item map[string]any, following []any) (_ []any, ok bool) {
	reference, ok := "$("+text(item["name"])+")", true
	for i, other := range following {
		if before := text(asMap(other)["value"]); slices.Contains(variableReference.FindAllString(before, -1), reference) {
			after := variableReference.ReplaceAllStringFunc(before, func(found string) string { return lo.Ternary(found == reference, text(item["value"]), found) })
			following[i], ok = lo.Assign(asMap(other), map[string]any{"value": after}), item["valueFrom"] == nil
		}
	}
	return following, ok
}

// WithoutNulledKeys takes out of an update's body those null keys of a ConfigMap or
// Secret that have had a value, or are gone already. As with kubectl apply, such a
// key is created empty, and a null in place of a value removes it.
func (e Edit) WithoutNulledKeys() map[string]any {
	body, data := e.Desired, e.from(e.Desired).field("data")
	for name, value := range asMap(data.values[authored]) {
		if value != nil || asMap(data.values[lead])[name] != "" {
			continue
		}
		key := data.field(name)
		hadValue := slices.ContainsFunc(key.values[earlier:], func(v any) bool { return !blank(v) })
		if hadValue || !key.ours.here && !slices.Contains(key.values[earlier:], nil) {
			body = lo.Assign(body, map[string]any{"data": lo.OmitByKeys(asMap(body["data"]), []string{name})})
		}
	}
	return body
}

// WithoutNulledBlocks takes out of a custom object's body each null in place of a live mapping
// or list. An apply would take it for an empty one, and leave the block as it is.
func (e Edit) WithoutNulledBlocks(live map[string]any) map[string]any {
	body, _ := e.from(e.Desired).with(live).rebuilt(func(p place) (any, bool) {
		_, isList := p.values[authored].([]any)
		return p.values[lead], p.values[lead] != nil || !isList && asMap(p.values[authored]) == nil
	})
	return asMap(body)
}
