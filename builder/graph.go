package builder

import (
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/dag"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// none stands for no vertex.
const none = -1

// rank says which edge gives way in a cycle: the lowest. Ranks are two apart,
// because one side of a barrier ranks just above the other.
type rank int8

const (
	// rankTidy is for the reverse order of a cleanup, which is only a courtesy.
	rankTidy      rank = 0
	rankInferred  rank = 2 // and upwards, by strength
	rankOperator  rank = 10
	rankWeight    rank = 12
	rankReversed  rank = 14
	rankDeclared  rank = 16
	rankEssential rank = 18
	// hard edges never give way.
	hard rank = 20
)

func rankOf(s refs.Strength) rank {
	if s == refs.Essential {
		return rankEssential
	}
	return rankInferred + 2*rank(s)
}

// why explains an edge.
type why struct {
	reason string
	origin plan.Origin
	source resource.Source
}

func structural(reason string) why { return why{reason: reason, origin: plan.Structural} }

type edge struct {
	dag.Edge
	rank rank
	why
	// inner marks an edge of a stack that its release's own plan has.
	inner bool
}

// graph is a plan with integer vertices, each an index into ops.
type graph struct {
	ops   []operation.Operation
	edges []edge
	// unused marks the barriers that order nothing.
	unused map[int]bool
}

func (g *graph) add(op operation.Operation) int {
	g.ops = append(g.ops, op)
	return len(g.ops) - 1
}

func (g *graph) barrier(id, title string, phase operation.Phase) int {
	return g.add(operation.Operation{ID: "barrier/" + id, Kind: operation.Barrier, Title: title, Phase: phase})
}

// connect adds an edge if both ends exist. Of two edges with the same ends, the
// plan shows the later.
func (g *graph) connect(from, to int, r rank, w why) {
	if from != none && to != none && from != to {
		g.edges = append(g.edges, edge{Edge: dag.Edge{From: from, To: to}, rank: r, why: w})
	}
}

func (g *graph) view(edges []edge) *dag.Graph {
	ends := make([]dag.Edge, len(edges))
	for i := range edges {
		ends[i] = edges[i].Edge
	}
	return dag.New(len(g.ops), ends)
}

// then appends an operation to a node's own chain.
func (g *graph) then(n *node, op operation.Operation, reason string) int {
	v := g.add(op)
	g.connect(n.ready, v, hard, structural(reason))
	if n.first == none {
		n.first = v
	}
	n.ready, n.done = v, v
	return v
}

// trim drops each barrier with nothing before it or nothing after it, and gives
// the operations that then have no predecessor, and those with no successor.
func (g *graph) trim() (sources, sinks []int) {
	view := g.view(g.edges)
	order, _ := view.Order()
	g.unused = map[int]bool{}
	alone := func(neighbours []int) bool {
		for _, v := range neighbours {
			if g.ops[v].Kind != operation.Barrier || !g.unused[v] {
				return false
			}
		}
		return true
	}
	for _, v := range order {
		if g.ops[v].Kind == operation.Barrier && alone(view.Predecessors(v)) {
			g.unused[v] = true
		}
	}
	for i := len(order) - 1; i >= 0; i-- {
		if v := order[i]; g.ops[v].Kind == operation.Barrier && alone(view.Successors(v)) {
			g.unused[v] = true
		}
	}
	for v := range g.ops {
		if g.unused[v] {
			continue
		}
		if alone(view.Predecessors(v)) {
			sources = append(sources, v)
		}
		if alone(view.Successors(v)) {
			sinks = append(sinks, v)
		}
	}
	return sources, sinks
}

// emit lists the operations so that every edge leads forwards, and each edge once.
func (g *graph) emit(target operation.Target) ([]operation.Operation, []plan.Edge) {
	view := g.view(g.edges)
	order, _ := view.Order()
	// head and next chain each vertex's outgoing edges, in the order of adding.
	head, next := make([]int, len(g.ops)), make([]int, len(g.edges))
	for i := len(g.edges) - 1; i >= 0; i-- {
		next[i], head[g.edges[i].From] = head[g.edges[i].From], i+1
	}
	ops, edges := make([]operation.Operation, 0, len(g.ops)), make([]plan.Edge, 0, len(g.edges))
	place := make([]int, len(g.ops)) // by target, one past where its latest edge is
	for _, v := range order {
		if g.unused[v] {
			continue
		}
		g.ops[v].Target = target
		ops = append(ops, g.ops[v])
		start := len(edges)
		for i := head[v]; i > 0; i = next[i-1] {
			e := &g.edges[i-1]
			if g.unused[e.To] {
				continue
			}
			if place[e.To] <= start {
				edges = append(edges, plan.Edge{})
				place[e.To] = len(edges)
			}
			edges[place[e.To]-1] = plan.Edge{From: g.ops[v].ID, To: g.ops[e.To].ID, Reason: e.reason, Origin: e.origin, Source: e.source}
		}
	}
	return ops, edges
}
