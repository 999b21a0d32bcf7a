package fields

import (
	"encoding/json"
	"fmt"
	"slices"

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
		return entry.Operation == metav1.ManagedFieldsOperationUpdate
	case "helm":
		return true
	case "kubectl-client-side-apply", "kapp", "argocd-controller", "argocd-application-controller", "kustomize-controller":
		return adopting
	case "kubectl":
		return adopting && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	return false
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
