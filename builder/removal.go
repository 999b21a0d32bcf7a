package builder

import (
	"slices"
	"strconv"

	"github.com/planrun/planrun/internal/fields"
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

// reverse links a group of deletions.
func (ln *linker) reverse(r removal, nodes []*node) {
	if len(nodes) < 2 {
		return
	}
	ln.reverseLevels(r, nodes)
	ln.reverseReferences(r, nodes)
	ln.reverseDeclared(r, nodes)
	if r.cause != operation.CauseCleanup {
		ln.customFirst(r, nodes)
	}
}

func (ln *linker) reverseLevels(r removal, nodes []*node) {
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
			gate = ln.barrier(r.id+"/reverse/"+strconv.Itoa(i), "before deleting weight "+strconv.Itoa(later.weight), r.phase)
			// The barriers keep the weights in order even if cycles drop every edge of one level.
			ln.connect(previous, gate, ranked+1, w)
			previous = gate
			for _, n := range earlier.nodes {
				w.source = n.Source
				ln.connect(n.done, gate, ranked, w)
			}
		}
		for _, n := range later.nodes {
			w.source = n.Source
			ln.connect(gate, n.first, ranked+1, w)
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

func (ln *linker) reverseReferences(r removal, nodes []*node) {
	g := refs.Find(resourcesOf(objectsOf(nodes)), nil)
	for _, ref := range g.Refs {
		ln.addLink(link{nodes[ref.User], nodes[ref.Need], true, rankOf(ref.Strength), goesFirst(nodes[ref.User], ref.Rule)})
	}
	for _, f := range g.Fans {
		reversed := fan{id: r.id + "/" + f.Key, title: f.Title, phase: r.phase, ready: true, rank: rankOf(f.Strength), weakFrom: f.Strength == refs.Admission}
		for _, user := range f.Users {
			reversed.from = append(reversed.from, end{nodes[user], goesFirst(nodes[user], f.Rule)})
		}
		for _, need := range f.Needs {
			reversed.to = append(reversed.to, end{node: nodes[need]})
		}
		ln.addFan(reversed)
	}
}

func (ln *linker) reverseDeclared(r removal, nodes []*node) {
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
	ln.meet(ds, r.id+"/reverse-order", rankReversed, phase, turn)
	ln.meet(explicit, r.id+"/order", rankDeclared, phase, turn)
}

// customFirst deletes custom objects while everything else is still there. Nothing
// says which workload is their operator, and without it their finalizers never end.
// Those of the release's own CRDs have a barrier to themselves, so that an operator
// which must go before some other custom object still outlives its own.
func (ln *linker) customFirst(r removal, nodes []*node) {
	own := map[resource.ID]bool{}
	for _, o := range slices.Concat(ln.objects, ln.leftovers) {
		if o.ID.IsCRD() {
			kind := definedKind(o)
			own[resource.ID{Group: kind.Group, Kind: kind.Kind}] = true
		}
	}
	fans := [2]fan{{id: r.id + "/own-custom-objects", title: "the objects of the release's CRDs"}, {id: r.id + "/custom-objects", title: "the custom objects"}}
	var builtIn []end
	for _, n := range nodes {
		if fields.Builtin(n.ID.Group) {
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
		ln.addFan(f)
	}
}

// advancePrunes honours the change rules that put a deletion ahead of a write. They
// are the one exception to pruning last.
func (ln *linker) advancePrunes(doomed []*node) {
	if len(doomed) == 0 {
		return
	}
	going := make([]*object, len(doomed))
	byObject := make(map[*object]*node, len(doomed))
	for i, n := range doomed {
		going[i], byObject[n.object] = n.object, n
	}
	groups := newIndex(going).groups
	var ds demands
	for _, o := range ln.objects {
		for _, rule := range o.Policy.GroupRules {
			if !rule.Delete && rule.GroupDelete && !rule.Before && len(o.nodes) > 0 {
				ds.add(demandKey{group: rule.Group}, groups[rule.Group], o.nodes[0], rule.Annotation, ruleText(rule), rule.Source)
			}
		}
	}
	for _, n := range doomed {
		for _, rule := range n.Policy.GroupRules {
			if rule.Delete && !rule.GroupDelete && rule.Before {
				ds.add(demandKey{group: rule.Group, before: true}, ln.index.groups[rule.Group], n, rule.Annotation, ruleText(rule), rule.Source)
			}
		}
	}
	turn := func(o *object, _ stage) *node {
		if n := byObject[o]; n != nil {
			return n
		}
		return o.turn(stagePre)
	}
	for _, d := range ds.list {
		var writes, deletes []*node
		for _, o := range d.members {
			if n := turn(o, stagePre); n != nil {
				deletes = append(deletes, n)
			}
		}
		for _, asker := range d.askers {
			writes = append(writes, asker.node)
		}
		if d.before {
			writes, deletes = deletes, writes
		}
		if len(writes) == 0 {
			continue
		}
		first := slices.MinFunc(writes, func(x, y *node) int { return x.start - y.start })
		for _, n := range deletes {
			if n.early == nil || first.start < n.start {
				n.early, n.start = ln.levels[first.start], first.start
			}
		}
	}
	ln.meet(ds, "delete-first", rankDeclared, func(*demand) operation.Phase { return operation.PhaseMain }, turn)
}
