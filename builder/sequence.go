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
	// last is the latest gate, and open what has to end before the next.
	last int
	open []int
	// chained is set if something in open follows last.
	chained bool
	// ending says why open comes before the next gate.
	ending why
}

// gate returns a vertex that follows everything so far, or none at the start.
func (b *builder) gate(id, title string, phase operation.Phase) int {
	if len(b.open) == 0 {
		return b.last
	}
	gate := b.barrier(id, title, phase)
	for _, v := range b.open {
		w := b.ending
		if r := b.ops[v].Manifest; r != nil && w.origin == plan.Declared {
			w.source = r.Source
		}
		b.connect(v, gate, hard, w)
	}
	if !b.chained {
		b.connect(b.last, gate, hard, structural("the parts of a run keep their order"))
	}
	b.last, b.open, b.chained = gate, b.open[:0], false
	return gate
}

// runStage runs a stage, and then deletes the hooks whose policy asks for it.
func (b *builder) runStage(s stage) {
	b.reviveSupport(s)
	if hooks := b.runLevels(s); len(hooks) > 0 {
		b.cleanUp(string(hooks[0].event)+"/cleanup", s.phase(), hooks)
	}
}

// runLevels adds the operations of each level of a stage, and gives the hooks
// whose cleanup is due at its end.
func (b *builder) runLevels(s stage) (hooks []*node) {
	var previous *level
	for _, l := range b.levels {
		if l.stage != s {
			continue
		}
		b.enter(l, previous)
		for _, n := range l.nodes {
			b.place(n)
			b.enclose(n)
			if n.event != "" && !n.Policy.Cleanup.AtEnd {
				hooks = append(hooks, n)
			}
		}
		b.open, previous = append(b.open, l.late...), l
		b.ending = structural(stageName(l) + " ends")
	}
	return hooks
}

func stageName(l *level) string {
	if l.stage == stageMain {
		return "the main phase"
	}
	return "the " + string(l.nodes[0].event) + " phase"
}

// enter opens a level. previous is nil for the first of a stage.
func (b *builder) enter(l, previous *level) {
	title := "before " + stageName(l)
	l.entry = structural("belongs to " + stageName(l))
	if previous != nil {
		title = fmt.Sprintf("before weight %d", l.weight)
		l.entry = why{reason: fmt.Sprintf("weight %d comes after weight %d", l.weight, previous.weight), origin: plan.Declared}
		if l.weight == previous.weight {
			title = "before hook " + l.nodes[0].ID.String()
			l.entry.reason = "hooks of one weight run one at a time, by name"
		}
		if b.ending = l.entry; len(b.open) == 1 && b.chained {
			// After a single operation, a barrier would add nothing.
			b.last, b.open, b.chained = b.open[0], b.open[:0], false
		}
	}
	l.gate = b.gate(l.key(), title, l.stage.phase())
	for _, v := range l.externals {
		b.connect(l.gate, v, hard, l.entry)
	}
}

// enclose puts a node between the gate at which it starts and the end of its level.
func (b *builder) enclose(n *node) {
	start := b.levels[n.start]
	w := start.entry
	if n.movedFor != nil {
		w = why{reason: n.move(), origin: plan.Inferred}
	}
	if w.origin != plan.Structural {
		w.source = n.Source
	}
	b.connect(start.gate, n.first, hard, w)
	switch {
	case n.done == none:
	case n.end != n.level:
		b.levels[n.end].late = append(b.levels[n.end].late, n.done)
	default:
		b.open = append(b.open, n.done)
		b.chained = b.chained || n.first != none && n.start == n.level
	}
	if n.ready != n.done {
		// The claim may bind only once it is mounted, so it ends with its last consumer.
		end := n.end
		for _, consumer := range n.consumers {
			end = max(end, consumer.end)
		}
		b.levels[end].late = append(b.levels[end].late, n.ready)
	}
}

// cleanUp deletes, of the nodes that ran, those that are not to outlast their success.
func (b *builder) cleanUp(id string, phase operation.Phase, nodes []*node) {
	var doomed []*node
	for _, n := range nodes {
		if !n.Policy.Cleanup.Succeeded || !n.finished || !n.exists || !managed(n.Policy) {
			continue
		}
		if reason := b.spare(n.object, operation.CauseCleanup); reason != "" {
			b.warn(n.object, "is not cleaned up: %s", reason)
			continue
		}
		doomed = append(doomed, newNode(n.object, n.event))
	}
	b.remove(removal{id: id, title: "the cleanup", phase: phase, cause: operation.CauseCleanup}, doomed)
}

// cleanUpAtEnd covers ordinary resources, which then have no dependant left, and Argo CD's hooks.
func (b *builder) cleanUpAtEnd() {
	var nodes []*node
	for _, o := range b.objects {
		if len(o.nodes) == 0 || !o.Policy.Cleanup.Succeeded || b.repeat && !o.written {
			continue
		}
		if n := o.nodes[len(o.nodes)-1]; n.event == "" || o.Policy.Cleanup.AtEnd {
			nodes = append(nodes, n)
		}
	}
	b.cleanUp("cleanup", operation.PhaseCleanup, nodes)
}

// layOut adds every operation and edge of the run.
func (b *builder) layOut() {
	doomed, late, last := b.sortOut()
	if b.repeat && len(doomed)+len(last) == 0 && !slices.ContainsFunc(b.objects, b.drifted) {
		// Nothing is written, so there is nothing to order.
		b.markServed()
		for _, l := range b.levels {
			for _, n := range l.nodes {
				b.place(n)
			}
		}
		b.frame(nil, nil, false)
		return
	}
	b.edges = make([]edge, 0, 2*cap(b.ops))
	settling := b.unsettled()
	b.findLinks()
	b.checkKinds()
	b.runStage(stagePre)
	b.runStage(stageMain)
	if b.action == resource.Uninstall {
		b.remove(removal{id: "uninstall", title: "the uninstall", phase: operation.PhaseMain, cause: operation.CauseUninstall}, doomed)
		b.runStage(stagePost)
		b.cleanUpAtEnd()
		b.remove(removal{id: "uninstall-last", title: "the deletion of what the hooks needed", phase: operation.PhasePrune, cause: operation.CauseUninstall}, late)
	} else {
		b.runStage(stagePost)
		b.advancePrunes(doomed)
		b.remove(removal{id: "prune", title: "pruning", phase: operation.PhasePrune, cause: operation.CausePrune}, doomed)
		b.cleanUpAtEnd()
	}
	b.wire()
	if b.untangle() {
		b.frame(settling, last, true)
	}
}
