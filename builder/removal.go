package builder

import (
	"slices"
	"strconv"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// removal is a group of deletions that run together, in the reverse of the order
// of writing. Every edge within it may give way: a stored annotation cannot be
// edited, so it must never block a deletion.
type removal struct {
	id, title string
	phase     operation.Phase
	cause     operation.Cause
	// oneByOne reverses the order of Helm's hooks within a weight too.
	oneByOne bool
}

// deletion appends delete and track-absence to a node's chain. An object that is
// on its way out already is only waited for.
func (b *builder) deletion(n *node, cause operation.Cause, phase operation.Phase) {
	for _, kind := range []operation.Kind{operation.Delete, operation.TrackAbsence} {
		if kind == operation.Delete && n.leaving() {
			continue
		}
		op := n.operation(kind, n.event, phase)
		op.Cause, op.Adopt = cause, kind == operation.Delete && n.adopt && n.observed
		if cause == operation.CauseRecreate || cause == operation.CauseCleanup {
			op.ID = operationID(n.event, string(kind)+":"+string(cause), n.ID)
		}
		b.then(n, op, "deleted before it is gone")
	}
	n.exists, n.observed = false, false
}

// remove adds a group of deletions after everything so far.
func (b *builder) remove(r removal, nodes []*node) {
	nodes = slices.DeleteFunc(nodes, func(n *node) bool { return !n.exists })
	if len(nodes) == 0 {
		return
	}
	gate := b.gate(r.id, "before "+r.title, r.phase)
	entry := structural(r.title + " waits for all that comes before")
	for _, n := range nodes {
		if n.early == nil {
			b.deletion(n, r.cause, r.phase)
			b.connect(gate, n.first, hard, entry)
			b.chained = true
		} else {
			b.deletion(n, r.cause, n.early.stage.phase())
			b.connect(n.early.gate, n.first, hard, why{reason: "is deleted ahead of a write, as a change rule asks", origin: plan.Declared, source: n.Source})
		}
		n.doomed, n.write = true, n.ready
		b.open = append(b.open, n.done)
	}
	b.ending = structural(r.title + " ends")
	if len(nodes) > 1 {
		b.reverseLevels(r, nodes)
		b.reverseReferences(r, nodes)
		b.reverseDeclared(r, nodes)
		if r.cause != operation.CauseCleanup {
			b.customFirst(r, nodes)
		}
	}
}

func (b *builder) reverseLevels(r removal, nodes []*node) {
	ranked := rankTidy
	if r.cause != operation.CauseCleanup {
		// What a hook left behind has no place among the waves.
		ranked = rankWeight
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return len(n.Policy.Hooks) > 0 || n.early != nil })
	}
	levels := levelsOf(nodes, r.oneByOne)
	previous := none
	for i := len(levels) - 1; i > 0; i-- {
		w := why{reason: "deletion reverses the order of weights and hooks", origin: plan.Declared}
		earlier, later := levels[i], levels[i-1]
		gate := earlier.nodes[0].done
		if len(levels) > 2 && ranked == rankWeight || len(earlier.nodes) > 1 {
			gate = b.barrier(r.id+"/reverse/"+strconv.Itoa(i), "before deleting weight "+strconv.Itoa(later.weight), r.phase)
			// The chain holds even if all of a level gives way.
			b.connect(previous, gate, ranked+1, w)
			previous = gate
			for _, n := range earlier.nodes {
				w.source = n.Source
				b.connect(n.done, gate, ranked, w)
			}
		}
		for _, n := range later.nodes {
			w.source = n.Source
			b.connect(gate, n.first, ranked+1, w)
		}
	}
}

func objectsOf(nodes []*node) []*object {
	objects := make([]*object, len(nodes))
	for i, n := range nodes {
		objects[i] = n.object
	}
	return objects
}

func goesFirst(n *node, rule refs.Rule) why {
	w := inferred(n.object, rule)
	w.reason += ", so it goes first"
	return w
}

