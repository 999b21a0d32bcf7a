package dag

import (
	"fmt"
	"testing"

	"github.com/dominikbraun/graph"
)

// BenchmarkOrder shows why the topological order is not the library's: on a
// chain, its time grows with the square of the graph.
func BenchmarkOrder(b *testing.B) {
	for _, n := range []int{500, 5000} {
		edges := make([]Edge, n-1)
		for v := range edges {
			edges[v] = Edge{v, v + 1}
		}
		g := New(n, edges)
		b.Run(fmt.Sprint("ours/", n), func(b *testing.B) {
			for b.Loop() {
				g.Order()
			}
		})
		b.Run(fmt.Sprint("library/", n), func(b *testing.B) {
			for b.Loop() {
				if _, err := graph.TopologicalSort(g.library()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
