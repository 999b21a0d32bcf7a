package builder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// causeOf gives [plan.Plan.Cause].
func causeOf(r *run, p *plan.Plan, inv *inventory) string {
	changesObject := func(c plan.Change) bool {
		return c.Effect != plan.Unchanged && c.Effect != plan.Kept && c.Effect != plan.HookRun
	}
	if !p.HasChanges() || slices.ContainsFunc(p.Changes, changesObject) {
		return ""
	}
	newest := fmt.Sprint("revision ", r.newest.Revision)
	switch edited := editedManifests(r, inv); {
	case r.action == resource.Uninstall:
		return "the release is uninstalled"
	case r.newest.Revision == 0:
		return "the release has no revision yet"
	case r.action == resource.Rollback && !r.repeat:
		return fmt.Sprintf("the release returns to revision %d", r.target.Revision)
	case r.newest.Status != release.Deployed:
		return newest + " is " + string(r.newest.Status)
	case r.in.Newest == nil:
		return "the record of " + newest + " is damaged"
	case r.state == nil:
		return newest + " is Helm's, and planrun takes the release over"
	case edited != "":
		return "the manifests differ from those of " + newest + " in " + edited
	case r.state.Owed != "" && r.newRevision && r.carried == nil:
		return "--only passed over the hooks of " + newest
	case r.in.RerunHooks:
		return "--rerun-hooks asks for a new revision"
	case r.newRevision:
		return "the chart or its values differ from those of " + newest
	}
	return "what " + newest + " records of its objects or of the history is out of date"
}

// editedManifests names a few of the objects whose manifest is new, changed or gone since the newest revision.
func editedManifests(r *run, inv *inventory) string {
	const named = 3
	var edited []string
	kept := map[*release.Entry]bool{}
	for _, o := range inv.objects {
		if kept[o.entry] = true; managed(o.Policy) && o.prefix == "" && (o.entry == nil || o.entry.Digest != o.digest) {
			edited = append(edited, o.ID.String())
		}
	}
	if r.state == nil || r.state.Digest == r.digest {
		return ""
	}
	generated := lo.FilterSliceToMap(inv.objects, func(o *object) (string, *object, bool) { return o.digest, o, o.prefix != "" })
	for i, entry := range r.state.Objects {
		if !kept[&r.state.Objects[i]] && generated[entry.Digest] == nil {
			edited = append(edited, entry.String())
		}
	}
	switch {
	case len(edited) == 0:
		return "an object that has no name yet, or that is not applied"
	case len(edited) > named:
		return fmt.Sprintf("%s and %d more", strings.Join(edited[:named], ", "), len(edited)-named)
	}
	return strings.Join(edited, ", ")
}
