package diagram

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// ReleaseName is a release's short name in a plan for many: "prod/db", or "db" on an unnamed cluster.
func ReleaseName(t operation.Target) string { return redact.Text(path.Join(t.Cluster, t.Release)) }

// buildStack gives the overview of a plan for many releases: a section for each
// cluster, and a node for each release, whose own diagram is in Parts.
func buildStack(p *plan.Plan, opts Options, ran run) *Graph {
	g := &Graph{Title: Heading(p)}
	parts := withOutsiders(p)
	if len(opts.Focus) > 0 {
		parts = slices.DeleteFunc(parts, func(part *plan.Plan) bool { return len(part.Operations)+len(part.Changes) == 0 })
	}
	clusters, placed, objects := map[string]int{}, map[string]int{}, 0
	section := func(cluster string) int {
		if _, ok := clusters[cluster]; !ok {
			clusters[cluster] = len(g.Sections)
			g.Sections = append(g.Sections, Section{Name: lo.Ternary(cluster == "", "releases", "cluster "+redact.Text(cluster))})
		}
		return clusters[cluster]
	}
	for _, part := range parts {
		own := buildRelease(part, opts, ran)
		own.Release = ReleaseName(part.Target())
		n := Node{
			Role: Release, Section: section(part.Cluster), Part: own, Name: redact.Text(part.Release.Name),
			Kind: text.Count(own.objects(), "resource") + " in " + redact.Text(part.Release.Namespace), Verb: string(plan.Unchanged),
			Focused: slices.ContainsFunc(own.Nodes, func(n Node) bool { return n.Focused }),
		}
		for _, op := range part.Operations {
			if op.Target != part.Target() {
				continue
			}
			placed[op.ID], n.Steps = len(g.Nodes), append(n.Steps, ran.stepOf(op))
			if !op.Kind.Waits() {
				n.Verb = redact.Text(string(part.Action))
			}
		}
		n.Outcome, objects = outcomeOf(n.Steps), objects+own.objects()
		g.Nodes, g.Parts = append(g.Nodes, n), append(g.Parts, own)
	}
	// An operation of no release, such as the barrier between two clusters, is a node
	// of its own. The stack's record is folded away, as a release's is.
	loose := &merged{junction: make([]bool, len(g.Nodes)), nodes: g.Nodes}
	for _, op := range p.Operations {
		if _, ok := placed[op.ID]; !ok {
			step := ran.stepOf(op)
			placed[op.ID] = loose.addTask(op, step, Options{Operations: opts.Operations || op.Kind == operation.Barrier})
			n := &loose.nodes[placed[op.ID]]
			if _, known := clusters[op.Target.Cluster]; known || len(clusters) == 0 {
				n.Section = section(op.Target.Cluster)
			}
			n.Steps, n.Outcome = []Step{step}, step.Ran.Outcome
		}
	}
	g.Nodes, g.Bookkeeping = loose.nodes, loose.bookkeeping
	for _, e := range p.Edges {
		if from, to := placed[e.From], placed[e.To]; from != to {
			g.Edges = append(g.Edges, edgeOf(e, from, to))
		}
	}
	g.contract(loose.junction)
	for i := range g.Nodes {
		// Clusters need not follow each other, so no barrier is drawn as the arrow between two bands.
		if g.Nodes[i].Role == Boundary {
			g.Nodes[i].Role = Gate
		}
	}
	g.tidy()
	if g.Summary = text.Count(objects, "resource"); len(ran.path) > 0 {
		g.markCritical(ran)
	} else if len(ran.steps) == 0 {
		g.markLongestChain()
	}
	return g
}

// withOutsiders splits a plan, and gives each part the operations of other
// releases that its objects wait for.
func withOutsiders(p *plan.Plan) []*plan.Plan {
	parts := p.Split()
	byTarget := lo.KeyBy(parts, (*plan.Plan).Target)
	byID := lo.KeyBy(p.Operations, func(op operation.Operation) string { return op.ID })
	added := map[[2]string]bool{}
	for _, e := range p.Edges {
		from, to := byID[e.From], byID[e.To]
		part := byTarget[to.Target]
		if part == nil || from.Target == to.Target || from.Resource.Kind == "" || to.Resource.Kind == "" {
			continue
		}
		if key := [2]string{from.ID, to.Target.String()}; !added[key] {
			added[key], part.Operations = true, append(part.Operations, from)
		}
		part.Edges = append(part.Edges, e)
	}
	return parts
}

// markLongestChain stands in for the critical path of a plan that has not run:
// the most releases that must be deployed one after another.
func (g *Graph) markLongestChain() {
	length, previous, last := make([]int, len(g.Nodes)), make([]int, len(g.Nodes)), -1
	incoming := lo.GroupBy(g.Edges, func(e Edge) int { return e.To })
	for _, n := range graphOf(len(g.Nodes), g.Edges).Sorted() {
		previous[n] = -1
		for _, e := range incoming[n] {
			if length[e.From] > length[n] {
				length[n], previous[n] = length[e.From], e.From
			}
		}
		if g.Nodes[n].Role == Release {
			length[n]++
		}
		if length[n] > 1 && (last < 0 || length[n] > length[last]) {
			last = n
		}
	}
	var chain []int
	for n := last; n >= 0; n = previous[n] {
		chain = append(chain, n)
	}
	slices.Reverse(chain)
	g.markChain(chain)
}

// CriticalReleases names the releases on an overview's critical path: "db → api → web".
func (g *Graph) CriticalReleases() string {
	var names []string
	for _, i := range graphOf(len(g.Nodes), g.Edges).Sorted() {
		if n := &g.Nodes[i]; n.Role == Release && n.Critical {
			names = append(names, n.Part.Release)
		}
	}
	return strings.Join(names, " → ")
}

// Sheets gives g and then its parts.
func (g *Graph) Sheets() []*Graph { return append([]*Graph{g}, g.Parts...) }

// Named puts the release before a node's label, in a part of a plan for many.
func (g *Graph) Named(n *Node) string {
	if release := cmp.Or(n.Outside, g.Release); release != "" {
		return release + ": " + n.Label()
	}
	return n.Label()
}

// Work gives each node that stands for an object or a task, with its graph.
func (g *Graph) Work() iter.Seq2[*Graph, *Node] {
	return func(yield func(*Graph, *Node) bool) {
		for _, sheet := range g.Sheets() {
			for i := range sheet.Nodes {
				if n := &sheet.Nodes[i]; (n.Role == Object || n.Role == Task) && n.Outside == "" && !yield(sheet, n) {
					return
				}
			}
		}
	}
}
