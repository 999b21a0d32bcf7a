package builder

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// placed is an object of a stack, and the vertices of its first turn. Each may be none.
type placed struct {
	*resource.Resource
	lane *lane
	// first is the earliest that changes it, write the last that writes it, and ready the wait that follows.
	first, write, ready int
	created             bool
}

// objectsIn finds the vertices of a lane's objects.
func (j *joiner) objectsIn(l *lane) []*placed {
	objects := make([]*placed, 0, len(l.Resources))
	byID := make(map[resource.ID]*placed, len(l.Resources))
	for i := range l.Resources {
		if r := &l.Resources[i]; managed(r.Policy) {
			byID[r.ID] = &placed{Resource: r, lane: l, first: none, write: none, ready: none}
			objects = append(objects, byID[r.ID])
		}
	}
	for v := l.start; v < l.done; v++ {
		switch op, o := j.ops[v], byID[j.ops[v].Resource]; {
		case o == nil || o.ready != none || op.External || op.Settle || op.Cause == operation.CauseCleanup:
		case op.Kind == operation.TrackReadiness:
			o.ready = v
		case !op.Kind.Waits():
			if o.first == none {
				o.first, o.created = v, op.Kind == operation.Create
			}
			if op.Writes() {
				o.write = v
			}
		}
	}
	return objects
}

// orderNamespaces starts a release once another has created the Namespace that is to hold its records and lock.
func (j *joiner) orderNamespaces(c *cluster) {
	for _, l := range c.lanes {
		for v := l.start; v < l.done && !l.backwards; v++ {
			op := j.ops[v]
			// A manifest's Namespace must not be found there already, so it comes before a bare one.
			maker, made := c.makers[op.Resource.Name]
			if op.Kind == operation.Create && guard.IsNamespace(op.Resource) && (!made || j.ops[maker].Manifest == nil && op.Manifest != nil) {
				c.makers[op.Resource.Name] = v
			}
		}
	}
	for _, l := range c.lanes {
		maker, made := c.makers[l.Plan.Release.Namespace]
		if made && !l.backwards && len(l.Plan.History) == 0 && !l.holds(maker) && (j.ops[maker].Manifest != nil || !l.Plan.CreatesNamespace()) {
			j.connect(maker, l.start, j.rankOfMaker(maker), l.housed())
		}
	}
}

// rankOfMaker lets the edge from a bare Namespace give way where nobody has seen that it is missing.
func (j *joiner) rankOfMaker(v int) rank {
	return lo.Ternary(j.Offline && j.ops[v].Manifest == nil, rankDeclared, hard)
}

// housed says why a release starts after its Namespace is created.
func (l *lane) housed() why {
	return why{reason: "release " + l.Plan.Release.Name + " keeps its records in " + guard.Namespace(l.Plan.Release.Namespace).String(), origin: plan.Inferred}
}

func (l *lane) holds(v int) bool { return l.start <= v && v <= l.done }

// infer adds the edges that the objects of a cluster's releases ask of each other.
func (j *joiner) infer(c *cluster) {
	for _, lanes := range lo.PartitionBy(c.lanes, func(l *lane) bool { return l.backwards }) {
		if len(lanes) < 2 || !slices.ContainsFunc(lanes, func(l *lane) bool { return l.Plan.HasChanges() }) {
			continue
		}
		objects := lo.FlatMap(lanes, func(l *lane, _ int) []*placed { return j.objectsIn(l) })
		// Of an object that several releases have, the copy that is written counts.
		copies := lo.GroupBy(objects, func(o *placed) resource.ID { return o.ID })
		link := func(need, user int, rule refs.Rule) {
			all, to := copies[objects[need].ID], objects[user]
			own := slices.ContainsFunc(all, func(o *placed) bool { return o.lane == to.lane && (o.write != none || to.lane.backwards) })
			if from, written := lo.Find(all, func(o *placed) bool { return o.write != none }); !own {
				j.link(lo.Ternary(written, from, all[0]), to, rule)
			}
		}
		found := refs.Find(lo.Map(objects, func(o *placed, _ int) *resource.Resource { return o.Resource }), func(i int) string {
			if o := objects[i]; o.created {
				return "CREATE"
			} else if o.first != none && o.first == o.write && !o.lane.backwards {
				return "UPDATE"
			}
			return ""
		})
		for _, ref := range found.Refs {
			link(ref.Need, ref.User, ref.Rule)
		}
		for _, fan := range found.Fans {
			for _, user := range fan.Users {
				for _, need := range fan.Needs {
					link(need, user, fan.Rule)
				}
			}
		}
		for _, o := range objects {
			if maker, made := c.makers[o.ID.Namespace]; made && j.ops[maker].Manifest == nil && o.created && o.ID.Namespace != o.lane.Plan.Release.Namespace && !o.lane.holds(maker) {
				j.connect(maker, o.first, j.rankOfMaker(maker), o.because("lives in "+j.ops[maker].Resource.String()))
			}
		}
	}
}

func (o *placed) because(clause string) why {
	return why{reason: o.ID.String() + " " + clause, origin: plan.Inferred, source: o.Source}
}

func (j *joiner) link(need, user *placed, rule refs.Rule) {
	w, r := user.because(rule.Reason), rankOf(rule.Strength)
	from, to := need.write, user.first
	switch {
	case need.lane == user.lane:
		return
	case user.lane.backwards:
		// Whole releases are ordered, since an object's finalizer may need any part of its operator's release.
		w.reason += ", so its release goes first"
		j.connect(user.lane.done, need.lane.start, min(r, rankReversed), w)
		return
	case from == none:
		return // What stays as it is holds nothing up.
	// A pod that waited for its claim to be bound might wait for ever.
	case rule.Ready && need.ready != none && !guard.IsClaim(need.ID):
		from = need.ready
	}
	if to == none && rule.Subject {
		to = user.ready
	}
	// The server would refuse the write for as long as the other release waits.
	if rule.Strength == refs.Essential && need.created {
		r = hard
	}
	if to != none {
		j.connect(from, to, r, w)
		j.uses[[2]*lane{need.lane, user.lane}] = true
	}
}

// orderLocks starts a release after those whose objects it waits for. It then
// never holds its lock while one of them waits for a lock, which is how two
// stacks would deadlock. Releases that use each other start in the order of their names.
func (j *joiner) orderLocks() {
	name := func(l *lane) string { return l.Plan.Target().String() }
	for _, pair := range slices.SortedFunc(maps.Keys(j.uses), func(a, b [2]*lane) int {
		return cmp.Or(cmp.Compare(name(a[0]), name(b[0])), cmp.Compare(name(a[1]), name(b[1])))
	}) {
		need, user := pair[0], pair[1]
		w := why{reason: user.Plan.Release.Name + " uses objects of " + need.Plan.Release.Name, origin: plan.Inferred}
		if j.ops[need.locked].Resource == guard.Namespace(user.Plan.Release.Namespace) {
			w = user.housed()
		}
		j.connect(need.locked, user.start, lo.Ternary(name(need) < name(user), rankTidy+1, rankTidy), w)
	}
}
