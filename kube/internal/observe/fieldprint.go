package observe

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strconv"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/resource"
)

// printDepth is how deep fields are told apart: far enough for a container's variable, and short of a CRD's schema.
const printDepth = 8

// FieldPrints returns, by their paths, a hash of each field of a live object that
// bears on a plan. The status, the fields that planrun leaves to others and what
// controllers have added to the manifest do not.
func (o *Observation) FieldPrints(r *resource.Resource, live api.Object) map[string]string {
	writers := o.Writers(live)
	live = live.DeepCopy()
	for _, writer := range writers {
		if writer.controller {
			remove(live.Object, r.Object.Object, writer.fields, writer.all, false)
		}
	}
	for _, path := range o.LeftAlone(r) {
		path.Replace(live.Object, func(any) any { return nil })
	}
	metadata, _ := live.Object["metadata"].(map[string]any)
	live.Object["metadata"] = lo.PickByKeys(metadata, []string{"uid", "deletionTimestamp", "labels", "annotations", "ownerReferences"})
	delete(live.Object, "apiVersion")
	delete(live.Object, "status")

	prints := map[string]string{}
	var walk func(path string, v any, depth int)
	walk = func(path string, v any, depth int) {
		children, isMap := v.(map[string]any)
		items, _ := v.([]any)
		switch {
		case v == nil || size(v) == 0:
		case isMap && depth < printDepth:
			for key, child := range children {
				walk(diff.FieldPath(path, key), child, depth+1)
			}
		case len(items) > 0 && size(items[0]) > 0 && depth < printDepth:
			names := lo.Map(items, func(item any, _ int) string {
				m, _ := item.(map[string]any)
				name, _ := m["name"].(string)
				return name
			})
			named := !lo.Contains(names, "") && len(lo.Uniq(names)) == len(names)
			for i, item := range items {
				walk(lo.Ternary(named, diff.ItemPath(path, names[i]), path+"["+strconv.Itoa(i)+"]"), item, depth+1)
			}
		default:
			// The UID makes the hash of a short value useless without access to the object.
			text, _ := json.Marshal([]any{live.GetUID(), v})
			sum := sha256.Sum256(text)
			prints[path] = base64.RawURLEncoding.EncodeToString(sum[:9])
		}
	}
	walk("", live.Object, 0)
	return prints
}
