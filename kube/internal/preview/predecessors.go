package preview

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/managed"
)

// dropPredecessors removes from a dry run's result what the real run will: the
// keys that an earlier deploy tool wrote and the manifest lacks. A dry run cannot
// take their ownership over first.
func dropPredecessors(after, live, manifest api.Object, manager string, adopting bool) {
	theirs, others := lo.FilterReject(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry, _ int) bool {
		return managed.HasPredecessor([]metav1.ManagedFieldsEntry{e}, manager, adopting)
	})
	if len(theirs) == 0 {
		return
	}
	var last map[string]any
	if json.Unmarshal([]byte(live.GetAnnotations()[marks.LastApplied]), &last) == nil {
		subtract(after.Object, last, manifest.Object)
	}
	shared := lo.Map(others, func(e metav1.ManagedFieldsEntry, _ int) managed.Set { return setOf(e) })
	for _, entry := range theirs {
		disown(after.Object, manifest.Object, setOf(entry), shared, entry.Operation == metav1.ManagedFieldsOperationApply)
	}
}

func setOf(entry metav1.ManagedFieldsEntry) (set managed.Set) {
	if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) != nil {
		return nil
	}
	return set
}

// withoutDefaults names the mappings that the server puts no defaults in.
var withoutDefaults = []string{"data", "binaryData", "labels", "annotations"}

// disown returns result without what is owned, neither shared nor in the manifest.
// A writer that did not use server-side apply also owns the server's defaults,
// which come back; so a single field goes only if it is known to be authored.
func disown(result, manifest any, owned managed.Set, shared []managed.Set, authored bool) any {
	sharing := func(key string) []managed.Set {
		return lo.FilterMap(shared, func(s managed.Set, _ int) (managed.Set, bool) { return s[key], s[key] != nil })
	}
	switch result := result.(type) {
	case map[string]any:
		wanted, _ := manifest.(map[string]any)
		for name, value := range result {
			child, others := owned["f:"+name], sharing("f:"+name)
			if child == nil || name == corev1.LabelMetadataName {
				continue
			}
			result[name] = disown(value, wanted[name], child, others, authored || slices.Contains(withoutDefaults, name))
			if wanted[name] == nil && len(others) == 0 && (authored && len(child) == 0 || len(child) > 0 && isEmpty(result[name])) {
				delete(result, name)
			}
		}
	case []any:
		wanted, _ := manifest.([]any)
		for key, child := range owned {
			i := slices.IndexFunc(result, keyedBy(key))
			if j := slices.IndexFunc(wanted, keyedBy(key)); i >= 0 && j >= 0 {
				result[i] = disown(result[i], wanted[j], child, sharing(key), authored)
			} else if i >= 0 && len(sharing(key)) == 0 {
				result = slices.Delete(result, i, i+1)
			}
		}
		return result
	}
	return result
}

func isEmpty(value any) bool {
	mapping, isMapping := value.(map[string]any)
	list, isList := value.([]any)
	return isMapping && len(mapping) == 0 || isList && len(list) == 0
}

// keyedBy matches the list item that a managed field's key, such as
// k:{"port":80,"protocol":"TCP"}, names. A manifest may leave a part of it to a default.
func keyedBy(key string) func(item any) bool {
	var identity map[string]any
	text, keyed := strings.CutPrefix(key, "k:")
	keyed = keyed && json.Unmarshal([]byte(text), &identity) == nil
	return func(item any) bool {
		values, _ := item.(map[string]any)
		for name, want := range identity {
			if got := values[name]; got != nil && fmt.Sprint(got) != fmt.Sprint(want) {
				return false
			}
		}
		return keyed
	}
}

// subtract removes from result the keys that kubectl last applied and the manifest lacks.
func subtract(result, last, manifest any) {
	switch result := result.(type) {
	case map[string]any:
		before, _ := last.(map[string]any)
		wanted, _ := manifest.(map[string]any)
		for key, value := range before {
			if _, stays := wanted[key]; stays {
				subtract(result[key], value, wanted[key])
			} else {
				delete(result, key)
			}
		}
	case []any:
		for _, item := range result {
			if wanted := named(manifest, item); wanted != nil {
				subtract(item, named(last, item), wanted)
			}
		}
	}
}

// named returns the item of a list that has the same name as item, or nil.
func named(list, item any) map[string]any {
	fields, _ := item.(map[string]any)
	name, ok := fields["name"].(string)
	items, _ := list.([]any)
	for _, candidate := range items {
		if candidate, _ := candidate.(map[string]any); ok && candidate["name"] == name {
			return candidate
		}
	}
	return nil
}
