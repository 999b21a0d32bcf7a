package preview

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/resource"
)

// noRight matches the authorizer's refusal of a write, and not that of an admission plugin.
var noRight = regexp.MustCompile(`cannot (create|patch|update) resource`)

func lacksRight(err error) bool {
	return apierrors.IsForbidden(err) && noRight.MatchString(err.Error())
}

// onlyReads reports whether the user may not even write the release's records.
// Such a user asks for a plan to review it; for any other, a missing right is a refusal.
func onlyReads(ctx context.Context, w write.Writer) bool {
	_, err := w.Client.Do(ctx, api.Request{
		Method: http.MethodPost, Path: api.SecretKind.Path(w.Release.Namespace, ""), Query: url.Values{"dryRun": {"All"}},
		Body: []byte(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"generateName": "planrun-"}}`),
	})
	return lacksRight(err)
}

// lineage is what the versions of one manifest have in common: a generated name changes with each run.
func lineage(r resource.Resource) resource.ID {
	r.ID.Name = lo.CoalesceOrEmpty(r.Object.GetGenerateName(), r.ID.Name)
	return r.ID
}

// hookDiff compares a hook with its manifest in the last revision that has it. The
// live object says little: it has been cleaned up, or is about to be replaced.
func (v *previewer) hookDiff(hook *resource.Resource) (diffs []plan.FieldDiff, found bool) {
	earlier := v.earlier()[lineage(*hook)]
	if len(earlier) == 0 {
		return nil, false
	}
	policy := hiding(hiding(hook.Policy, v.live[hook.ID]), earlier[0].Object)
	return v.scrubbed(diff.Objects(earlier[0].Object, hook.Object, policy)), true
}

// within returns the part of a live object that its manifest speaks of, or an earlier
// one did. Where the server cannot say what the result would be, comparing with that
// part keeps its defaults out of the diff.
func (v *previewer) within(live, manifest api.Object, r *resource.Resource) api.Object {
	shapes := []any{manifest.Object}
	for _, earlier := range v.earlier()[lineage(*r)] {
		shapes = append(shapes, v.Writer.Marked(write.Object{Resource: &earlier}).Object)
	}
	kept, _ := restrict(live.Object, shapes, false).(map[string]any)
	return &unstructured.Unstructured{Object: kept}
}

// restrict keeps of a live value what one of the shapes has. Where the server has
// only respelt the first shape's value, it gives that value back.
func restrict(live any, shapes []any, amounts bool) any {
	switch live := live.(type) {
	case map[string]any:
		wanted, _ := shapes[0].(map[string]any)
		kept := map[string]any{}
		for key, value := range live {
			inner := lo.Map(shapes, func(shape any, _ int) any { m, _ := shape.(map[string]any); return m[key] })
			if lo.SomeBy(inner, lo.IsNotNil) {
				kept[key] = restrict(value, inner, amounts || amountFields[key])
			}
		}
		// The server does not store the empty value of most fields.
		for key, value := range wanted {
			if _, stored := live[key]; !stored && (isEmpty(value) || value == "" || value == false || value == int64(0)) {
				kept[key] = value
			}
		}
		return kept
	case []any:
		kept := []any{}
		for i, item := range live {
			fields, _ := item.(map[string]any)
			_, isNamed := fields["name"].(string)
			inner := lo.Map(shapes, func(shape any, _ int) any {
				items, _ := shape.([]any)
				// The same place comes first, since a name may repeat, as a volume's does among mounts.
				if here := lo.NthOrEmpty(items, i); !isNamed || named([]any{here}, item) != nil {
					return here
				}
				return named(shape, item)
			})
			// A named item that no manifest has is another writer's.
			if lo.SomeBy(inner, lo.IsNotNil) {
				kept = append(kept, restrict(item, inner, amounts))
			} else if !isNamed {
				kept = append(kept, item)
			}
		}
		return kept
	case string:
		stored, err := quantity.ParseQuantity(live)
		if given, givenErr := quantity.ParseQuantity(fmt.Sprint(shapes[0])); amounts && err == nil && givenErr == nil && stored.Equal(given) {
			return shapes[0]
		}
	}
	return live
}

// amountFields names the fields that hold quantities, which the server rewrites: 0.5 as "500m".
var amountFields = lo.SliceToMap([]string{"resources", "hard", "limits", "capacity", "sizeLimit", "overhead"}, func(name string) (string, bool) { return name, true })
