package builder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Stack is the plans of many releases, and the order that their user asks for.
type Stack struct {
	// Parts lists each release after those that it needs.
	Parts []Part
	// Needs holds what each release waits for, and under a target with only a
	// Cluster, each cluster. The order passes through those that have no part.
	Needs    map[operation.Target][]Need
	Listings []Listing
	// Reverse turns the order round, for an uninstall or an undo. Without it, the
	// releases that are uninstalled go after all others of their cluster.
	Reverse bool
	// Offline says that the plans were built without a cluster.
	Offline bool
}

// Part is one release of a [Stack].
type Part struct {
	Plan *plan.Plan
	// Resources are the release's objects, resolved, from which edges are inferred.
	Resources []resource.Resource
}

// Need is a release or a cluster to wait for, and the line that says so.
type Need struct {
	Target operation.Target `json:"target"`
	Source resource.Source  `json:"source,omitzero"`
}

// Listing is the writes of the stack's own record on one cluster.
type Listing struct {
	// Home is the cluster and the namespace that hold the record.
	Home operation.Target
	// Missing says that the namespace does not exist, and Create that Begin may create it.
	Missing, Create bool
	// Begin precedes the cluster's releases, and End follows them. Either may be zero.
	Begin, End operation.Operation
}

// Join makes one plan of a stack. Each release gets an [operation.StartRelease] before
// its operations, and a barrier after them. Between releases, edges are inferred as
// within one. The error is a [resource.Problems] that names a cycle in full.
func Join(s Stack) (*plan.Plan, error) {
	j := &joiner{Stack: s, byTarget: map[operation.Target]*lane{}, uses: map[[2]*lane]bool{}}
	for _, part := range s.Parts {
		l := j.addLane(part)
		j.lanes, j.byTarget[part.Plan.Target()] = append(j.lanes, l), l
	}
	within, ofLanes := len(j.edges), len(j.ops)
	for i := range j.edges {
		j.edges[i].inner = true
	}
	clusters := j.clusters()
	for _, c := range clusters {
		j.orderNamespaces(c)
		j.infer(c)
		j.orderReleases(c)
		j.orderListing(c)
	}
	j.orderLocks()
	j.orderClusters(clusters)

	// A message about a cycle names the release of each operation.
	ops := j.ops
	j.ops = lo.Map(ops, func(op operation.Operation, _ int) operation.Operation {
		if op.Target.Release == "" || op.Resource.Kind == "" && op.Phase == "" {
			return op
		}
		return operation.Operation{Title: fmt.Sprintf("%s, of release %s", op, op.Target.Short())}
	})
	if len(j.edges) > within && !j.untangle(&j.run) || len(j.problems) > 0 {
		return nil, j.problems
	}
	var between []plan.Edge
	seen := map[[2]int]int{}
	for _, e := range j.edges {
		if e.inner {
			continue
		}
		// Of two edges with the same ends, the plan shows the later.
		at, repeated := seen[[2]int{e.From, e.To}]
		if !repeated {
			at, between = len(between), append(between, plan.Edge{})
			seen[[2]int{e.From, e.To}] = at
		}
		between[at] = plan.Edge{From: j.jointID(ops[e.From]), To: j.jointID(ops[e.To]), Reason: e.reason, Origin: e.origin, Source: e.source}
	}
	p, err := plan.Join(lo.Map(j.lanes, func(l *lane, _ int) *plan.Plan { return l.Plan }), between, ops[ofLanes:]...)
	if err != nil {
		return nil, err
	}
	for _, w := range j.warnings {
		p.Warnings = append(p.Warnings, w.String())
	}
	return p, nil
}

// joiner holds every operation of a stack as a vertex.
type joiner struct {
	Stack
	graph
	// run only collects the problems and the warnings.
	run
	lanes    []*lane
	byTarget map[operation.Target]*lane
	// uses holds each release with another that has an inferred edge from it.
	uses map[[2]*lane]bool
}

// lane is a part with its place in the graph. Its operations are the vertices from start to done.
type lane struct {
	Part
	start, done int
	// locked is the vertex at whose end the release has its lock.
	locked int
	// backwards is set if the release goes before those that it needs.
	backwards bool
}

