package dag

// Named builds the graph of n named vertices and m edges between names. It
// reports false if a name repeats or an edge names no vertex; the first of a
// name then counts, and such an edge is left out.
func Named(n int, name func(v int) string, m int, ends func(e int) (from, to string)) (*Graph, bool) {
	vertices := make(map[string]int, n)
	for v := n - 1; v >= 0; v-- {
		vertices[name(v)] = v
	}
	// Edges tend to come in the order of their vertices. Trying the last one found
	// and the next spares most look-ups, which miss the cache in a large graph.
	sound := len(vertices) == n
	guess := sound
	find := func(wanted string, last *int) bool {
		for v := *last; guess && v < min(*last+2, n); v++ {
			if name(v) == wanted {
				*last = v
				return true
			}
		}
		v, ok := vertices[wanted]
		*last = v
		return ok
	}
	edges := make([]Edge, 0, m)
	var edge Edge
	for e := range m {
		if from, to := ends(e); find(from, &edge.From) && find(to, &edge.To) {
			edges = append(edges, edge)
		} else {
			sound = false
		}
	}
	return New(n, edges), sound
}
