package write

import (
	"context"
	"net/http"
	"net/url"
	"regexp"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/kube/internal/api"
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
func onlyReads(ctx context.Context, w Writer) bool {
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
	policy := Hiding(Hiding(hook.Policy, v.live[hook.ID]), earlier[0].Object)
	return v.scrubbed(diff.Objects(earlier[0].Object, hook.Object, policy)), true
}

// within returns the part of a live object that its manifest speaks of, or an earlier
// one did. Where the server cannot say what the result would be, comparing with that
// part keeps its defaults out of the diff.
func (v *previewer) within(live, manifest api.Object, r *resource.Resource) api.Object {
	edit := reconcile.Edit{Desired: manifest.Object, Earlier: lo.Map(v.earlier()[lineage(*r)], func(earlier resource.Resource, _ int) map[string]any {
		return v.Writer.Marked(Object{Resource: &earlier, Exists: true}).Object
	})}
	return &unstructured.Unstructured{Object: edit.Spoken(live.Object)}
}
