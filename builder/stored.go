package builder

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/resource"
)

// storedForm gives the resource as a record holds it: without the marks that are
// added on writing, and with Helm's keep mark on whatever planrun protects. The
// stored form of a stored form is the same, so a rollback sees the same digests.
func storedForm(r resource.Resource) resource.Resource {
	if r.Policy.Unowned {
		return r
	}
	if r.Variants != nil {
		r.Variants = lo.Map(r.Variants, func(v resource.Resource, _ int) resource.Resource { return storedForm(v) })
	}
	metadata, _ := r.Object.Object["metadata"].(map[string]any)
	labels, _ := metadata["labels"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	protect := guard.Protected(r.ID) || r.Policy.Keep != resource.Keep{}
	if !protect && labels[marks.Release] == nil && labels[marks.ManagedBy] != marks.ManagedByValue &&
		annotations[marks.ReleaseName] == nil && annotations[marks.ReleaseNamespace] == nil &&
		annotations[marks.HookRun] == nil && annotations[marks.KeepAdded] == nil && annotations[marks.Template] == nil {
		return r
	}

	labels = maps.Clone(labels)
	delete(labels, marks.Release)
	if labels[marks.ManagedBy] == marks.ManagedByValue {
		delete(labels, marks.ManagedBy)
	}
	stripped := make(map[string]any, len(annotations)+2)
	maps.Copy(stripped, annotations)
	if stripped[marks.KeepAdded] != nil && stripped[marks.HelmKeep] == "keep" {
		delete(stripped, marks.HelmKeep)
	}
	for _, key := range []string{marks.ReleaseName, marks.ReleaseNamespace, marks.HookRun, marks.KeepAdded, marks.Template} {
		delete(stripped, key)
	}
	if protect && stripped[marks.HelmKeep] == nil {
		stripped[marks.HelmKeep], stripped[marks.KeepAdded] = "keep", "true"
	}
	return withMetadata(r, func(metadata map[string]any) {
		setOrDrop(metadata, "labels", labels)
		setOrDrop(metadata, "annotations", stripped)
	})
}

func setOrDrop(metadata map[string]any, key string, value map[string]any) {
	if metadata[key] = value; len(value) == 0 {
		delete(metadata, key)
	}
}

// withMetadata edits a copy of the metadata. The rest of the object is shared.
func withMetadata(r resource.Resource, edit func(metadata map[string]any)) resource.Resource {
	old, _ := r.Object.Object["metadata"].(map[string]any)
	metadata, body := make(map[string]any, len(old)+1), maps.Clone(r.Object.Object)
	maps.Copy(metadata, old)
	edit(metadata)
	body["metadata"] = metadata
	r.Object = &unstructured.Unstructured{Object: body}
	return r
}

// named gives the resource another name or, for "", leaves it only its generateName.
func named(r resource.Resource, name string) resource.Resource {
	r.ID.Name = cmp.Or(name, r.Object.GetGenerateName())
	return withMetadata(r, func(metadata map[string]any) {
		if metadata["name"] = name; name == "" {
			delete(metadata, "name")
		}
	})
}

// A Job's name is a label value on its pods, so it has at most 63 characters.
const (
	suffixLength = 8
	prefixLimit  = 63 - suffixLength
)

// generatedPrefix gives the generateName of a hook that is named afresh in each
// run. In a stored revision, such a hook already has the name of its own run.
func generatedPrefix(r resource.Resource, stored bool) string {
	if len(r.Policy.Hooks) == 0 {
		return ""
	}
	prefix, name := r.Object.GetGenerateName(), r.Object.GetName()
	if name == "" || stored && strings.HasPrefix(name, shorten(prefix)) {
		return prefix
	}
	return ""
}

func shorten(prefix string) string { return prefix[:min(len(prefix), prefixLimit)] }

// generatedName is known before the hook is created, unlike one that the server
// picks, so a killed run cannot lose track of its hook.
func generatedName(r *run, o *object) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{r.in.Name, r.in.Namespace, r.name, o.digest}, "\x00")))
	return shorten(o.prefix) + hex.EncodeToString(sum[:suffixLength/2])
}

// digestOf covers the chosen ones of objects that are sorted.
func digestOf(objects []*object, chosen func(*object) bool) string {
	text := make([]byte, 0, 32*len(objects))
	for _, o := range objects {
		switch {
		case o.Policy.Unowned:
		case o.Variants != nil:
			// A record does not keep the order between hooks and other objects.
			digests := lo.FilterMap(o.Variants, func(v resource.Resource, _ int) (string, bool) {
				return v.Digest() + "\n", chosen(&object{Resource: &v})
			})
			slices.Sort(digests)
			text = append(text, strings.Join(digests, "")...)
		case chosen(o):
			text = append(append(text, o.digest...), '\n')
		}
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
