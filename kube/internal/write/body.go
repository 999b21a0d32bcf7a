package write

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/managed"
)

// Marked returns the manifest as it is sent: with the release's marks, and
// sharing all that it does not change with the original.
func (w Writer) Marked(o Object) api.Object {
	object := maps.Clone(o.Object.Object)
	metadata := ownChild(object, "metadata")
	labels, annotations := ownChild(metadata, "labels"), ownChild(metadata, "annotations")
	if !o.Policy.Unowned {
		labels[marks.ManagedBy], labels[marks.Release] = marks.ManagedByValue, w.Release.Name
		annotations[marks.ReleaseName], annotations[marks.ReleaseNamespace] = w.Release.Name, w.Release.Namespace
	}
	// A keep mark that somebody set on the live object is theirs, and must go on counting.
	if live := w.Seen.Meta(o.ID); live != nil && annotations[marks.KeepAdded] != nil &&
		managed.OthersOwnAnnotation(live.ManagedFields, w.Client.FieldManager(), marks.HelmKeep) {
		annotations[marks.HelmKeep] = live.Annotations[marks.HelmKeep]
		delete(annotations, marks.KeepAdded)
	}
	if o.HookRun != "" {
		annotations[marks.HookRun] = o.HookRun
	}
	// The server moves stringData into data without recording who owns it there,
	// so a key that left the manifest would stay, and drift would go unseen.
	if plain, ok := object["stringData"].(map[string]any); ok && o.ID.GroupKind() == api.SecretKind.GroupKind() {
		data := ownChild(object, "data")
		for key, value := range plain {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(object, "stringData")
	}
	return &unstructured.Unstructured{Object: object}
}

// ownChild replaces a map within parent by a copy, and returns the copy.
func ownChild(parent map[string]any, key string) map[string]any {
	original, _ := parent[key].(map[string]any)
	child := make(map[string]any, len(original)+3)
	maps.Copy(child, original)
	parent[key] = child
	return child
}

// leaveAlone gives the fields that others own their live values. Leaving them
// out would not do: the server removes a field that its only owner stops sending.
func (w Writer) leaveAlone(ctx context.Context, o Object, object api.Object) (api.Object, error) {
	paths := w.Seen.LeftAlone(o.Resource)
	if len(paths) == 0 {
		return object, nil
	}
	seen := w.Seen.Meta(o.ID)
	if len(paths) == 1 && w.Seen.Autoscaled(o.ID) && seen != nil && !managed.OwnsReplicas(seen.ManagedFields, w.Client.FieldManager()) &&
		!managed.HasPredecessor(seen.ManagedFields, w.Client.FieldManager(), true) {
		delete(ownChild(object.Object, "spec"), "replicas")
		return object, nil
	}
	live, found, err := api.In(w.Client, api.Whole(), o.Kind, o.ID.Namespace).Get(ctx, o.ID.Name)
	if !found {
		return object, err
	}
	object = object.DeepCopy()
	for _, path := range paths {
		path.Copy(object.Object, live.Object)
	}
	// If the owner writes in between, the apply conflicts and is made again.
	object.SetResourceVersion(live.GetResourceVersion())
	// An ignored path must not take the marks with it.
	stored := *o.Resource
	stored.Object = object
	o.Resource = &stored
	return w.Marked(o), nil
}

// yamlSafe escapes the characters that JSON allows in a string and YAML does
// not, or reads as a line break: the server parses an apply as YAML.
func yamlSafe(body []byte) []byte {
	unsafe := func(r rune) bool { return (r >= 0x7f && r <= 0x9f) || r == 0xfeff || r == 0xfffe || r == 0xffff }
	var safe []byte
	for {
		i := bytes.IndexFunc(body, unsafe)
		if i < 0 && safe == nil {
			return body
		}
		if i < 0 {
			return append(safe, body...)
		}
		r, size := utf8.DecodeRune(body[i:])
		safe, body = fmt.Appendf(append(safe, body[:i]...), `\u%04x`, r), body[i+size:]
	}
}
