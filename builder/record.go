package builder

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// record gives the revision as the plan's first record-release stores it.
func record(r *run, inv *inventory, key release.Key) (*release.Record, error) {
	newest := r.in.Newest
	var rec *release.Record
	switch {
	case r.newRevision && r.target != nil:
		rec = r.target.Clone()
	case r.newRevision || newest == nil:
		rec = r.blank
	default:
		rec = newest.Clone()
	}
	fresh := r.newRevision || newest == nil
	if fresh {
		date(r, rec, key)
	}
	if fresh || r.restocks() {
		if err := rec.SetResources(recorded(r, inv, rec.Chart)); err != nil {
			return nil, err
		}
	}
	if r.restocks() {
		if err := rec.SetOrigin(r.in.Origin); err != nil {
			return nil, err
		}
	}
	rec.State = stateOf(r, inv)
	if r.repeat && newest != nil {
		if !r.fromHistory() {
			warnOfUnusedNotes(r, rec)
		}
		return rec, nil
	}
	rec.Status, rec.Labels = pendingStatus[r.action], r.labelled(rec.Labels)
	switch r.action {
	case resource.Install:
		rec.Describe("Install", false)
	case resource.Upgrade:
		rec.Describe("Upgrade", false)
	case resource.Rollback:
		// A killed rollback is its own target, and already names the real one.
		if r.target.Revision != key.Revision {
			rec.Description = rollbackDescription(r.target, r.in.Description)
		}
	case resource.Uninstall:
		rec.Description, rec.Deleted = "Uninstall", r.in.Now
	}
	return rec, nil
}

// recorded lists the resources for a record. Those of a chart are there as Helm
// would store them: as they were rendered, and in the chart's order, which
// Helm's rollback follows. Only one that was edited since has its stored form.
func recorded(r *run, inv *inventory, chart release.Chart) []resource.Resource {
	all := lo.FromSlicePtr(resourcesOf(inv.objects))
	if chart.Placeholder {
		return all
	}
	all = lo.FlatMap(all, func(res resource.Resource, _ int) []resource.Resource { return res.Definitions() })
	all = slices.DeleteFunc(all, func(res resource.Resource) bool { return res.Policy.Unowned })
	for i, res := range all {
		if res.Rendered == nil {
			continue
		}
		res.Object = res.Rendered
		unedited := storedForm(withMetadata(res, func(metadata map[string]any) {
			if metadata["namespace"] = res.ID.Namespace; res.ID.Namespace == "" {
				delete(metadata, "namespace")
			}
		}))
		if reflect.DeepEqual(unedited.Object, all[i].Object) {
			all[i] = res
		}
	}
	place := map[*unstructured.Unstructured]int{}
	for _, res := range r.in.Resources {
		for _, definition := range res.Definitions() {
			place[definition.Rendered] = len(place)
		}
	}
	slices.SortStableFunc(all, func(a, b resource.Resource) int { return place[a.Rendered] - place[b.Rendered] })
	return all
}

func rollbackDescription(target *release.Record, given string) string {
	return strings.TrimSuffix(fmt.Sprintf("Rollback to %d: %s", target.Revision, given), ": ")
}

// date makes rec a revision that is not stored yet.
func date(r *run, rec *release.Record, key release.Key) {
	rec.Summary = release.Summary{Key: key}
	rec.FirstDeployed, rec.LastDeployed, rec.Deleted = r.in.Now, r.in.Now, time.Time{}
	if newest := r.in.Newest; newest != nil && newest.Status != release.Uninstalled {
		if !newest.FirstDeployed.IsZero() {
			rec.FirstDeployed = newest.FirstDeployed
		}
		// As in Helm, an upgrade inherits the labels and a rollback keeps its target's.
		if r.target == nil {
			rec.Labels = maps.Clone(newest.Labels)
		}
	}
}

func stateOf(r *run, inv *inventory) *release.State {
	state := &release.State{
		Digest: r.digest, Applies: r.applies, Run: r.name, Unseen: historyUnseen(r, inv), Objects: make([]release.Entry, 0, len(inv.objects)),
	}
	if state.Gaps = resource.GapsOf(r.in.Resources).Paths(); r.target != nil && r.target.State != nil {
		state.Gaps = slices.Clone(r.target.State.Gaps)
	}
	state.Description, state.Only, state.Owed, state.Behind = r.in.Description, r.in.Only, r.owed(), inv.behind
	if old := r.state; old != nil && (r.repeat || r.action == resource.Uninstall) {
		state.User, state.Description, state.Only, state.Owed = old.User, old.Description, old.Only, old.Owed
	}
	if r.state != nil && (r.resumed || r.repeat) {
		state.Run, state.HookRuns = r.state.Run, slices.Clone(r.state.HookRuns)
	}
	for _, o := range inv.objects {
		if !managed(o.Policy) || o.Policy.Unowned {
			continue
		}
		entry := release.Entry{ID: o.ID, Version: o.Object.GroupVersionKind().Version, Digest: o.digest, Found: o.found}
		if old := o.entry; old != nil && old.Digest == o.digest && !o.written {
			entry.UID, entry.Fields, entry.Stamp = old.UID, old.Fields, old.Stamp
		}
		state.Objects = append(state.Objects, entry)
		if o.started && !o.written {
			// The runner adds the UID once the Job has succeeded.
			state.Objects[len(state.Objects)-1].UID = ""
		} else if o.plainWork() && entry.UID == "" && o.live.UID != "" {
			state.Outdated = append(state.Outdated, o.live.UID)
		}
	}
	for _, o := range inv.leftovers {
		if o.ours {
			state.Leftovers = append(state.Leftovers, release.Entry{
				ID: o.ID, Version: o.Object.GroupVersionKind().Version, Keep: o.Policy.Keep, Held: o.held, Found: o.found,
			})
		}
	}
	return state
}

// historyUnseen reports whether something ran here before that the history does
// not show: its record was deleted, is with another of Helm's drivers or out of
// the user's sight, or another tool deployed it.
func historyUnseen(r *run, inv *inventory) bool {
	if r.state != nil && r.state.Unseen || r.in.History.Incomplete() {
		return true
	}
	_, good := r.in.History.LastGood()
	// The objects of a failed install may since have been those of a good revision whose record is gone.
	lost := lo.FromPtr(r.in.Snapshot).LostRecords
	return !good && slices.ContainsFunc(inv.objects, func(o *object) bool {
		return (o.found || lost) && len(o.nodes) > 0 && managed(o.Policy) && !o.outlastsUninstall() && (o.ours || o.adopt && !o.inherited)
	})
}
