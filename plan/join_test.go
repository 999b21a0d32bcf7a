package plan_test

import (
	"testing"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/planshape"
)

func TestJoinAndSplit(t *testing.T) {
	api, db := planshape.Parse("a>w"), planshape.Parse("a>w>b")
	api.Release, db.Release, db.Cluster = release.Key{Namespace: "shop", Name: "api"}, release.Key{Namespace: "shop", Name: "db"}, "prod"
	db.Changes, db.Warnings = []plan.Change{{Effect: plan.Created}}, []string{"look out"}
	needs := plan.Edge{From: plan.Qualify(db.Target(), "w"), To: plan.Qualify(api.Target(), "a")}

	joint, err := plan.Join([]*plan.Plan{api, db}, []plan.Edge{needs})
	if err != nil {
		t.Fatal(err)
	}
	if first := joint.Operations[0]; first.ID != "prod/shop/db:a" || first.Target != db.Target() || len(joint.Edges) != 4 || joint.Warnings[0] != "prod/shop/db: look out" {
		t.Errorf("got %+v", joint)
	}
	checkLoads(t, save(t, joint), joint)
	for i, part := range joint.Split() {
		if want := []*plan.Plan{api, db}[i]; part.Release != want.Release || len(part.Operations) != len(want.Operations) ||
			len(part.Edges) != len(want.Edges) || len(part.Changes) != len(want.Changes) || part.Validate() != nil {
			t.Errorf("part %d is %+v", i, part)
		}
	}
	if _, err := plan.Join([]*plan.Plan{api, db}, []plan.Edge{needs, {From: needs.To, To: needs.From}}); err == nil {
		t.Error("a cycle between releases is accepted")
	}
}