// cluster is the lanes of one cluster.
type cluster struct {
	name  string
	lanes []*lane
	// makers holds the vertex that creates each Namespace.
	makers map[string]int
	// first and last are the vertices that wait for other clusters, and that others wait for.
	first, last []int
}

func (j *joiner) jointID(op operation.Operation) string {
	if op.Target.Release == "" {
		return op.ID
	}
	return plan.Qualify(op.Target, op.ID)
}

// addLane frames a copy of the part's plan, and adds its operations and edges.
func (j *joiner) addLane(part Part) *lane {
	p, target := *part.Plan, part.Plan.Target()
	start := operation.Operation{ID: string(operation.StartRelease), Kind: operation.StartRelease, Target: target, Title: "start release " + target.Short()}
	done := operation.Operation{ID: "barrier/release-done", Kind: operation.Barrier, Target: target, Title: "release " + target.Short() + " is done"}
	view, _ := p.Graph()
	p.Edges = slices.Clip(p.Edges)
	frame := func(from, to, reason string) {
		p.Edges = append(p.Edges, plan.Edge{From: from, To: to, Reason: reason, Origin: plan.Structural})
	}
	const last = "a release is done when all of it is"
	for v, op := range p.Operations {
		if len(view.Predecessors(v)) == 0 {
			frame(start.ID, op.ID, "the release has started")
		}
		if len(view.Successors(v)) == 0 {
			frame(op.ID, done.ID, last)
		}
	}
	if len(p.Operations) == 0 {
		frame(start.ID, done.ID, last)
	}
	p.Operations = slices.Concat([]operation.Operation{start}, p.Operations, []operation.Operation{done})

	l := &lane{Part: Part{&p, part.Resources}, start: len(j.ops), backwards: j.Reverse || p.Action == resource.Uninstall}
	l.locked = l.start + max(0, slices.IndexFunc(p.Operations, operation.Operation.CreatesHome))
	vertices := make(map[string]int, len(p.Operations))
	for _, op := range p.Operations {
		op.Target = target
		l.done = j.add(op)
		vertices[op.ID] = l.done
	}
	for _, e := range p.Edges {
		j.connect(vertices[e.From], vertices[e.To], hard, why{e.Reason, e.Origin, e.Source})
	}
	return l
}

func (j *joiner) clusters() []*cluster {
	names := slices.Concat(
		lo.Map(j.lanes, func(l *lane, _ int) string { return l.Plan.Cluster }),
		lo.Map(j.Listings, func(l Listing, _ int) string { return l.Home.Cluster }))
	return lo.Map(lo.Uniq(names), func(name string, _ int) *cluster {
		c := &cluster{name: name, makers: map[string]int{}}
		for _, l := range j.lanes {
			if l.Plan.Cluster == name {
				c.lanes, c.first, c.last = append(c.lanes, l), append(c.first, l.start), append(c.last, l.done)
			}
		}
		return c
	})
}

// needed lists what a target needs among those that are present, directly or through those that are not.
func (j *joiner) needed(target operation.Target, present func(operation.Target) bool) (found []Need) {
	seen := map[operation.Target]bool{target: true}
	for queue := slices.Clone(j.Needs[target]); len(queue) > 0; queue = queue[1:] {
		switch need := queue[0]; {
		case seen[need.Target]:
		case present(need.Target):
			found = append(found, need)
		default:
			queue = append(queue, j.Needs[need.Target]...)
		}
		seen[queue[0].Target] = true
	}
	return found
}

func (j *joiner) orderReleases(c *cluster) {
	for _, l := range c.lanes {
		alike := func(t operation.Target) bool { return j.byTarget[t] != nil && j.byTarget[t].backwards == l.backwards }
		for _, need := range j.needed(l.Plan.Target(), alike) {
			other := j.byTarget[need.Target]
			w := why{fmt.Sprintf("%s needs %s", l.Plan.Release.Name, need.Target.Release), plan.Declared, need.Source}
			if !l.backwards {
				j.connect(other.done, l.start, hard, w)
				continue
			}
			// What the stack's record says of a release cannot be edited, so it must never block an uninstall.
			w.reason += ", so it goes first"
			j.connect(l.done, other.start, rankDeclared, w)
		}
	}
	leaving, staying := lo.FilterReject(c.lanes, func(l *lane, _ int) bool { return l.backwards })
	if len(leaving) == 0 || len(staying) == 0 {
		return
	}
	const reason = "releases are pruned last"
	gate := j.addOwn(c, operation.Operation{ID: "barrier/prune-releases", Kind: operation.Barrier, Title: "before releases are pruned"})
	j.gather(lo.Map(staying, func(l *lane, _ int) int { return l.done }), gate, reason)
	for _, l := range leaving {
		j.connect(gate, l.start, hard, structural(reason))
	}
}

