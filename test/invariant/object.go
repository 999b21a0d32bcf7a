package invariant

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/planrun/planrun/resource"
)

const forever = math.MaxInt64

// version is the state of an object from one revision of etcd until the next version.
type version struct {
	*unstructured.Unstructured
	revision int64
	// gone marks a deletion; the object is then its last state.
	gone bool
	// known is when the checker learnt of it, so it was true by then.
	known time.Time
	// previous is nil for an object's creation.
	previous *version
}

// object is all that was stored under one name, through deletions and re-creations.
type object struct {
	id       resource.ID
	versions []*version
}

// at returns the object as of a revision, or nil if it did not exist.
func (o *object) at(revision int64) *version {
	if v := o.latest(revision); v != nil && !v.gone {
		return v
	}
	return nil
}

func (o *object) latest(revision int64) *version {
	if before := o.between(0, revision); len(before) > 0 {
		return before[len(before)-1]
	}
	return nil
}

// between returns the versions after from, up to and including to.
func (o *object) between(from, to int64) []*version {
	if o == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(o.versions), func(v *version) bool { return v.revision <= from || v.revision > to })
}

// written tells a creation, or an apply that changed the content, from the work of controllers.
func (v *version) written() bool {
	if v.gone || v.GetDeletionTimestamp() != nil {
		return false
	}
	if v.previous == nil {
		return true
	}
	// Whoever changes a field by another means than an apply gets a new or newer entry.
	before := v.previous.GetManagedFields()
	for _, entry := range v.GetManagedFields() {
		same := func(old metav1.ManagedFieldsEntry) bool { return reflect.DeepEqual(old, entry) }
		if (entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "") && !slices.ContainsFunc(before, same) {
			return false
		}
	}
	// Scaling may leave no such trace, so replicas count only where an apply has set them.
	ignored := "replicas"
	if v.applies("replicas") {
		ignored = ""
	}
	return !reflect.DeepEqual(v.content(ignored), v.previous.content(ignored))
}

// applies reports whether an apply has set a field of the spec.
func (v *version) applies(field string) bool {
	return slices.ContainsFunc(v.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var fields map[string]map[string]json.RawMessage
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil &&
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields["f:spec"]["f:"+field] != nil
	})
}

// content is the object without metadata, status, and one field of its spec.
func (v *version) content(without string) map[string]any {
	content := maps.Clone(v.Object)
	delete(content, "metadata")
	delete(content, "status")
	if spec, ok := content["spec"].(map[string]any); ok {
		spec = maps.Clone(spec)
		delete(spec, without)
		content["spec"] = spec
	}
	return content
}

// deleted reports whether this version is the first to show that somebody asked for a deletion.
func (v *version) deleted() bool {
	return v.previous != nil && v.previous.GetDeletionTimestamp() == nil && (v.gone || v.GetDeletionTimestamp() != nil)
}

// stands reports whether the object exists, and is not being deleted. v may be nil.
func (v *version) stands() bool { return v != nil && !v.gone && v.GetDeletionTimestamp() == nil }

// life returns the versions that an object has had, from its creation up to v.
func (v *version) life() []*version {
	var life []*version
	for ; v != nil; v = v.previous {
		life = append(life, v)
	}
	slices.Reverse(life)
	return life
}

func (v *version) text(path ...string) string {
	text, _, _ := unstructured.NestedString(v.Object, path...)
	return text
}

func (v *version) number(path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(v.Object, path...)
	return number
}

func (v *version) field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(v.Object, path...)
	return value
}

// decode reads an object as the API server stores it. It returns nil for what is no object.
func decode(data []byte) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if !bytes.HasPrefix(data, []byte("k8s\x00")) {
		if object.UnmarshalJSON(data) != nil {
			return nil
		}
		return object
	}
	typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
	if err != nil {
		return nil
	}
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
		return nil
	}
	object.SetGroupVersionKind(*kind)
	return object
}
