// Package managed reads and rewrites an object's managed fields: what planrun
// owns, and what earlier deploy tools still do.
package managed

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/planrun/planrun/internal/fieldpath"
)

// Set is a tree of owned fields, in the server's FieldsV1 notation.
type Set map[string]Set

// Hash sums up the fields that manager has applied, without those left to
// others. Whoever changes or removes such a field takes it out of the set, so
// an equal hash means that there is no drift. leftAlone has been through [fieldpath.Pin].
func Hash(entries []metav1.ManagedFieldsEntry, manager string, leftAlone []fieldpath.Path) string {
	entry, owned := applied(entries, manager)
	if owned == nil {
		return ""
	}
	for _, path := range leftAlone {
		owned.remove(path)
	}
	// Encoded again, since JSON and protobuf replies order the keys differently.
	canonical, _ := json.Marshal(owned)
	// A field that is no longer left to others, as when an autoscaler goes, is theirs
	// still: the set is as it was, and yet the object needs a write.
	if len(leftAlone) > 0 {
		canonical = strconv.AppendInt(canonical, int64(len(leftAlone)), 10)
	}
	// The time tells of somebody else applying under the same manager's name.
	if entry.Time != nil {
		canonical = entry.Time.UTC().AppendFormat(canonical, time.RFC3339)
	}
	sum := sha256.Sum256(canonical)
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// OwnsReplicas reports whether manager has applied spec.replicas.
func OwnsReplicas(entries []metav1.ManagedFieldsEntry, manager string) bool {
	_, owned := applied(entries, manager)
	_, ok := owned["f:spec"]["f:replicas"]
	return ok
}

func applied(entries []metav1.ManagedFieldsEntry, manager string) (metav1.ManagedFieldsEntry, Set) {
	for _, entry := range entries {
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply &&
			entry.Subresource == "" && entry.FieldsV1 != nil {
			var owned Set
			if json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil {
				return entry, owned
			}
		}
	}
	return metav1.ManagedFieldsEntry{}, nil
}

// remove drops the path, and the parents that it leaves empty.
func (s Set) remove(path fieldpath.Path) {
	if len(path) == 0 {
		return
	}
	for key, child := range s {
		if !matches(path[0], key) {
			continue
		}
		before := len(child)
		child.remove(path[1:])
		if len(path) == 1 || (before > 0 && len(child) == 0) {
			delete(s, key)
		}
	}
}

func matches(segment fieldpath.Segment, key string) bool {
	switch segment.Kind {
	case fieldpath.Field:
		return key == "f:"+segment.Key
	case fieldpath.Wildcard:
		return key != "."
	default:
		// A list item is "k:" and its merge keys or, in a set, "v:" and its value.
		var identity any
		form, text, _ := strings.Cut(key, ":")
		return form != "f" && kubejson.Unmarshal([]byte(text), &identity) == nil && segment.PicksIdentity(identity)
	}
}

// Applied returns the fields that manager has applied.
func Applied(entries []metav1.ManagedFieldsEntry, manager string) Set {
	_, owned := applied(entries, manager)
	return owned
}

// OthersOwnAnnotation reports whether anybody but manager has set the annotation.
func OthersOwnAnnotation(entries []metav1.ManagedFieldsEntry, manager, key string) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		var owned Set
		if entry.Manager == manager || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			return false
		}
		_, ok := owned["f:metadata"]["f:annotations"]["f:"+key]
		return ok
	})
}