func (b *builder) reverseReferences(r removal, nodes []*node) {
	g := refs.Find(resourcesOf(objectsOf(nodes)), nil)
	for _, ref := range g.Refs {
		b.addLink(link{nodes[ref.User], nodes[ref.Need], true, rankOf(ref.Strength), goesFirst(nodes[ref.User], ref.Rule)})
	}
	for _, f := range g.Fans {
		reversed := fan{id: r.id + "/" + f.Key, title: f.Title, phase: r.phase, ready: true, rank: rankOf(f.Strength), weakFrom: f.Strength == refs.Admission}
		for _, user := range f.Users {
			reversed.from = append(reversed.from, end{nodes[user], goesFirst(nodes[user], f.Rule)})
		}
		for _, need := range f.Needs {
			reversed.to = append(reversed.to, end{node: nodes[need]})
		}
		b.addFan(reversed)
	}
}

func (b *builder) reverseDeclared(r removal, nodes []*node) {
	x := newIndex(objectsOf(nodes))
	var ds demands
	for _, n := range nodes {
		for _, d := range n.Policy.After {
			if members, selector := x.targets(n.object, d); !d.External {
				ds.add(demandKey{selector: selector, before: true}, members, n, d.Annotation, "came after "+d.Target.String()+", so it goes first", d.Source)
			}
		}
	}
	// What is said of deletion itself outranks the mere reverse of a dependency.
	var explicit demands
	for _, n := range nodes {
		for _, d := range n.Policy.DeleteAfter {
			if members, selector := x.targets(n.object, d); !d.External {
				explicit.add(demandKey{selector: selector}, members, n, d.Annotation, "waits for "+d.Target.String()+" to be gone", d.Source)
			}
		}
		for _, rule := range n.Policy.GroupRules {
			switch {
			case rule.Delete && rule.GroupDelete:
				explicit.add(demandKey{group: rule.Group, before: rule.Before}, x.groups[rule.Group], n, rule.Annotation, ruleText(rule), rule.Source)
			case !rule.Delete && !rule.GroupDelete:
				ds.add(demandKey{group: rule.Group, before: !rule.Before}, x.groups[rule.Group], n, rule.Annotation, ruleText(rule)+", and deletion reverses that", rule.Source)
			}
		}
	}
	if len(ds.list)+len(explicit.list) == 0 {
		return
	}
	byObject := make(map[*object]*node, len(nodes))
	for _, n := range nodes {
		byObject[n.object] = n
	}
	phase := func(*demand) operation.Phase { return r.phase }
	turn := func(o *object, _ stage) *node { return byObject[o] }
	b.meet(ds, r.id+"/reverse-order", rankReversed, phase, turn)
	b.meet(explicit, r.id+"/order", rankDeclared, phase, turn)
}

// customFirst deletes custom objects while everything else is still there. Nothing
// says which workload is their operator, and without it their finalizers never end.
// Those of the release's own CRDs have a barrier to themselves, so that an operator
// which must go before some other custom object still outlives its own.
func (b *builder) customFirst(r removal, nodes []*node) {
	own := map[resource.ID]bool{}
	for _, o := range slices.Concat(b.objects, b.leftovers) {
		if isCRD(o.ID) {
			kind := definedKind(o)
			own[resource.ID{Group: kind.Group, Kind: kind.Kind}] = true
		}
	}
	fans := [2]fan{{id: r.id + "/own-custom-objects", title: "the objects of the release's CRDs"}, {id: r.id + "/custom-objects", title: "the custom objects"}}
	var builtIn []end
	for _, n := range nodes {
		if refs.BuiltIn(n.ID.Group) {
			builtIn = append(builtIn, end{n, why{reason: "a custom object's finalizer may need " + n.ID.String(), origin: plan.Inferred, source: n.Source}})
			continue
		}
		f := &fans[1]
		if own[resource.ID{Group: n.ID.Group, Kind: n.ID.Kind}] {
			f = &fans[0]
		}
		f.from = append(f.from, end{node: n})
	}
	for _, f := range fans {
		f.to, f.phase, f.ready, f.rank = builtIn, r.phase, true, rankOperator
		b.addFan(f)
	}
}
