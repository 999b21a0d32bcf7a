package dag_test

import (
	"fmt"
	"testing"

	"github.com/dominikbraun/graph"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/plan/dag"
)

func reducedByTheLibrary(n int, edges []dag.Edge) graph.Graph[int, int] {
	g := graph.New(graph.IntHash, graph.Directed())
	for v := range n {
		lo.Must0(g.AddVertex(v))
	}
	for _, e := range lo.Uniq(edges) {
		lo.Must0(g.AddEdge(e.From, e.To))
	}
	return lo.Must(graph.TransitiveReduction(g))
}

func TestImpliedEdgesAreThoseThatTheLibraryDrops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.Permutation(lo.Range(12)).Draw(t, "order")
		edges := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) dag.Edge {
			to := rapid.IntRange(1, 11).Draw(t, "to")
			return dag.Edge{From: name[rapid.IntRange(0, to-1).Draw(t, "from")], To: name[to]}
		}), 0, 30).Draw(t, "edges")
		edges = lo.Uniq(edges)
		reduced := reducedByTheLibrary(12, edges)
		for i, implied := range dag.New(12, edges).Implied() {
			if _, err := reduced.Edge(edges[i].From, edges[i].To); implied != (err != nil) {
				t.Fatalf("%v: implied = %t", edges[i], implied)
			}
		}
	})
}

// ladder is a chain with a short cut to each vertex.
func ladder(n int) (edges []dag.Edge) {
	for v := 1; v < n; v++ {
		edges = append(edges, dag.Edge{From: v - 1, To: v}, dag.Edge{From: v / 3, To: v})
	}
	return edges[1:]
}

func TestImpliedAcrossBands(t *testing.T) {
	edges := ladder(3000)
	for i, got := range dag.New(3000, edges).Implied() {
		if e := edges[i]; got != (e.To-e.From > 1) {
			t.Fatalf("%v: implied = %v", e, got)
		}
	}
}

func BenchmarkReduction(b *testing.B) {
	for _, n := range []int{100, 1000} {
		edges := ladder(n)
		b.Run(fmt.Sprint("ours/", n), func(b *testing.B) {
			for b.Loop() {
				dag.New(n, edges).Implied()
			}
		})
		b.Run(fmt.Sprint("library/", n), func(b *testing.B) {
			for b.Loop() {
				reducedByTheLibrary(n, edges)
			}
		})
	}
}
