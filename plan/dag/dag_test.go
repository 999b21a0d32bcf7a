package dag_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/planrun/planrun/plan/dag"
)

func TestEitherAnOrderOrACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "n")
		end := rapid.IntRange(0, n-1)
		edges := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) dag.Edge {
			return dag.Edge{From: end.Draw(t, "from"), To: end.Draw(t, "to")}
		}), 0, 20).Draw(t, "edges")
		g := dag.New(n, edges)
		order, acyclic := g.Order()
		cycle := g.Cycle()
		if acyclic != (cycle == nil) || acyclic != (len(order) == n) {
			t.Fatalf("order %v, %t beside cycle %v", order, acyclic, cycle)
		}
		for _, e := range edges {
			if !slices.Contains(g.Successors(e.From), e.To) || !slices.Contains(g.Predecessors(e.To), e.From) {
				t.Fatalf("edge %v is lost", e)
			}
			if acyclic && slices.Index(order, e.From) >= slices.Index(order, e.To) {
				t.Fatalf("edge %v leads backwards in %v", e, order)
			}
		}
		for i, e := range cycle {
			if edges[e].To != edges[cycle[(i+1)%len(cycle)]].From {
				t.Fatalf("%v is no cycle", cycle)
			}
		}
	})
}

func TestCycleIsShortAndStable(t *testing.T) {
	// A long way round through vertex 0, and eight equally short ones.
	edges := []dag.Edge{{0, 1}, {1, 2}, {2, 3}, {3, 0}}
	for v := 4; v < 12; v++ {
		edges = append(edges, dag.Edge{From: 0, To: v}, dag.Edge{From: v, To: 0})
	}
	first := dag.New(12, edges).Cycle()
	for range 50 {
		if got := dag.New(12, edges).Cycle(); len(got) != 2 || !slices.Equal(got, first) {
			t.Fatalf("got %v, and at first %v", got, first)
		}
	}
}

func TestVeryLongCycle(t *testing.T) {
	edges := make([]dag.Edge, 10000)
	for v := range edges {
		edges[v] = dag.Edge{From: v, To: (v + 1) % len(edges)}
	}
	if got := dag.New(len(edges), edges).Cycle(); len(got) != len(edges) || !slices.IsSorted(got) {
		t.Errorf("got a cycle of %d edges", len(got))
	}
}

func TestNamed(t *testing.T) {
	build := func(names []string, edges ...[2]string) (*dag.Graph, bool) {
		return dag.Named(len(names), func(v int) string { return names[v] },
			len(edges), func(e int) (string, string) { return edges[e][0], edges[e][1] })
	}
	g, sound := build([]string{"a", "b", "c", "d"}, [2]string{"d", "a"}, [2]string{"a", "b"}, [2]string{"d", "c"})
	if !sound || !slices.Equal(g.Successors(3), []int{0, 2}) || !slices.Equal(g.Predecessors(1), []int{0}) {
		t.Errorf("sound %t, successors of d %v", sound, g.Successors(3))
	}
	if _, sound := build([]string{"a", "a"}); sound {
		t.Error("a repeated name is sound")
	}
	if g, sound := build([]string{"a"}, [2]string{"a", "x"}); sound || len(g.Successors(0)) != 0 {
		t.Error("an edge to nowhere counts")
	}
}

func TestTheLibrarysAnswersAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.IntRange(0, 7)
		edges := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) dag.Edge {
			return dag.Edge{From: end.Draw(t, "from"), To: end.Draw(t, "to")}
		}), 0, 14).Draw(t, "edges")
		g, a := dag.New(8, edges), end.Draw(t, "a")
		b := end.Filter(func(b int) bool { return b != a }).Draw(t, "b")
		there, back := slices.Contains(g.Descendants(a), b), slices.Contains(g.Descendants(b), a)
		if component := g.Components(); (component[a] == component[b]) != (there && back) {
			t.Fatalf("components %v, though there: %t and back: %t", component, there, back)
		}
		path := g.Path(a, b)
		if (path != nil) != there {
			t.Fatalf("path %v, though there: %t", path, there)
		}
		for i := 1; i < len(path); i++ {
			if !slices.Contains(edges, dag.Edge{From: path[i-1], To: path[i]}) {
				t.Fatalf("%v is no path", path)
			}
		}
	})
}
