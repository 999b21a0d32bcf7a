package dag

import (
	"math/rand/v2"
	"slices"

	"github.com/dominikbraun/graph"
	"github.com/samber/lo"
)

// library presents the graph to dominikbraun/graph, whose algorithms then read
// it in place. They fail only on a vertex that the graph does not have.
func (g *Graph) library() graph.Graph[int, int] {
	return graph.NewWithStore(graph.IntHash, store{Graph: g}, graph.Directed(), graph.Weighted())
}

// The library's components lose the zero key, so its keys start at one.
func key(v int) int    { return v + 1 }
func vertex(k int) int { return k - 1 }

// store is the reading half of [graph.Store].
type store struct {
	graph.Store[int, int]
	*Graph
}

func (s store) ListVertices() ([]int, error) { return lo.RangeFrom(key(0), s.Len()), nil }

func (s store) VertexCount() (int, error) { return s.Len(), nil }

// ListEdges weighs each edge with a fixed jitter that is too small to outweigh
// an edge, since between equal paths the library would choose by map order.
func (s store) ListEdges() ([]graph.Edge[int], error) {
	const jitter = 1 << 18
	random := rand.New(rand.NewPCG(1, 1))
	return lo.Map(s.edges, func(e Edge, _ int) graph.Edge[int] {
		weight := jitter*maxShortened + random.IntN(jitter)
		return graph.Edge[int]{Source: key(e.From), Target: key(e.To), Properties: graph.EdgeProperties{Weight: weight}}
	}), nil
}

// Components gives each vertex the number of its strongly connected component,
// which is that component's lowest vertex.
func (g *Graph) Components() []int {
	// Only what no order can reach may lie on a cycle, and that is often little.
	order, _ := g.Order()
	stuck := slices.Repeat([]bool{true}, g.Len())
	for _, v := range order {
		stuck[v] = false
	}
	component, place := lo.Range(g.Len()), make([]int, g.Len())
	var vertices []int
	for v := range stuck {
		if stuck[v] {
			place[v], vertices = len(vertices), append(vertices, v)
		}
	}
	rest := New(len(vertices), lo.FilterMap(g.edges, func(e Edge, _ int) (Edge, bool) {
		return Edge{place[e.From], place[e.To]}, stuck[e.From]
	}))
	for _, keys := range lo.Must(graph.StronglyConnectedComponents(rest.library())) {
		lowest := vertices[vertex(slices.Min(keys))]
		for _, k := range keys {
			component[vertices[vertex(k)]] = lowest
		}
	}
	return component
}

// Path returns the vertices of a shortest path, its ends included, or nil if
// there is none. It is the same on each call.
func (g *Graph) Path(from, to int) []int {
	keys, _ := graph.ShortestPath(g.library(), key(from), key(to))
	var path []int
	for _, k := range keys {
		path = append(path, vertex(k))
	}
	return path
}

// Descendants lists, sorted, the vertices to which a path leads from v.
func (g *Graph) Descendants(v int) (reached []int) {
	lo.Must0(graph.BFS(g.library(), key(v), func(k int) bool {
		if k != key(v) {
			reached = append(reached, vertex(k))
		}
		return false
	}))
	slices.Sort(reached)
	return reached
}