// addOwn adds an operation that belongs to a cluster, and to none of its releases.
func (j *joiner) addOwn(c *cluster, op operation.Operation) int {
	if op.Target.Cluster = c.name; c.name != "" {
		op.ID = c.name + ":" + op.ID
	}
	return j.add(op)
}

// orderListing lists a release before it is installed, so that no kill can leave
// one that the stack does not know, and takes it off the list once it is gone.
func (j *joiner) orderListing(c *cluster) {
	listing, _ := lo.Find(j.Listings, func(l Listing) bool { return l.Home.Cluster == c.name })
	home := guard.Namespace(listing.Home.Namespace)
	const holds = "the Namespace holds the stack's record"
	if listing.Begin.Kind != "" {
		v := j.addOwn(c, listing.Begin)
		maker, made := c.makers[home.Name]
		switch {
		case made && (j.ops[maker].Manifest != nil || !listing.Create):
			j.connect(maker, v, hard, structural(holds))
		case listing.Missing && !listing.Create:
			j.refuse(nil, "namespace %q, which holds the stack's record, does not exist%s; --create-namespace creates it", home.Name, onCluster(c.name))
		default:
			for _, l := range c.lanes {
				j.connect(v, l.start, hard, structural("the stack lists its releases before they change"))
			}
		}
		c.first, c.last = append(c.first, v), append(c.last, v)
	}
	if listing.End.Kind == "" {
		return
	}
	v := j.addOwn(c, listing.End)
	for _, from := range c.last {
		j.connect(from, v, rankDeclared, structural("a release is listed for as long as it exists"))
	}
	for at, op := range j.ops {
		if op.Kind == operation.Delete && op.Resource == home && op.Target.Cluster == c.name {
			j.connect(v, at, hard, structural(holds))
			for _, from := range j.edges {
				if from.To == at && from.inner {
					j.connect(from.From, v, rankDeclared, structural("the record goes just before its Namespace"))
				}
			}
		}
	}
	c.first, c.last = append(c.first, v), append(c.last, v)
}

func onCluster(name string) string { return lo.Ternary(name == "", "", " on cluster "+name) }

func (j *joiner) orderClusters(clusters []*cluster) {
	byTarget := lo.KeyBy(clusters, func(c *cluster) operation.Target { return operation.Target{Cluster: c.name} })
	gates := map[*cluster]int{}
	for _, c := range clusters {
		for _, need := range j.needed(operation.Target{Cluster: c.name}, func(t operation.Target) bool { return byTarget[t] != nil }) {
			earlier, later := byTarget[need.Target], c
			w := why{fmt.Sprintf("cluster %s needs %s", c.name, earlier.name), plan.Declared, need.Source}
			if j.Reverse {
				earlier, later, w.reason = later, earlier, w.reason+", so it goes first"
			}
			if !lo.HasKey(gates, earlier) {
				gates[earlier] = j.addOwn(earlier, operation.Operation{ID: "barrier/cluster-done", Kind: operation.Barrier, Title: "cluster " + earlier.name + " is done"})
				j.gather(earlier.last, gates[earlier], "a cluster is done when all of its releases are")
			}
			for _, v := range later.first {
				j.connect(gates[earlier], v, hard, w)
			}
		}
	}
}

// InRelease makes an error say which release of a stack it is about. Problems stay [resource.Problems].
func InRelease(target operation.Target, err error) error {
	problems, ok := errors.AsType[resource.Problems](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("release %s: %w", target.Short(), err)
	}
	return resource.Problems(lo.Map(problems, func(p resource.Problem, _ int) resource.Problem {
		p.Message = "in release " + target.Short() + ": " + p.Message
		return p
	}))
}
