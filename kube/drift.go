package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Drift compares a revision's ordinary resources, which are resolved, with the live
// objects. Changed fields are those of a plan that deploys the revision again.
func (v *Survey) Drift(ctx context.Context, record *release.Record, resources []resource.Resource, parallelism int) ([]plan.Drift, error) {
	if err := v.Observe(ctx, resources); err != nil {
		return nil, err
	}
	if err := v.Deepen(ctx, resources, nil); err != nil {
		return nil, err
	}
	repair, missing := v.repairOf(record, resources)
	findings := map[resource.ID]builder.Finding{}
	// An object that the server would not let back has its diff all the same.
	if err := v.Preview(ctx, repair, findings, PreviewOptions{Parallelism: parallelism, Diffs: true}); err != nil && !errors.Is(err, resource.ErrInvalid) {
		return nil, err
	}
	suspects := lo.Filter(resources, func(r resource.Resource, _ int) bool {
		live := v.seen.Meta(r.ID)
		return live != nil && !missing[r.ID] && !r.Policy.CreateOnly && !r.Policy.KeepDrift && !observe.Live(live).Marks().KeepDrift &&
			(len(findings[r.ID].Diff) > 0 || len(v.seen.Editors(live)) > 0)
	})
	live, err := v.session.Read(ctx, suspects)
	if err != nil {
		return nil, err
	}
	if len(live) > 0 {
		v.session.opts.Secrets.Recall()
	}
	drifts := []plan.Drift{}
	for _, r := range resources {
		drift := plan.Drift{Resource: r.ID, Missing: missing[r.ID]}
		if object := live[r.ID]; object != nil {
			drift.Fields = v.driftedFields(&r, object, findings[r.ID].Diff)
		}
		if drift.Missing || len(drift.Fields) > 0 {
			drifts = append(drifts, drift)
		}
	}
	slices.SortFunc(drifts, func(a, b plan.Drift) int { return a.Resource.Compare(b.Resource) })
	return drifts, nil
}

// repairOf asks reconcile what deploying the revision again would do: it gives the
// updates as a plan without order, and the objects that it would create.
func (v *Survey) repairOf(record *release.Record, resources []resource.Resource) (repair *plan.Plan, missing map[resource.ID]bool) {
	snapshot := v.Snapshot(resources)
	entries := lo.KeyBy(lo.FromPtr(record.State).Objects, func(e release.Entry) resource.ID { return e.ID })
	repair, missing = &plan.Plan{Release: record.Key}, map[resource.ID]bool{}
	for i, r := range resources {
		entry := entries[r.ID]
		live, exists := snapshot.Objects[r.ID]
		decision := reconcile.Object(
			reconcile.Previous{Entry: &entry, Manifests: []*resource.Resource{&resources[i]}, Trusted: record.Key == v.History.Newest().Key, Repeat: true},
			reconcile.Desired{Resource: &resources[i], Digest: entry.Digest, Restore: true},
			reconcile.Live{Live: live, Exists: exists})
		switch {
		// An object for installs only, say, that this revision did not apply.
		case len(r.Policy.On) > 0 && entry.UID == "":
		case !exists || live.Deleting:
			missing[r.ID] = decision.Step.Writes()
		case decision.Step.Writes() || decision.Refusal != "":
			repair.Operations = append(repair.Operations, operation.Operation{
				Kind: operation.Update, Resource: r.ID, Manifest: &resources[i], Earlier: []*resource.Resource{&resources[i]},
				UID: live.UID, ResourceVersion: live.ResourceVersion,
			})
		}
	}
	return repair, missing
}

// driftedFields turns the diff of a repair around, adds what editors have added, and names each field's manager.
func (v *Survey) driftedFields(r *resource.Resource, live api.Object, repair []plan.FieldDiff) []plan.FieldDrift {
	s := v.session
	fields := lo.Map(repair, func(d plan.FieldDiff, _ int) plan.FieldDrift {
		d.Before, d.After = d.After, d.Before
		return plan.FieldDrift{FieldDiff: d}
	})
	policy := write.Hiding(r.Policy, live)
	manifest := write.Writer{Client: s.client, Seen: v.seen}.Marked(write.Object{Resource: r})
	for _, editor := range v.seen.Editors(v.seen.Meta(r.ID)) {
		without := editor.WithoutAdditions(live, manifest)
		for _, path := range v.seen.LeftAlone(r) {
			path.Copy(without.Object, live.Object)
		}
		for _, d := range diff.Objects(without, live, policy) {
			d.Before, d.After = s.opts.Secrets.Scrub(d.Before), s.opts.Secrets.Scrub(d.After)
			if !slices.ContainsFunc(fields, func(f plan.FieldDrift) bool { return encloses(f.Path, d.Path) }) {
				fields = append(fields, plan.FieldDrift{FieldDiff: d, Manager: s.opts.Secrets.Clean(editor.Manager), Stays: true})
			}
		}
	}
	// The writers come oldest first, and planrun's own before all, so the last to have a share in a field is named.
	for _, writer := range v.seen.Writers(v.seen.Meta(r.ID)) {
		for _, owned := range diff.Objects(writer.Without(live), live, policy) {
			for i, f := range fields {
				if !f.Stays && f.After != "" && (encloses(f.Path, owned.Path) || encloses(owned.Path, f.Path)) {
					fields[i].Manager = s.opts.Secrets.Clean(writer.Manager)
				}
			}
		}
	}
	// What nobody owns and the manifest lacks is the server's answer to another change, as a node port is to a Service's type.
	if written := lo.Reject(fields, func(f plan.FieldDrift, _ int) bool { return f.Before == "" && f.Manager == "" }); len(written) > 0 {
		fields = written
	}
	slices.SortStableFunc(fields, func(a, b plan.FieldDrift) int { return strings.Compare(a.Path, b.Path) })
	return fields
}

// encloses reports whether inner is the path outer, or leads on from it.
func encloses(outer, inner string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
