// Package dag holds the graph algorithms of a plan, on integer vertices.
// dominikbraun/graph finds components, paths and descendants. The topological
// order is ours, since both of the library's sorts are quadratic.
package dag

// Edge leads from one vertex to another. Both are in [0, n).
type Edge struct{ From, To int }

// Graph is an immutable directed graph. It may have cycles and repeated edges.
type Graph struct {
	edges   []Edge
	out, in adjacency
}

// adjacency holds the neighbours of v in vertices[start[v]:start[v+1]].
type adjacency struct{ start, vertices []int }

// New returns the graph of n vertices. It keeps edges, which must not change.
func New(n int, edges []Edge) *Graph {
	return &Graph{edges: edges, out: newAdjacency(n, edges, false), in: newAdjacency(n, edges, true)}
}

func newAdjacency(n int, edges []Edge, reversed bool) adjacency {
	ends := func(e Edge) (int, int) {
		if reversed {
			return e.To, e.From
		}
		return e.From, e.To
	}
	// Counted two places up, the starts slide into place as the lists fill.
	start, vertices := make([]int, n+2), make([]int, len(edges))
	for _, e := range edges {
		v, _ := ends(e)
		start[v+2]++
	}
	for i := 2; i < len(start); i++ {
		start[i] += start[i-1]
	}
	for _, e := range edges {
		v, w := ends(e)
		vertices[start[v+1]] = w
		start[v+1]++
	}
	return adjacency{start[:n+1], vertices}
}

func (a adjacency) of(v int) []int { return a.vertices[a.start[v]:a.start[v+1]:a.start[v+1]] }

// Len returns the number of vertices.
func (g *Graph) Len() int { return len(g.out.start) - 1 }

// Successors returns the far end of each edge from v, in the edges' order.
// The caller must not change the list.
func (g *Graph) Successors(v int) []int { return g.out.of(v) }

// Predecessors returns the far end of each edge to v, in the edges' order.
// The caller must not change the list.
func (g *Graph) Predecessors(v int) []int { return g.in.of(v) }

// Order lists the vertices so that every edge leads forwards. If there is a
// cycle it reports false, and leaves out the vertices on or after one.
func (g *Graph) Order() ([]int, bool) {
	order, waiting := make([]int, 0, g.Len()), make([]int, g.Len())
	for v := range waiting {
		if waiting[v] = len(g.Predecessors(v)); waiting[v] == 0 {
			order = append(order, v)
		}
	}
	for i := 0; i < len(order); i++ {
		for _, w := range g.Successors(order[i]) {
			if waiting[w]--; waiting[w] == 0 {
				order = append(order, w)
			}
		}
	}
	return order, len(order) == g.Len()
}
