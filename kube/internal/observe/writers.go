package observe

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
)

// Writer is one entry of an object's managed fields.
type Writer struct {
	Manager string
	// own marks planrun's and Helm's entries, and controller those of a program that fills fields in.
	own, controller bool
	// creator marks a client that wrote the whole object, and so also owns the server's defaults.
	creator bool
	// fields are the writer's, and all those of every writer.
	fields, all *smd.Set
}

var (
	// controllerName matches the managers of the control plane, and the way in which controllers name themselves.
	controllerName = regexp.MustCompile(`^(kube-|kubelet$|k3s|rancher$|pilot-discovery$)|(?i:controller|operator|manager|injector|provisioner|attacher|resizer|scheduler|autoscaler|certgen|cert-rotation|reloader)`)
	// bookkeeping is what says nothing of how an object is configured.
	bookkeeping = smd.NewSet(
		smd.MakePathOrDie("metadata", "finalizers"), smd.MakePathOrDie("metadata", "ownerReferences"),
		smd.MakePathOrDie("metadata", "annotations", marks.LastApplied),
		smd.MakePathOrDie("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
	)
)

// Writers lists who has written an object: planrun first, and the others oldest first.
func (o *Observation) Writers(object metav1.Object) []Writer {
	entries := slices.Clone(object.GetManagedFields())
	isOwn := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == o.client.FieldManager() || e.Manager == "helm"
	}
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(lo.Ternary(isOwn(a), 0, 1), lo.Ternary(isOwn(b), 0, 1)), lo.FromPtr(a.Time).Compare(lo.FromPtr(b.Time).Time))
	})
	var writers []Writer
	ours, all := smd.NewSet(), smd.NewSet()
	for _, entry := range entries {
		w := Writer{Manager: entry.Manager, own: isOwn(entry), fields: fieldsOf(entry)}
		// Whoever reports an object's status is its controller, unless that is a person at kubectl.
		reports := slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == entry.Manager && e.Subresource == "status" })
		w.controller = entry.Subresource == "status" || !w.own && !strings.HasPrefix(entry.Manager, "kubectl") && (reports || controllerName.MatchString(entry.Manager))
		// An update takes only the fields that it changes, so one that shares a field with planrun came before it.
		w.creator = entry.Operation == metav1.ManagedFieldsOperationUpdate && (ours.Empty() || !w.fields.Leaves().Intersection(ours).Empty())
		if w.own {
			ours = ours.Union(w.fields.Leaves())
		}
		writers, all = append(writers, w), all.Union(w.fields)
	}
	for i := range writers {
		writers[i].all = all
	}
	return writers
}

// Editors lists the writers of an object that are neither planrun nor a controller.
func (o *Observation) Editors(object metav1.Object) []Writer {
	return lo.Reject(o.Writers(object), func(w Writer, _ int) bool { return w.own || w.controller })
}

// Without returns a copy of the live object that lacks the writer's fields. List items keep their keys.
func (w Writer) Without(live api.Object) api.Object {
	object := live.DeepCopy()
	remove(object.Object, nil, w.fields.Leaves(), w.all, false)
	return object
}

// WithoutAdditions returns a copy of the live object that lacks what the writer has added to the manifest.
func (w Writer) WithoutAdditions(live, manifest api.Object) api.Object {
	object := live.DeepCopy()
	remove(object.Object, manifest.Object, w.fields.RecursiveDifference(bookkeeping), w.all, w.creator)
	return object
}

// freeForm names the maps whose keys are the author's own, and never defaults.
var freeForm = []string{"data", "binaryData", "labels", "annotations", "nodeSelector", "limits", "requests"}

// remove takes out of live, in place, the members of fields that wanted lacks. With
// sparing set, it leaves the scalar fields that may be defaults.
func remove(live, wanted any, fields, all *smd.Set, sparing bool) any {
	switch live := live.(type) {
	case map[string]any:
		manifest, _ := wanted.(map[string]any)
		for key, child := range live {
			element := smd.PathElement{FieldName: &key}
			inner, nested := fields.Children.Get(element)
			if nested {
				was := size(child)
				live[key] = remove(child, manifest[key], inner, all.WithPrefix(element), sparing && !slices.Contains(freeForm, key))
				if was > 0 && size(live[key]) == 0 && manifest[key] == nil {
					delete(live, key)
				}
			} else if fields.Members.Has(element) && manifest[key] == nil && !sparing && size(child) != 0 && all.WithPrefix(element).Empty() {
				// Only a scalar or an atomic value goes whole: a map that one writer began may hold the keys of others.
				delete(live, key)
			}
		}
	case []any:
		items, _ := wanted.([]any)
		for element := range fields.Members.All() {
			if is := identifies(element); !slices.ContainsFunc(items, is) {
				live = slices.DeleteFunc(live, is)
			}
		}
		for element := range fields.Children.All() {
			if i := slices.IndexFunc(live, identifies(element)); i >= 0 {
				inner, _ := fields.Children.Get(element)
				keys := lo.SliceToMap(lo.FromPtr(element.Key), func(key value.Field) (string, any) { return key.Name, key.Value.Unstructured() })
				item := lo.FindOrElse(items, any(keys), identifies(element))
				live[i] = remove(live[i], item, inner, all.WithPrefix(element), sparing)
			}
		}
		return live
	}
	return live
}

// size is the length of a map or a list, and -1 for a scalar.
func size(v any) int {
	switch v := v.(type) {
	case map[string]any:
		return len(v)
	case []any:
		return len(v)
	}
	return -1
}

// identifies returns a test for the list item that a path element means. A
// manifest may leave out a key that has a default, such as a port's protocol.
func identifies(element smd.PathElement) func(item any) bool {
	return func(item any) bool {
		if element.Key == nil {
			return element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(item))
		}
		fields, _ := item.(map[string]any)
		given := lo.Filter(*element.Key, func(key value.Field, _ int) bool { return fields[key.Name] != nil })
		return len(given) > 0 && lo.EveryBy(given, func(key value.Field) bool { return value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) })
	}
}
