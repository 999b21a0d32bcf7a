package diagram

import (
	"container/heap"

	"github.com/planrun/planrun/plan"
)

// arc is an edge between numbered vertices. Unlike a plan's own edges, arcs may
// form cycles: merging operations into nodes can close one.
type arc struct{ from, to int }

func arcsOf(p *plan.Plan) []arc {
	index := make(map[string]int, len(p.Operations))
	for i, op := range p.Operations {
		index[op.ID] = i
	}
	arcs := make([]arc, len(p.Edges))
	for i, e := range p.Edges {
		arcs[i] = arc{index[e.From], index[e.To]}
	}
	return arcs
}

func arcsOfEdges(edges []Edge) []arc {
	arcs := make([]arc, len(edges))
	for i, e := range edges {
		arcs[i] = arc{e.From, e.To}
	}
	return arcs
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

// order sorts the vertices topologically, lowest first where there is a choice.
// At a cycle it takes the lowest vertex that is left.
func order(n int, arcs []arc) []int {
	next, waiting := make([][]int, n), make([]int, n)
	for _, a := range arcs {
		next[a.from] = append(next[a.from], a.to)
		waiting[a.to]++
	}
	ready := &lowest{}
	for v, count := range waiting {
		if count == 0 {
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
		for _, to := range next[v] {
			if waiting[to]--; waiting[to] == 0 {
				heap.Push(ready, to)
			}
		}
	}
	return sorted
}

// implied reports, for each arc, whether a longer path joins its ends. An arc
// that runs against the order of a cyclic graph is on no path and never implied.
func implied(n int, arcs []arc) []bool {
	position := make([]int, n)
	for at, v := range order(n, arcs) {
		position[v] = at
	}
	leaving := make([][]int, n)
	for i, a := range arcs {
		if from := position[a.from]; from < position[a.to] {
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
				if to := position[arcs[i].to]; to < high {
					for w, word := range &reach[to] {
						bits[w] |= word
					}
				}
			}
			for _, i := range leaving[v] {
				if to := position[arcs[i].to] - low; to >= 0 && to < band {
					out[i] = bits[to/64]&(1<<(to%64)) != 0
					bits[to/64] |= 1 << (to % 64)
				}
			}
		}
	}
	return out
}

// reachable marks the vertices that the arcs lead to from the seeds, and the seeds.
func reachable(n int, arcs []arc, seeds []int, backwards bool) []bool {
	next := make([][]int, n)
	for _, a := range arcs {
		if backwards {
			a.from, a.to = a.to, a.from
		}
		next[a.from] = append(next[a.from], a.to)
	}
	seen := make([]bool, n)
	for stack := append([]int(nil), seeds...); len(stack) > 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !seen[v] {
			seen[v] = true
			stack = append(stack, next[v]...)
		}
	}
	return seen
}
