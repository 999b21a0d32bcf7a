package chart

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
)

// ownObjects tells a release's objects from others among the answers to a lookup.
type ownObjects struct {
	release, namespace string
	// manifests holds each object twice, since its kind's scope is not known here:
	// in its namespace, and in none.
	manifests map[resource.ID]*unstructured.Unstructured
}

func (j *job) own(resources []resource.Resource) ownObjects {
	own := ownObjects{release: j.req.Name, namespace: j.req.Namespace, manifests: map[resource.ID]*unstructured.Unstructured{}}
	for _, r := range slices.Concat(j.crds.Resources, resources) {
		id := r.ID
		id.Namespace = cmp.Or(id.Namespace, own.namespace)
		own.manifests[id] = r.Object
		id.Namespace = ""
		own.manifests[id] = r.Object
	}
	return own
}

// manifest returns nil for an object that is not the release's.
func (o ownObjects) manifest(live *unstructured.Unstructured) *unstructured.Unstructured {
	kind := live.GroupVersionKind()
	return o.manifests[resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: live.GetNamespace(), Name: live.GetName()}]
}

// bookkeeping recognises the release's records, which a list of Secrets includes.
func (o ownObjects) bookkeeping(live *unstructured.Unstructured) bool {
	return o.release != "" && live.GetKind() == "Secret" && live.GetNamespace() == o.namespace &&
		strings.HasPrefix(live.GetName(), "sh.helm.release.v1."+o.release+".v")
}

// controlPlane lists the field managers that fill in an object without anybody having changed it.
var controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// asWritten reports whether live is one of the release's objects, holds all that
// its manifest says, and has had no second writer.
func (o ownObjects) asWritten(live *unstructured.Unstructured) bool {
	manifest := o.manifest(live)
	if manifest == nil || live.GetDeletionTimestamp() != nil {
		return false
	}
	writers := map[string]bool{}
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource != "status" && !slices.Contains(controlPlane, entry.Manager) {
			writers[entry.Manager] = true
		}
	}
	wanted := maps.Clone(manifest.Object)
	delete(wanted, "apiVersion")
	if plain, ok := wanted["stringData"].(map[string]any); ok && live.GetKind() == "Secret" {
		data := map[string]any{}
		written, _ := wanted["data"].(map[string]any)
		maps.Copy(data, written)
		for key, value := range plain {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		wanted["data"], wanted["stringData"] = data, nil
	}
	return len(writers) <= 1 && covers(live.Object, wanted)
}

// covers reports whether live holds wanted, in the form that the API server gives
// it: with defaults added, empty values left out, and quantities respelt.
func covers(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range wanted {
			if !covers(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return len(items) >= len(wanted) && slices.EqualFunc(items[:len(wanted)], wanted, covers)
	}
	if live == nil {
		return reflect.ValueOf(wanted).IsZero()
	}
	if live == wanted {
		return true
	}
	have, haveErr := apiresource.ParseQuantity(fmt.Sprint(live))
	want, wantErr := apiresource.ParseQuantity(fmt.Sprint(wanted))
	return haveErr == nil && wantErr == nil && have.Equal(want)
}
