package observe

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// predecessor reports whether an entry is an earlier deploy of the object's
// manifest. Controllers and people's edits are not: their fields stay.
func predecessor(entry metav1.ManagedFieldsEntry, manager string, adopting bool) bool {
	if entry.Subresource != "" {
		return false
	}
	switch entry.Manager {
	case manager:
		return entry.Operation == metav1.ManagedFieldsOperationUpdate || appliesStringData(entry)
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
// data. Otherwise no later apply would remove those keys from data.
func withoutStringData(entry metav1.ManagedFieldsEntry) *metav1.FieldsV1 {
	if !appliesStringData(entry) {
		return entry.FieldsV1
	}
	moved, plain := smd.NewSet(), smd.FieldNameElement("stringData")
	fieldsOf(entry).Iterate(func(field smd.Path) {
		if field = field.Copy(); field[0].Equals(plain) {
			field[0] = smd.FieldNameElement("data")
		}
		moved.Insert(field)
	})
	return encode(moved)
}

// HasPredecessor reports whether an earlier deploy tool owns fields of the
// object. Until they are planrun's, a key that left the manifest would stay.
func HasPredecessor(entries []metav1.ManagedFieldsEntry, manager string, adopting bool) bool {
	return slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return predecessor(e, manager, adopting) })
}

// TakeOver returns the entries with the fields of manager's predecessors given to manager.
func TakeOver(entries []metav1.ManagedFieldsEntry, manager string, adopting bool) ([]metav1.ManagedFieldsEntry, error) {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: slices.Clone(entries)}}
	names := sets.New[string]()
	for i, entry := range entries {
		if predecessor(entry, manager, adopting) {
			// csaupgrade merges one Update entry for each name, so each gets a name of its own.
			name := fmt.Sprintf("predecessor-%d", i)
			object.ManagedFields[i].Manager, object.ManagedFields[i].Operation = name, metav1.ManagedFieldsOperationUpdate
			object.ManagedFields[i].FieldsV1 = withoutStringData(entry)
			names.Insert(name)
		}
	}
	if err := csaupgrade.UpgradeManagedFields(object, names, manager); err != nil {
		return nil, fmt.Errorf("take over the managed fields: %w", err)
	}
	return object.ManagedFields, nil
}

// unknownOwner is the manager to which the server gives all fields of an object that has no managed fields.
const unknownOwner = "before-first-apply"

// Seize returns the entries with manager as the only owner of the fields in gone,
// so that its next apply removes them. It returns nil if that is so already.
func Seize(entries []metav1.ManagedFieldsEntry, manager, apiVersion string, gone *smd.Set) []metav1.ManagedFieldsEntry {
	if gone.Empty() {
		return nil
	}
	var result []metav1.ManagedFieldsEntry
	var changed, found bool
	for _, entry := range entries {
		before := fieldsOf(entry)
		after := before.RecursiveDifference(gone)
		if isOurs(entry, manager) {
			// An apply removes a block whole if it owned anything in it.
			gone.Iterate(func(field smd.Path) { changed = changed || !Touches(before, field) })
			after, found = before.Union(gone), true
		} else {
			changed = changed || !after.Equals(before)
		}
		if entry.FieldsV1 = encode(after); !after.Empty() {
			result = append(result, entry)
		}
	}
	switch {
	case !found:
		return append(result, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion, FieldsType: "FieldsV1", FieldsV1: encode(gone),
		})
	case changed:
		return result
	}
	return nil
}

// Disown returns the entries without manager's claim to those fields, nor to any that it has patched.
func Disown(entries []metav1.ManagedFieldsEntry, manager string, fields *smd.Set) []metav1.ManagedFieldsEntry {
	return lo.FilterMap(entries, func(entry metav1.ManagedFieldsEntry, _ int) (metav1.ManagedFieldsEntry, bool) {
		if isOurs(entry, manager) {
			entry.FieldsV1 = encode(fieldsOf(entry).RecursiveDifference(fields))
		}
		return entry, !predecessor(entry, manager, false)
	})
}

// Touches reports whether the set, which may be nil, has the field or one below it.
func Touches(set *smd.Set, field smd.Path) bool {
	if set == nil {
		return false
	}
	below := set
	for _, step := range field {
		below = below.WithPrefix(step)
	}
	return set.Has(field) || !below.Empty()
}
