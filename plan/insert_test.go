package plan_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func TestInsert(t *testing.T) {
	db, job := resource.ID{Group: "apps", Kind: "StatefulSet", Name: "db"}, resource.ID{Group: "batch", Kind: "Job", Name: "migrate"}
	base := plan.Plan{Operations: []operation.Operation{
		{ID: "begin", Kind: operation.RecordRelease, Status: release.PendingUpgrade},
		{ID: "write", Kind: operation.Update, Resource: db},
		{ID: "wait", Kind: operation.TrackReadiness, Resource: db},
		{ID: "job", Kind: operation.Create, Resource: job},
		{ID: "end", Kind: operation.RecordRelease, Status: release.Deployed},
	}}
	ops := base.Operations
	for i := range ops[1:] {
		base.Edges = append(base.Edges, plan.Edge{From: ops[i].ID, To: ops[i+1].ID})
	}
	if found := base.Find(resource.Selector{}); !reflect.DeepEqual(found, ops[1:4]) {
		t.Errorf("the empty selector finds %v, want the operations on objects", found)
	}
	onDB, onJob := base.Find(resource.Selector{Kind: "sts", Name: "db"}), base.Find(resource.Selector{Kind: "Job"})

	for name, test := range map[string]struct {
		id            string
		after, before []operation.Operation
		// want is nil if the insertion is refused.
		want []string
	}{
		"between":           {"x", onDB, onJob, []string{"write>x", "wait>x", "x>job", "begin>x", "x>end"}},
		"anywhere":          {"x", nil, nil, []string{"begin>x", "x>end"}},
		"at the records":    {"x", ops[:1], ops[4:], []string{"begin>x", "x>end"}},
		"before the intent": {"x", nil, ops[:1], []string{"x>begin", "x>end"}},
		"after the outcome": {"x", ops[4:], nil, []string{"end>x", "begin>x"}},
		"a cycle":           {"x", onJob, onDB, nil},
		"a taken id":        {"job", nil, nil, nil},
		"another plan's":    {"x", []operation.Operation{{ID: "elsewhere"}}, nil, nil},
	} {
		p := base
		err := p.Insert(operation.Operation{ID: test.id, Kind: "backup"}, test.after, test.before)
		var got []string
		for _, e := range p.Edges[len(base.Edges):] {
			got = append(got, e.From+">"+e.To)
		}
		refused := test.want == nil
		if !slices.Equal(got, test.want) || errors.Is(err, resource.ErrInvalid) != refused || reflect.DeepEqual(p, base) != refused || p.Validate() != nil {
			t.Errorf("%s: got the edges %q and the error %v, want %q", name, got, err, test.want)
		}
	}
}
