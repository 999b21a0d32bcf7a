package builder

import (
	"fmt"
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// sequence strings the parts of a run together, each after all before it.
type sequence struct {
	steps
	order *linker
	// last is the latest gate, and open what has to end before the next.
	last int
	open []int
	// chained is set if an operation in open already waits for last, so that the next gate needs no edge from it.
	chained bool
	// ending is the reason on the edges from the operations in open to the next gate.
	ending why
}

func newSequence(st steps, inv *inventory, levels []*level) *sequence {
	return &sequence{steps: st, order: &linker{run: st.run, graph: st.graph, inventory: inv, levels: levels}, last: none}
}

// gate returns a vertex that follows everything so far, or none at the start.
func (sq *sequence) gate(id, title string, phase operation.Phase) int {
	if len(sq.open) == 0 {
		return sq.last
	}
	gate := sq.barrier(id, title, phase)
	for _, v := range sq.open {
		w := sq.ending
		if r := sq.ops[v].Manifest; r != nil && w.origin == plan.Declared {
			w.source = r.Source
		}
		sq.connect(v, gate, hard, w)
	}
	if !sq.chained {
		sq.connect(sq.last, gate, hard, structural("the parts of a run keep their order"))
	}
	sq.last, sq.open, sq.chained = gate, sq.open[:0], false
	return gate
}

// verify makes the gate before the prune a second look at what was ready: what is
// old must not go while what replaces it has broken.
func (sq *sequence) verify(gate int) int {
	look := verification("prune", "look again before pruning", operation.PhasePrune)
	if gate != none && sq.ops[gate].Kind == operation.Barrier && sq.ops[gate].Phase == operation.PhasePrune {
		sq.ops[gate] = look
		return gate
	}
	sq.last = sq.add(look)
	sq.connect(gate, sq.last, hard, structural("the parts of a run keep their order"))
	return sq.last
}

// runStage runs a stage, and then deletes the hooks whose policy asks for it.
func (sq *sequence) runStage(s stage) {
	sq.reviveSupport(sq.order.levels, s)
	if hooks := sq.runLevels(s); len(hooks) > 0 {
		sq.cleanUp(string(hooks[0].event)+"/cleanup", s.phase(), hooks)
	}
}

// runLevels adds the operations of each level of a stage, and gives the hooks
// whose cleanup is due at its end.
func (sq *sequence) runLevels(s stage) (hooks []*node) {
	var previous *level
	for _, l := range sq.order.levels {
		if l.stage != s {
			continue
		}
		sq.enter(l, previous)
		for _, n := range l.nodes {
			sq.place(n)
			sq.enclose(n)
			if n.event != "" && !n.Policy.Cleanup.AtEnd {
				hooks = append(hooks, n)
			}
		}
		sq.open, previous = append(sq.open, l.late...), l
		sq.ending = structural(stageName(l) + " ends")
	}
	return hooks
}

func stageName(l *level) string {
	switch {
	case l.weight == crdWeight:
		return "the creation of crds/"
	case l.stage == stageMain && l.nodes[0].event != resource.OnTest:
		return "the main phase"
	}
	return "the " + string(l.nodes[0].event) + " phase"
}

// enter opens a level. previous is nil for the first of a stage.
func (sq *sequence) enter(l, previous *level) {
	title := "before " + stageName(l)
	l.entry = structural("belongs to " + stageName(l))
	if previous != nil && previous.weight != crdWeight {
		title = fmt.Sprintf("before weight %d", l.weight)
		l.entry = why{reason: fmt.Sprintf("weight %d comes after weight %d", l.weight, previous.weight), origin: plan.Declared}
		if l.weight == previous.weight {
			title = "before hook " + l.nodes[0].ID.String()
			l.entry.reason = "hooks of one weight run one at a time, by name"
		}
		if sq.ending = l.entry; len(sq.open) == 1 && sq.chained {
			// After a single operation, a barrier would add nothing.
			sq.last, sq.open, sq.chained = sq.open[0], sq.open[:0], false
		}
	}
	l.gate = sq.gate(l.key(), title, l.stage.phase())
	for _, v := range l.externals {
		sq.connect(l.gate, v, hard, l.entry)
	}
}

// enclose puts a node between the gate at which it starts and the end of its level.
func (sq *sequence) enclose(n *node) {
	start := sq.order.levels[n.start]
	w := start.entry
	if n.movedFor != nil {
		w = why{reason: n.move(), origin: plan.Inferred}
	}
	if w.origin != plan.Structural {
		w.source = n.Source
	}
	sq.connect(start.gate, n.first, hard, w)
	switch {
	case n.done == none:
	case n.end != n.level:
		sq.order.levels[n.end].late = append(sq.order.levels[n.end].late, n.done)
	default:
		sq.open = append(sq.open, n.done)
		sq.chained = sq.chained || n.first != none && n.start == n.level
	}
	if n.ready != n.done {
		// The claim may bind only once it is mounted, so it ends with its last consumer.
		end := n.end
		for _, consumer := range n.consumers {
			end = max(end, consumer.end)
		}
		sq.order.levels[end].late = append(sq.order.levels[end].late, n.ready)
	}
}

// remove adds a group of deletions after everything so far.
func (sq *sequence) remove(r removal, nodes []*node) {
	nodes = slices.DeleteFunc(nodes, func(n *node) bool { return !n.exists })
	if len(nodes) == 0 {
		return
	}
	gate := sq.gate(r.id, "before "+r.title, r.phase)
	if r.cause == operation.CausePrune && sq.awaitsReadiness() && slices.ContainsFunc(nodes, func(n *node) bool { return n.early == nil }) {
		gate = sq.verify(gate)
	}
	entry := structural(r.title + " waits for all that comes before")
	for _, n := range nodes {
		if n.early == nil {
			sq.deletion(n, r.cause, r.phase, "")
			sq.connect(gate, n.first, hard, entry)
			sq.chained = true
		} else {
			sq.deletion(n, r.cause, n.early.stage.phase(), "")
			sq.connect(n.early.gate, n.first, hard, why{reason: "is deleted ahead of a write, as a change rule asks", origin: plan.Declared, source: n.Source})
		}
		n.doomed, n.write = true, n.ready
		sq.open = append(sq.open, n.done)
	}
	sq.ending = structural(r.title + " ends")
	sq.order.reverse(r, nodes)
}

// cleanUp deletes, of the nodes that ran, those that are not to outlast their success.
func (sq *sequence) cleanUp(id string, phase operation.Phase, nodes []*node) {
	var doomed []*node
	for _, n := range nodes {
		if !n.manifest().Policy.Cleanup.Succeeded || !n.finished || !n.exists || !managed(n.Policy) {
			continue
		}
		if reason := sq.judge(n.object, operation.CauseCleanup).Reason; reason != "" {
			sq.warn(n.object, "is not cleaned up: %s", reason)
			continue
		}
		doomed = append(doomed, newNode(n.object, n.event))
	}
	sq.remove(removal{id: id, title: "the cleanup", phase: phase, cause: operation.CauseCleanup}, doomed)
}

// cleanUpAtEnd covers ordinary resources, which then have no dependant left, and Argo CD's hooks.
func (sq *sequence) cleanUpAtEnd() {
	var nodes []*node
	for _, o := range sq.order.objects {
		if len(o.nodes) == 0 || !o.Policy.Cleanup.Succeeded || sq.repeat && !o.written {
			continue
		}
		if n := o.nodes[len(o.nodes)-1]; n.event == "" || o.Policy.Cleanup.AtEnd {
			nodes = append(nodes, n)
		}
	}
	sq.cleanUp("cleanup", operation.PhaseCleanup, nodes)
}
