package resource

import (
	"cmp"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resolve settles each resource's namespace, in its ID and in its object: none
// for a cluster-scoped kind, else the one written, else namespace, else
// "default". A kind's scope comes from known, then from the CRDs among the
// resources, then from a built-in table; any other kind is namespaced.
//
// Of an object that is given more than once the first stays. An identical copy
// is a warning; a different one is an error of type [Problems], beside which
// the set is still returned. A chart's objects are merged instead, since Helm
// accepts them: see [Resource.Variants]. The order is kept and resources is not changed.
func Resolve(resources []Resource, namespace string, known Scopes) (Set, error) {
	namespace = cmp.Or(namespace, "default")
	declared := declaredScopes(resources)
	set := Set{Resources: make([]Resource, 0, len(resources))}
	seen := make(map[ID]int, len(resources))
	var problems Problems
	for _, r := range resources {
		if namespaced(r.ID.GroupKind(), known, declared) {
			r.ID.Namespace = cmp.Or(r.ID.Namespace, namespace)
		} else {
			r.ID.Namespace = ""
		}
		r.Object = inNamespace(r.Object, r.ID.Namespace)

		// Nameless objects, which only LoadOptions.AsGiven lets in, have no identity to share.
		i, repeated := seen[r.ID]
		if !repeated || r.ID.Name == "" {
			seen[r.ID] = len(set.Resources)
			set.Resources = append(set.Resources, r)
			continue
		}
		first := set.Resources[i]
		if first.Rendered != nil && r.Rendered != nil {
			var warnings []Problem
			set.Resources[i], warnings = first.withVariant(r)
			set.Warnings = append(set.Warnings, warnings...)
			continue
		}
		where := cmp.Or(first.Source.String(), "an earlier place")
		problem := Problem{Source: r.Source, Object: r.ID}
		if reflect.DeepEqual(first.Object, r.Object) {
			problem.Message = "also defined, identically, at " + where + "; it is applied once"
			set.Warnings = append(set.Warnings, problem)
		} else {
			problem.Message = "also defined, differently, at " + where + "; remove or rename one of them"
			problems = append(problems, problem)
		}
	}
	if len(problems) > 0 {
		return set, problems
	}
	return set, nil
}

func namespaced(gk schema.GroupKind, known, declared Scopes) bool {
	if is, ok := known[gk]; ok {
		return is
	}
	if is, ok := declared[gk]; ok {
		return is
	}
	is, ok := knownScope(gk)
	return is || !ok
}

func declaredScopes(resources []Resource) Scopes {
	scopes := Scopes{}
	for i := range resources {
		if resources[i].ID.IsCRD() {
			crd, _ := ParseCRD(resources[i].Object)
			scopes[crd.GroupKind] = crd.Namespaced
		}
	}
	return scopes
}

// inNamespace copies only what it must change: objects are shared and never edited.
func inNamespace(object *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	written := mapAt(object.Object, "metadata")
	if written == nil || textAt(written, "namespace") == namespace {
		return object
	}
	content, metadata := maps.Clone(object.Object), maps.Clone(written)
	content["metadata"] = metadata
	if metadata["namespace"] = namespace; namespace == "" {
		delete(metadata, "namespace")
	}
	return &unstructured.Unstructured{Object: content}
}

// mapAt follows keys, and gives nil where they lead to no mapping.
func mapAt(fields map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		fields, _ = fields[key].(map[string]any)
	}
	return fields
}

func textAt(fields map[string]any, key string) string {
	text, _ := fields[key].(string)
	return text
}
