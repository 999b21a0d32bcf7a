package diff

import (
	"encoding/base64"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/marks"
)

// dropNoise removes from both versions what no author wrote. Either may be nil.
func dropNoise(before, after map[string]any) (map[string]any, map[string]any) {
	oneSided := before == nil || after == nil
	if before == nil {
		before = map[string]any{}
	}
	if after == nil {
		after = map[string]any{}
	}
	// Both sides lose the label, or taking it over would read as removing it.
	managed := child(child(before, "metadata"), "labels")[marks.ManagedBy] == marks.ManagedByValue ||
		child(child(after, "metadata"), "labels")[marks.ManagedBy] == marks.ManagedByValue

	for _, obj := range []map[string]any{before, after} {
		// With these on both sides, the first label is listed like any later one.
		metadata := ensure(obj, "metadata")
		labels, annotations := ensure(metadata, "labels"), ensure(metadata, "annotations")
		drop(obj, "status", "kind")
		if oneSided {
			drop(obj, "apiVersion")
		}
		drop(metadata, "name", "namespace", "uid", "resourceVersion", "generation", "selfLink",
			"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
		if managed {
			drop(labels, marks.ManagedBy)
		}
		drop(labels, marks.Release)
		if annotations[marks.KeepAdded] != nil && revealed(annotations[marks.HelmKeep]) == "keep" {
			drop(annotations, marks.HelmKeep)
		}
		drop(annotations, marks.ReleaseName, marks.ReleaseNamespace, marks.KeepAdded, marks.HookRun, marks.Template,
			"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation")
	}
	return before, after
}

func child(m map[string]any, key string) map[string]any {
	c, _ := m[key].(map[string]any)
	return c
}

func ensure(m map[string]any, key string) map[string]any {
	if m != nil && m[key] == nil {
		m[key] = map[string]any{}
	}
	return child(m, key)
}

func drop(m map[string]any, keys ...string) {
	for _, key := range keys {
		delete(m, key)
	}
}

// foldStringData moves a Secret's stringData into its data, as the server does,
// so that a manifest can be compared with a live object.
func foldStringData(obj *unstructured.Unstructured) *unstructured.Unstructured {
	plain := child(obj.Object, "stringData")
	if obj.GetKind() != "Secret" || obj.GetAPIVersion() != "v1" || len(plain) == 0 {
		return obj
	}
	data := map[string]any{}
	maps.Copy(data, child(obj.Object, "data"))
	for key, value := range plain {
		if text, ok := value.(string); ok {
			value = base64.StdEncoding.EncodeToString([]byte(text))
		}
		data[key] = value
	}
	folded := maps.Clone(obj.Object)
	folded["data"] = data
	delete(folded, "stringData")
	return &unstructured.Unstructured{Object: folded}
}
