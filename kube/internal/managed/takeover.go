package managed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
)

// predecessor reports whether an entry is an earlier deploy of the object's
// manifest. Controllers and people's edits are not: their fields stay.
func predecessor(entry metav1.ManagedFieldsEntry, manager string, adopting bool) bool {
	if entry.Subresource != "" {
		return false
	}
	switch entry.Manager {
	case manager:
		return entry.Operation == metav1.ManagedFieldsOperationUpdate || withoutStringData(entry) != nil
	case "helm":
		return true
	case "kubectl-client-side-apply", "kapp", "argocd-controller", "argocd-application-controller", "kustomize-controller":
		return adopting
	case "kubectl":
		return adopting && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	return false
}

// withoutStringData gives an entry's fields with a Secret's stringData moved to
// data, or nil if it has none. Whoever applies stringData owns its keys there,
// where nothing is stored, so no later apply would remove them from data.
func withoutStringData(entry metav1.ManagedFieldsEntry) *metav1.FieldsV1 {
	if entry.APIVersion != "v1" || entry.FieldsV1 == nil || !strings.Contains(entry.FieldsV1.GetRawString(), `"f:stringData"`) {
		return nil
	}
	var owned Set
	if json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil || owned["f:stringData"] == nil {
		return nil
	}
	owned["f:data"] = lo.Assign(owned["f:data"], owned["f:stringData"])
	delete(owned, "f:stringData")
	raw, _ := json.Marshal(owned)
	return metav1.NewFieldsV1(string(raw))
}

// HasPredecessor reports whether an earlier deploy tool owns fields of the
// object. Until they are planrun's, a key that left the manifest would stay.
func HasPredecessor(entries []metav1.ManagedFieldsEntry, manager string, adopting bool) bool {
	return slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return predecessor(e, manager, adopting) })
}

// TakeOver returns a JSON patch that gives manager the fields of its
// predecessors, provided that the object is still as given.
func TakeOver(object *metav1.PartialObjectMetadata, manager string, adopting bool) ([]byte, error) {
	object = object.DeepCopy()
	names := sets.New[string]()
	for i, entry := range object.ManagedFields {
		if predecessor(entry, manager, adopting) {
			// csaupgrade merges one Update entry for each name, so each gets a name of its own.
			name := fmt.Sprintf("predecessor-%d", i)
			object.ManagedFields[i].Manager, object.ManagedFields[i].Operation = name, metav1.ManagedFieldsOperationUpdate
			object.ManagedFields[i].FieldsV1 = cmp.Or(withoutStringData(entry), entry.FieldsV1)
			names.Insert(name)
		}
	}
	if err := csaupgrade.UpgradeManagedFields(object, names, manager); err != nil {
		return nil, fmt.Errorf("take over the managed fields: %w", err)
	}
	entries, err := json.Marshal(object.ManagedFields)
	if err != nil {
		return nil, err
	}
	// "replace" makes a changed object a conflict, where "test" would make it invalid.
	return fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/managedFields","value":%s},`+
		`{"op":"replace","path":"/metadata/resourceVersion","value":%q}]`, entries, object.ResourceVersion), nil
}
