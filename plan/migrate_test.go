package plan

import (
	"slices"
	"testing"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// migrated returns a plan of format 1, for a release without a history, that updates objects which exist.
func migrated(t *testing.T, old shapeV1, ids ...resource.ID) *Plan {
	p := &Plan{Action: resource.Install, Release: release.Key{Namespace: "shop", Name: "app", Revision: 1}, Record: &release.Record{State: &release.State{}}}
	for _, id := range ids {
		manifest := release.Entry{ID: id, Version: "v1"}.Stub()
		manifest.Policy.Recreate = resource.RecreateIfImmutable
		p.Operations = append(p.Operations, operation.Operation{ID: id.String(), Kind: operation.Update, Resource: id, Manifest: &manifest, UID: "u", Adopt: id.Kind == "Namespace"})
		p.Record.State.Objects = append(p.Record.State.Objects, release.Entry{ID: id})
	}
	p.migrateV1(old)
	if err := p.Validate(); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAPlanOfFormat1LosesNothing(t *testing.T) {
	job, home := resource.ID{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"}, resource.ID{Kind: "Namespace", Name: "shop"}
	settles := func(op operation.Operation) bool { return op.Settle }
	p := migrated(t, shapeV1{}, job)
	if state := p.Record.State; !state.Unseen || !state.Objects[0].Found {
		t.Errorf("an undo would delete what was there before: %+v", state)
	}
	wait, remove := slices.IndexFunc(p.Operations, settles), slices.IndexFunc(p.Operations, func(op operation.Operation) bool { return op.Kind == operation.Delete })
	if wait < 0 || wait > remove {
		t.Error("a Job under way is deleted")
	}
	if slices.ContainsFunc(migrated(t, shapeV1{AllowDelete: []resource.Selector{{Kind: "job"}}}, job).Operations, settles) {
		t.Error("the Job is waited for in spite of consent")
	}
	p = migrated(t, shapeV1{}, home)
	if p.Shape.Adopt || p.Record.State.Unseen || slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return op.Kind == operation.TakeOver && op.Adopt }) {
		t.Errorf("the release's own Namespace counts as adopted: %+v", p.Operations)
	}
}
