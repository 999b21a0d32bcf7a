package observe

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/internal/fields"
)

const (
	apply  = metav1.ManagedFieldsOperationApply
	update = metav1.ManagedFieldsOperationUpdate
)

func entry(manager string, operation metav1.ManagedFieldsOperationType, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: operation, APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
	}
}

func TestHash(t *testing.T) {
	const (
		containers = `"f:containers":{"k:{\"name\":\"a\"}":{".":{},"f:image":{}},"k:{\"name\":\"b\"}":{".":{},"f:image":{}}}`
		whole      = `{"f:spec":{"f:replicas":{},` + containers + `}}`
		noReplicas = `{"f:spec":{` + containers + `}}`
		noImageOfB = `{"f:spec":{"f:replicas":{},"f:containers":{"k:{\"name\":\"a\"}":{".":{},"f:image":{}},"k:{\"name\":\"b\"}":{".":{}}}}}`
	)
	for _, c := range []struct {
		name, later, leftAlone string
		drift                  bool
	}{
		{"another order of keys", `{"f:spec":{` + containers + `,"f:replicas":{}}}`, "", false},
		{"a field taken", noReplicas, "", true},
		{"a field taken that is left alone", noReplicas, "spec.replicas", false},
		{"another field than the one left alone", noImageOfB, "spec.replicas", true},
		{"left alone in every item", noImageOfB, "spec.containers[*].image", false},
		{"left alone in that item", noImageOfB, "spec.containers[name=b].image", false},
		{"left alone in another item", noImageOfB, "spec.containers[name=a].image", true},
		{"left alone at that position", noImageOfB, "spec.containers[1].image", false},
		{"left alone at another position", noImageOfB, "/spec/containers/0/image", true},
		{"left alone past the end", noImageOfB, "spec.containers[2]", true},
		{"left alone by a field that is no merge key", noImageOfB, "*.containers[image=two].image", false},
		{"left alone by that field in another item", noImageOfB, "spec.containers[image=one]", true},
	} {
		var paths []fields.Path
		if c.leftAlone != "" {
			path, err := fields.ParsePath(c.leftAlone)
			if err != nil {
				t.Fatal(err)
			}
			items := []any{map[string]any{"name": "a", "image": "one"}, map[string]any{"name": "b", "image": "two"}}
			paths = fields.Pin([]fields.Path{path}, map[string]any{"spec": map[string]any{"containers": items}})
		}
		before := hashFields([]metav1.ManagedFieldsEntry{entry("helm", apply, whole)}, "helm", paths)
		after := hashFields([]metav1.ManagedFieldsEntry{entry("other", update, whole), entry("helm", apply, c.later)}, "helm", paths)
		if before == "" || (before != after) != c.drift {
			t.Errorf("%s: hashes %q and %q, want drift %t", c.name, before, after, c.drift)
		}
	}
}

func TestHashOfAWholeObjectIsThatOfItsMetadata(t *testing.T) {
	ours, status := entry("helm", apply, `{"f:spec":{"f:z":{},"k:{\"name\":\"<a>\"}":{".":{}}}}`), entry("helm", apply, `{"f:status":{}}`)
	status.Subresource = "status"
	timed := ours
	timed.Time = new(metav1.NewTime(time.Unix(1e9, 0).In(time.FixedZone("", 3600))))
	for _, entries := range [][]metav1.ManagedFieldsEntry{
		nil, {ours}, {status}, {status, entry("helm", update, `{"f:a":{}}`), entry("other", apply, `{"f:b":{}}`), timed},
	} {
		whole := &unstructured.Unstructured{}
		whole.SetManagedFields(entries)
		if got, want := hashWhole(whole, "helm"), hashFields(entries, "helm", nil); got != want {
			t.Errorf("%v: the hash is %q, want %q", entries, got, want)
		}
	}
}

func TestHashSeesAnotherApplyUnderTheSameName(t *testing.T) {
	at := func(second int64) string {
		e := entry("helm", apply, `{"f:data":{}}`)
		e.Time = new(metav1.NewTime(time.Unix(second, 0)))
		return hashFields([]metav1.ManagedFieldsEntry{e}, "helm", nil)
	}
	if at(1) == at(2) {
		t.Error("the hashes are equal")
	}
}

func TestTakeOverMergesDeployToolsAndLeavesControllers(t *testing.T) {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", ManagedFields: []metav1.ManagedFieldsEntry{
		entry("kubectl-client-side-apply", update, `{"f:data":{"f:a":{}}}`),
		entry("argocd-controller", apply, `{"f:data":{"f:b":{}}}`),
		entry("helm", update, `{"f:data":{"f:c":{}}}`),
		entry("injector", update, `{"f:data":{"f:d":{}}}`),
	}}}
	for adopting, want := range map[bool]int{true: 3, false: 1} {
		entries, err := TakeOver(object.ManagedFields, "helm", adopting)
		if err != nil {
			t.Fatal(err)
		}
		owned := Owners(entries, "helm").Ours
		if owned.Has(smd.MakePathOrDie("data", "d")) || owned.Size() != want || len(entries) != 5-want || HasPredecessor(entries, "helm", adopting) {
			t.Errorf("adopting %t: %v", adopting, entries)
		}
	}
}

// The values are those that the first release of planrun computes, and has stored in records.
func TestHashStaysTheSame(t *testing.T) {
	entries := []metav1.ManagedFieldsEntry{entry("helm", apply,
		`{"f:metadata":{"f:labels":{"f:a<b":{}}},"f:spec":{"f:replicas":{},"f:containers":{"k:{\"name\":\"a\"}":{".":{},"f:name":{},"f:image":{}}}}}`)}
	for text, want := range map[string]string{"": "PTvQt9csi4bV", "spec.replicas": "HCyy2UKsnzw-", "spec.containers[*].image": "R9RDgNUIuEuY", "metadata.labels.*": "nQ0Mdh3EjWP0"} {
		var paths []fields.Path
		if path, err := fields.ParsePath(text); err == nil {
			paths = append(paths, path)
		}
		if got := hashFields(entries, "helm", paths); got != want {
			t.Errorf("leaving %q alone: got %s, want %s", text, got, want)
		}
	}
}
