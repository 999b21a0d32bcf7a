package write

import (
	"bytes"
	"fmt"
	"maps"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/resource"
)

// Marked returns the manifest as it is sent: with the release's marks, and
// sharing all that it does not change with the original.
func (w Writer) Marked(o Object) api.Object {
	object := maps.Clone(reconcile.Body(o.Resource))
	if count := o.Policy.ReplicasOnCreation; count != nil && !o.Exists {
		path, parent := w.Seen.Scaling(o.Resource).Path, object
		for _, name := range path[:len(path)-1] {
			parent = ownChild(parent, name)
		}
		parent[path[len(path)-1]] = int64(*count)
	}
	return w.mark(o, object)
}

// mark adds the release's marks to an object whose top level may be changed.
func (w Writer) mark(o Object, object map[string]any) api.Object {
	metadata := ownChild(object, "metadata")
	labels, annotations := ownChild(metadata, "labels"), ownChild(metadata, "annotations")
	if !o.Policy.Unowned {
		labels[marks.Release] = w.Release.Name
		if !w.Seen.Selectors().Lose(o.Resource, marks.ManagedBy, marks.ManagedByValue) {
			labels[marks.ManagedBy] = marks.ManagedByValue
		}
		annotations[marks.ReleaseName], annotations[marks.ReleaseNamespace] = w.Release.Name, w.Release.Namespace
	}
	// A keep mark that somebody set on the live object is theirs, and must go on counting.
	if live := w.Seen.Meta(o.ID); live != nil && annotations[marks.KeepAdded] != nil &&
		observe.OthersOwnAnnotation(live.ManagedFields, w.Client.FieldManager(), marks.HelmKeep) {
		annotations[marks.HelmKeep] = live.Annotations[marks.HelmKeep]
		delete(annotations, marks.KeepAdded)
	}
	if o.HookRun != "" {
		annotations[marks.HookRun] = o.HookRun
	}
	if reconcile.IsJob(o.ID) && len(o.Policy.Hooks) == 0 {
		annotations[marks.Template] = templateHash(o.Resource)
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

// templateHash is the value of [marks.Template].
func templateHash(job *resource.Resource) string {
	return resource.Resource{Object: &unstructured.Unstructured{Object: fields.Map(job.Object.Object).Map("spec", "template")}}.Digest()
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
