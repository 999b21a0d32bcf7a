package dag

import (
	"container/heap"
	"slices"

	"github.com/samber/lo"
)

// Edges returns the edges in the order in which they were given. The caller must not change the list.
func (g *Graph) Edges() []Edge { return g.edges }

// Reversed returns the graph with each edge turned round.
func (g *Graph) Reversed() *Graph {
	return &Graph{edges: lo.Map(g.edges, func(e Edge, _ int) Edge { return Edge{e.To, e.From} }), out: g.in, in: g.out}
}

// withEnds adds a vertex, g.Len(), with an edge to each of from, and one more with an edge from each of to.
func (g *Graph) withEnds(from, to []int) *Graph {
	return New(g.Len()+2, slices.Concat(g.edges,
		lo.Map(from, func(v, _ int) Edge { return Edge{g.Len(), v} }), lo.Map(to, func(v, _ int) Edge { return Edge{v, g.Len() + 1} })))
}

// Reach marks the seeds, and the vertices to which a path leads from one of them.
func (g *Graph) Reach(seeds []int) []bool {
	reached := make([]bool, g.Len())
	for _, v := range g.withEnds(seeds, nil).Descendants(g.Len()) {
		reached[v] = true
	}
	return reached
}

// PathBetween is [Graph.Path] from any vertex of one list to any of another.
func (g *Graph) PathBetween(from, to []int) []int {
	path := g.withEnds(from, to).Path(g.Len(), g.Len()+1)
	if len(path) < 3 {
		return nil
	}
	return path[1 : len(path)-1]
}

type lowest []int

func (h lowest) Len() int           { return len(h) }
func (h lowest) Less(i, j int) bool { return h[i] < h[j] }
func (h lowest) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *lowest) Push(v any)        { *h = append(*h, v.(int)) }
func (h *lowest) Pop() any {
	v := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return v
}

// Sorted is [Graph.Order] for a reader: the lowest vertex comes first wherever there
// is a choice. It lists every vertex: at a cycle it takes the lowest that is left.
func (g *Graph) Sorted() []int {
	n := g.Len()
	waiting, ready := make([]int, n), &lowest{}
	for v := range waiting {
		if waiting[v] = len(g.Predecessors(v)); waiting[v] == 0 {
			*ready = append(*ready, v)
		}
	}
	sorted := make([]int, 0, n)
	for stuck := 0; len(sorted) < n; {
		if ready.Len() == 0 {
			for waiting[stuck] <= 0 {
				stuck++
			}
			waiting[stuck] = 0
			heap.Push(ready, stuck)
		}
		v := heap.Pop(ready).(int)
		sorted = append(sorted, v)
		for _, to := range g.Successors(v) {
			if waiting[to]--; waiting[to] == 0 {
				heap.Push(ready, to)
			}
		}
	}
	return sorted
}

// Implied reports, for each edge, whether it is a repeat or a longer path joins its ends:
// the others are the transitive reduction. An edge that runs against the order of a cyclic
// graph is on no path and never implied.
//
// The library's TransitiveReduction refuses a cycle, and searches the whole graph
// once for each edge: see BenchmarkReduction.
func (g *Graph) Implied() []bool {
	n, arcs := g.Len(), g.edges
	position := make([]int, n)
	for at, v := range g.Sorted() {
		position[v] = at
	}
	leaving := make([][]int, n)
	for i, a := range arcs {
		if from := position[a.From]; from < position[a.To] {
			leaving[from] = append(leaving[from], i)
		}
	}
	// Reachability is worked out for a band of targets at a time, which keeps
	// memory linear in the size of the graph.
	const band = 1024
	reach := make([][band / 64]uint64, n)
	out := make([]bool, len(arcs))
	for low := 0; low < n; low += band {
		high := min(low+band, n)
		for v := high - 1; v >= 0; v-- {
			bits := &reach[v]
			clear(bits[:])
			for _, i := range leaving[v] {
				if to := position[arcs[i].To]; to < high {
					for w, word := range &reach[to] {
						bits[w] |= word
					}
				}
			}
			for _, i := range leaving[v] {
				if to := position[arcs[i].To] - low; to >= 0 && to < band {
					out[i] = bits[to/64]&(1<<(to%64)) != 0
					bits[to/64] |= 1 << (to % 64)
				}
			}
		}
	}
	return out
}
