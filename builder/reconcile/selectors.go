package reconcile

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// Selectors are those of a release's label selectors that name one of planrun's own labels.
type Selectors []selector

type selector struct {
	labels.Selector
	// kind is that of the objects which it selects, or empty for any.
	kind string
}

// selectedKinds gives, by a selector's field, the kind that it selects.
var selectedKinds = map[string]string{
	"namespaceSelector": "Namespace", "clusterRoleSelectors": "ClusterRole", "podSelector": "Pod", "labelSelector": "Pod", "nodeSelector": "Node",
}

// FindSelectors looks through all manifests.
func FindSelectors(resources []resource.Resource) (found Selectors) {
	var walk func(r *resource.Resource, name string, value any)
	walk = func(r *resource.Resource, name string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(r, name, item)
			}
		case map[string]any:
			if parsed := parseSelector(name, value); parsed != nil {
				found = append(found, selector{parsed, selectedKind(r, name)})
			}
			for name, child := range value {
				walk(r, name, child)
			}
		}
	}
	for i := range resources {
		if r := &resources[i]; !r.ID.IsCRD() {
			walk(r, "", r.Object.Object)
		}
	}
	return found
}

func selectedKind(r *resource.Resource, field string) string {
	switch builtIn := fields.Builtin(r.ID.Group); {
	case field == "selector" && isClaim(r.ID):
		return "PersistentVolume"
	case field == "selector" && (builtIn || refs.RunsPods(r)):
		return "Pod"
	case field == "labelSelector" && !builtIn:
		return ""
	}
	return selectedKinds[field]
}

func parseSelector(field string, value map[string]any) labels.Selector {
	if !strings.HasSuffix(strings.TrimSuffix(field, "s"), "elector") {
		return nil
	}
	if value["matchLabels"] == nil && value["matchExpressions"] == nil {
		value = map[string]any{"matchLabels": value}
	}
	given := fields.Map(value)
	own := func(key string) bool { return key == marks.ManagedBy || key == marks.Release }
	if !slices.ContainsFunc(lo.Keys(given.Map("matchLabels")), own) &&
		!slices.ContainsFunc(given.Maps("matchExpressions"), func(e fields.Map) bool { return own(e.Text("key")) }) {
		return nil
	}
	var typed metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(value, &typed) != nil {
		return nil
	}
	// One that does not parse selects nothing, and comes back nil.
	parsed, _ := metav1.LabelSelectorAsSelector(&typed)
	return parsed
}

// Lose reports whether a selector that picks the object by its authored labels would not with the label set to value.
func (s Selectors) Lose(r *resource.Resource, label, value string) bool {
	if len(s) == 0 {
		return false
	}
	authored := labels.Set(r.Object.GetLabels())
	marked := labels.Merge(authored, labels.Set{label: value})
	return slices.ContainsFunc(s, func(s selector) bool {
		return (s.kind == "" || s.kind == r.ID.Kind) && s.Matches(authored) && !s.Matches(marked)
	})
}

// AuthoredManager gives the manifest's own value for the label app.kubernetes.io/managed-by.
func AuthoredManager(r *resource.Resource) string {
	return fields.Map(r.Object.Object).Text("metadata", "labels", marks.ManagedBy)
}
