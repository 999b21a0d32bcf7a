package executor

// queue holds the operations that wait for a slot: the greatest height first,
// and then in the plan's order. It is a binary heap of its own because
// container/heap allocates for each item.
type queue []queued

type queued struct{ vertex, height int }

func (a queued) before(b queued) bool {
	return a.height > b.height || (a.height == b.height && a.vertex < b.vertex)
}

func (q *queue) push(vertex, height int) {
	*q = append(*q, queued{vertex, height})
	h := *q
	for i := len(h) - 1; i > 0 && h[i].before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (q *queue) pop() int {
	h := *q
	first := h[0].vertex
	h[0] = h[len(h)-1]
	h = h[:len(h)-1]
	*q = h
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}
