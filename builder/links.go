package builder

import (
	"slices"
	"strconv"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource/refs"
)

// linker finds the order of a run's nodes beyond what their levels give: what the
// objects say of each other, and what their annotations declare.
type linker struct {
	*run
	*graph
	*inventory
	levels []*level
	links  []link
	index  *index
}

// link orders two nodes. It becomes an edge once they have their operations.
type link struct {
	from, to *node
	// ready asks for from to be ready, and not only to exist.
	ready bool
	rank  rank
	why
}

// end is one end of a link, with the reason if this end is the one that asks for it.
type end struct {
	*node
	why
}

// fan orders each of many nodes after each of many others.
type fan struct {
	id, title string
	phase     operation.Phase
	from, to  []end
	ready     bool
	rank      rank
	// weakFrom makes the edges into the barrier give way before those out of it.
	weakFrom bool
}

// addFan goes through one barrier wherever that saves edges.
func (ln *linker) addFan(f fan) {
	if len(f.from) > 1 && len(f.to) > 1 {
		hub := newNode(nil, "")
		hub.first = ln.barrier(f.id, f.title, f.phase)
		hub.write, hub.ready, hub.done = hub.first, hub.first, hub.first
		in, out := f.rank+1, f.rank
		if f.weakFrom {
			in, out = out, in
		}
		origin := f.from[0].origin
		if origin == "" {
			origin = f.to[0].origin
		}
		member := why{reason: "is one of " + f.title, origin: origin}
		for _, from := range f.from {
			ln.addLink(link{from.node, hub, f.ready, in, from.or(member)})
		}
		for _, to := range f.to {
			ln.addLink(link{hub, to.node, f.ready, out, to.or(member)})
		}
		return
	}
	for _, from := range f.from {
		for _, to := range f.to {
			if from.object != to.object {
				ln.addLink(link{from.node, to.node, f.ready, f.rank, to.or(from.why)})
			}
		}
	}
}

func (w why) or(other why) why {
	if w.reason == "" {
		return other
	}
	return w
}

func (ln *linker) addLink(l link) {
	if l.rank >= hard {
		l.from.declared, l.to.declared, l.to.follows = true, true, true
		l.from.required = l.from.required || l.ready
		l.from.present = l.from.present || !l.ready
		l.to.needs = append(l.to.needs, l.from)
	}
	ln.links = append(ln.links, l)
}

func inferred(o *object, rule refs.Rule) why {
	return why{reason: o.ID.String() + " " + rule.Reason, origin: plan.Inferred, source: o.Source}
}

// findLinks links the nodes that write, and moves ahead what hooks cannot do without.
func (ln *linker) findLinks() {
	markServed(ln.objects)
	ln.links = slices.Grow(ln.links, len(ln.references().Refs))
	for _, ref := range ln.refs.Refs {
		ln.infer(ref)
	}
	for i, f := range ln.refs.Fans {
		for _, user := range f.Users {
			for _, n := range ln.objects[user].nodes {
				if f.Pulls {
					n.fans = append(n.fans, i)
				}
			}
		}
	}
	ln.declare()
	ln.pullAhead()
	for _, f := range ln.refs.Fans {
		ln.inferFan(f)
	}
	ln.awaitExternals()
}

func (ln *linker) infer(ref refs.Ref) {
	need, user := ln.objects[ref.Need], ln.objects[ref.User]
	if ref.Strength == refs.Essential && !need.exists && ln.in.Snapshot != nil {
		user.unchecked = true
	}
	for _, to := range user.nodes {
		from := need.turn(to.stage)
		if from == nil {
			continue
		}
		if ref.Pulls {
			to.needs = append(to.needs, from)
		}
		if ref.Strength == refs.Essential {
			to.essentials = append(to.essentials, from)
		}
		if ref.Subject {
			to.subjects = append(to.subjects, from)
		}
		if guard.IsClaim(need.ID) {
			mode := ln.refs.BindingMode(ref.Need)
			from.consumers = append(from.consumers, to)
			from.unbound, from.mayBeUnbound = mode == "WaitForFirstConsumer", mode != "Immediate"
		}
		ln.addLink(link{from, to, ref.Ready, rankOf(ref.Strength), inferred(user, ref.Rule)})
	}
}

// inferFan links the nodes that start in one level. Between levels, the gates
// either keep the order already or overrule it.
func (ln *linker) inferFan(f refs.Fan) {
	if len(f.Users) == 0 {
		return
	}
	byLevel := map[int]*fan{}
	var starts []int
	for _, need := range f.Needs {
		for _, n := range ln.objects[need].nodes {
			if byLevel[n.start] == nil {
				byLevel[n.start] = &fan{id: f.Key, title: f.Title, phase: n.phase, ready: f.Ready, rank: rankOf(f.Strength)}
				starts = append(starts, n.start)
			}
			byLevel[n.start].from = append(byLevel[n.start].from, end{node: n})
		}
	}
	for _, user := range f.Users {
		for _, n := range ln.objects[user].nodes {
			if at := byLevel[n.start]; at != nil {
				at.to = append(at.to, end{n, inferred(n.object, f.Rule)})
			}
		}
	}
	for _, start := range starts {
		if len(starts) > 1 {
			byLevel[start].id = "level-" + strconv.Itoa(start) + "/" + f.Key
		}
		ln.addFan(*byLevel[start])
	}
}

// wire turns the links into edges: the declared ones last, so that theirs is the reason shown.
func (ln *linker) wire() {
	for _, origin := range []plan.Origin{plan.Inferred, plan.Declared} {
		for i := range ln.links {
			if ln.links[i].origin == origin {
				ln.wireLink(ln.links[i])
			}
		}
	}
	ln.links = nil
}

func (ln *linker) wireLink(l link) {
	from, to := l.from, l.to
	if l.rank < hard && from.object != nil && to.object != nil && !from.doomed {
		if to.write == none && !slices.Contains(to.subjects, from) {
			return // nothing is written, so nothing can come too early
		}
		if from.start > to.level {
			if l.rank == rankEssential && from.live.UID == "" {
				ln.warnings = append(ln.warnings, l.overridden())
			}
			return
		}
	}
	v := from.write
	// A pod that waited for its own claim to be bound might wait for ever.
	stuck := from.unbound || from.mayBeUnbound && (to.object == nil || slices.Contains(from.consumers, to))
	if l.ready && !stuck {
		v = from.ready
	}
	if from.movedFor != nil && (to.object == nil || to.start < from.level) {
		l.reason += "; " + from.move()
	}
	ln.connect(v, to.first, l.rank, l.why)
}
