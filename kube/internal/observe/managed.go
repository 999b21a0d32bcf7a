package observe

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
)

// fieldsOf returns the fields that one entry owns. One that cannot be read owns none, as it does for the server.
func fieldsOf(entry metav1.ManagedFieldsEntry) *smd.Set {
	set := smd.NewSet()
	if entry.FieldsV1 == nil || set.FromJSON(strings.NewReader(entry.FieldsV1.GetRawString())) != nil {
		return smd.NewSet()
	}
	return set
}

func encode(set *smd.Set) *metav1.FieldsV1 {
	raw, _ := set.ToJSON() // Its keys have come from JSON.
	return metav1.NewFieldsV1(string(raw))
}

func isOurs(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && entry.FieldsV1 != nil
}

// Owners says which fields manager has applied, and which others have set.
func Owners(entries []metav1.ManagedFieldsEntry, manager string) (owners reconcile.Owners) {
	add := func(to **smd.Set, set *smd.Set) {
		if *to != nil {
			set = set.Union(*to)
		}
		*to = set
	}
	for _, entry := range entries {
		switch {
		case isOurs(entry, manager):
			add(&owners.Ours, fieldsOf(entry))
		case entry.Manager == unknownOwner:
			add(&owners.Unknown, fieldsOf(entry))
		case entry.Subresource != "status":
			set := fieldsOf(entry)
			if add(&owners.Others, set); strings.HasPrefix(entry.Manager, "kubectl") {
				add(&owners.People, set)
			}
		}
	}
	return owners
}

// hashFields sums up the fields that manager has applied, without those left to
// others. Whoever changes or removes such a field takes it out of the set, so
// an equal hash means that there is no drift. leftAlone has been through [fields.Pin].
// Records store the hash, so it must stay the same from one release of planrun to the next.
func hashFields(entries []metav1.ManagedFieldsEntry, manager string, leftAlone []fields.Path) string {
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return isOurs(e, manager) })
	if i < 0 {
		return ""
	}
	entry := entries[i]
	if len(leftAlone) > 0 {
		kept := smd.NewSet()
		fieldsOf(entry).Iterate(func(field smd.Path) {
			if !slices.ContainsFunc(leftAlone, func(path fields.Path) bool { return covers(path, field) }) {
				kept.Insert(field)
			}
		})
		entry.FieldsV1 = encode(kept)
	}
	// Encoded again, since JSON and protobuf replies order the keys differently.
	var owned map[string]any
	if json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
		return ""
	}
	applied := ""
	if entry.Time != nil {
		applied = entry.Time.UTC().Format(time.RFC3339)
	}
	return sumFields(owned, len(leftAlone), applied)
}

// hashWhole is [hashFields] for a whole object with no field left to others. It is
// several times as fast, since the object's fields are decoded already.
func hashWhole(object api.Object, manager string) string {
	for _, entry := range fields.Map(object.Object).Map("metadata").Maps("managedFields") {
		owned := entry.Map("fieldsV1")
		if entry.Text("manager") == manager && entry.Text("operation") == string(metav1.ManagedFieldsOperationApply) && entry.Text("subresource") == "" && owned != nil {
			return sumFields(owned, 0, entry.Text("time"))
		}
	}
	return ""
}

func sumFields(owned map[string]any, leftAlone int, applied string) string {
	canonical, _ := json.Marshal(owned)
	// A field that is no longer left to others, as when an autoscaler goes, is theirs
	// still: the set is as it was, and yet the object needs a write.
	if leftAlone > 0 {
		canonical = strconv.AppendInt(canonical, int64(leftAlone), 10)
	}
	// The time tells of somebody else applying under the same manager's name.
	sum := sha256.Sum256(append(canonical, applied...))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// covers reports whether the field is at the path, or below it.
func covers(path fields.Path, field smd.Path) bool {
	return len(field) >= len(path) && slices.EqualFunc(path, field[:len(path)], func(segment fields.Segment, step smd.PathElement) bool {
		switch {
		case segment.Kind == fields.Wildcard:
			return true
		case step.FieldName != nil:
			return segment.Kind == fields.Field && segment.Key == *step.FieldName
		case step.Key != nil:
			identity := map[string]any{}
			for _, part := range *step.Key {
				identity[part.Name] = part.Value.Unstructured()
			}
			return segment.PicksIdentity(identity)
		}
		return step.Value != nil && segment.PicksIdentity((*step.Value).Unstructured())
	})
}

// OthersOwnAnnotation reports whether anybody but manager has set the annotation.
func OthersOwnAnnotation(entries []metav1.ManagedFieldsEntry, manager, key string) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != manager && fieldsOf(entry).Has(smd.MakePathOrDie("metadata", "annotations", key))
	})
}

// appliesStringData reports whether an entry is that of an apply of a Secret's stringData.
// It owns its keys there, where nothing is stored, and takes none of data from their owner.
func appliesStringData(entry metav1.ManagedFieldsEntry) bool {
	return entry.APIVersion == "v1" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:stringData"`)
}
