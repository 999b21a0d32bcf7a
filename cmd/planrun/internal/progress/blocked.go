package progress

import "github.com/planrun/planrun/operation"

// blockage is an object whose next step cannot start, and what it waits for.
type blockage struct {
	step, by *step
}

// blocked lists the objects that wait for another, nearest to the running steps
// first. Barriers and records are seen through: they mean nothing to a person.
func (b *board) blocked(active []*step) []blockage {
	if b.next == nil {
		b.next = make([][]int, len(b.steps))
		for _, edge := range b.plan.Edges {
			from, to := b.index[edge.From], b.index[edge.To]
			b.next[from] = append(b.next[from], to)
		}
	}
	type visit struct {
		at    int
		cause *step
	}
	var queue []visit
	listed := make(map[*object]bool, len(active))
	for _, s := range active {
		listed[s.object] = true
		if s.running() {
			queue = append(queue, visit{b.index[s.op.ID], s})
		}
	}

	var found []blockage
	seen := make([]bool, len(b.steps))
	for n := 0; n < len(queue); n++ {
		from := queue[n]
		for _, i := range b.next[from.at] {
			s := &b.steps[i]
			if seen[i] || !s.pending() {
				continue
			}
			seen[i] = true
			// A hook's cleanup is passed through like a barrier: nobody thinks of it as something to wait for.
			if s.object == nil || s.op.Cause == operation.CauseCleanup {
				queue = append(queue, visit{i, from.cause})
				continue
			}
			if !listed[s.object] {
				listed[s.object] = true
				found = append(found, blockage{s, from.cause})
			}
			queue = append(queue, visit{i, s})
		}
	}
	return found
}
