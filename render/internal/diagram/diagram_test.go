package diagram

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

func op(id string, kind operation.Kind, name string) operation.Operation {
	if kind == operation.Barrier {
		return operation.Operation{ID: id, Kind: kind}
	}
	return operation.Operation{ID: id, Kind: kind, Resource: resource.ID{Kind: "Job", Name: name}}
}

func edgesOf(t *testing.T, p *plan.Plan) (edges []string) {
	t.Helper()
	g, err := Build(p, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range g.Edges {
		edges = append(edges, g.Nodes[e.From].Name+">"+g.Nodes[e.To].Name)
	}
	slices.Sort(edges)
	return edges
}

func TestViewKeepsTheOrderAndNoRedundantEdge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &plan.Plan{}
		for i := range rapid.IntRange(1, 25).Draw(t, "operations") {
			id := fmt.Sprint(i)
			p.Operations = append(p.Operations, op(id, rapid.SampledFrom([]operation.Kind{operation.Create, operation.Barrier}).Draw(t, "kind"), id))
			for range rapid.IntRange(0, min(i, 4)).Draw(t, "edges") {
				p.Edges = append(p.Edges, plan.Edge{From: fmt.Sprint(rapid.IntRange(0, i-1).Draw(t, "from")), To: id})
			}
		}
		g, err := Build(p, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if len(g.Edges) > len(p.Edges) {
			t.Fatalf("%d edges became %d", len(p.Edges), len(g.Edges))
		}
		nodeOf, drawn := map[int]int{}, graphOf(len(g.Nodes), g.Edges)
		whole, _ := p.Graph()
		for i, o := range p.Operations {
			if o.Kind == operation.Create {
				nodeOf[i] = slices.IndexFunc(g.Nodes, func(n Node) bool { return n.Resource == o.Resource })
			}
		}
		for a := range nodeOf {
			want, got := whole.Reach([]int{a}), drawn.Reach([]int{nodeOf[a]})
			for b := range nodeOf {
				if want[b] != got[nodeOf[b]] {
					t.Fatalf("%d before %d: %v in the plan, %v in the view", a, b, want[b], !want[b])
				}
			}
		}
		for i, a := range g.Edges {
			if a.From >= a.To || graphOf(len(g.Nodes), slices.Delete(slices.Clone(g.Edges), i, i+1)).Reach([]int{a.From})[a.To] {
				t.Fatalf("%v leads backwards or is redundant", a)
			}
		}
	})
}

func TestReadyIsNotImpliedByExists(t *testing.T) {
	p := &plan.Plan{
		Operations: []operation.Operation{
			op("a", operation.Create, "a"), op("a ready", operation.TrackReadiness, "a"), op("b", operation.Create, "b"), op("c", operation.Create, "c"),
		},
		Edges: []plan.Edge{{From: "a", To: "a ready"}, {From: "a", To: "b"}, {From: "b", To: "c"}, {From: "a ready", To: "c", Origin: plan.Declared}},
	}
	if got := edgesOf(t, p); !slices.Equal(got, []string{"a>b", "a>c", "b>c"}) {
		t.Errorf("c waits for a to be ready, which b does not: %v", got)
	}
	p.Edges[3].From = "a"
	if got := edgesOf(t, p); !slices.Equal(got, []string{"a>b", "b>c"}) {
		t.Errorf("now a>c says nothing: %v", got)
	}
}

func TestNodesThatWaitForEachOther(t *testing.T) {
	p := &plan.Plan{
		Operations: []operation.Operation{op("a", operation.Create, "a"), op("b", operation.Create, "b"), op("a ready", operation.TrackReadiness, "a")},
		Edges:      []plan.Edge{{From: "a", To: "b"}, {From: "b", To: "a ready"}},
	}
	if got := edgesOf(t, p); !slices.Equal(got, []string{"a>b", "b>a"}) {
		t.Error(got)
	}
}

func TestPhaseOrderSurvivesAnInferredCleanup(t *testing.T) {
	hook, cleanup := op("a", operation.Create, "a"), op("a gone", operation.Delete, "a")
	hook.Phase, cleanup.Phase, cleanup.Cause = operation.PhasePre, operation.PhasePre, operation.CauseCleanup
	g, err := Build(&plan.Plan{
		Operations: []operation.Operation{hook, cleanup, op("b", operation.Create, "b")},
		Edges:      []plan.Edge{{From: "a", To: "a gone", Origin: plan.Inferred}, {From: "a gone", To: "b"}},
	}, Options{})
	if err != nil || !slices.Equal(g.Follows(), []bool{false, true}) {
		t.Errorf("main should follow pre: %+v, %v", g, err)
	}
}

func TestCleanupClosesNoCycle(t *testing.T) {
	cleanup := op("a gone", operation.Delete, "a")
	cleanup.Cause = operation.CauseCleanup
	p := &plan.Plan{
		Operations: []operation.Operation{op("a", operation.Create, "a"), op("b", operation.Create, "b"), cleanup, op("c", operation.Create, "c")},
		Edges:      []plan.Edge{{From: "a", To: "b"}, {From: "b", To: "a gone"}, {From: "a gone", To: "c"}},
	}
	if got := edgesOf(t, p); !slices.Equal(got, []string{"a>b", "b>c"}) {
		t.Error(got)
	}
}
