// Package outline writes a view in the formats that need no layout: a text
// tree, Graphviz's DOT and Mermaid.
package outline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/term"
	"github.com/planrun/planrun/render/internal/view"
)

// cluster is the nodes of one namespace in one section.
type cluster struct {
	namespace string
	nodes     []int
}

// clusters groups the nodes of each section by namespace, those without one first.
func clusters(g *view.Graph) [][]cluster {
	bySection := make([]map[string][]int, len(g.Sections))
	for i := range g.Nodes {
		n := &g.Nodes[i]
		if bySection[n.Section] == nil {
			bySection[n.Section] = map[string][]int{}
		}
		bySection[n.Section][n.Namespace] = append(bySection[n.Section][n.Namespace], i)
	}
	out := make([][]cluster, len(g.Sections))
	for s, byName := range bySection {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			out[s] = append(out[s], cluster{name, byName[name]})
		}
	}
	return out
}

type tree struct {
	strings.Builder
	term.Painter
	g *view.Graph
	// waits holds each node's incoming edges.
	waits [][]view.Edge
}

// Tree gives the graph as phases, namespaces, nodes and what each waits for.
// It is never deeper than that, so its size is linear in the graph's.
func Tree(g *view.Graph, paint term.Painter) string {
	t := &tree{Painter: paint, g: g, waits: make([][]view.Edge, len(g.Nodes))}
	for _, e := range g.Edges {
		if !g.Phased(e) {
			t.waits[e.To] = append(t.waits[e.To], e)
		}
	}
	fmt.Fprintf(&t.Builder, "%s: %s\n", t.Paint(term.Bold, g.Title), g.Summary)
	follows := g.Follows()
	for s, all := range clusters(g) {
		notes := []string{g.Sections[s].Note}
		if follows[s] {
			notes = append(notes, "after "+g.Sections[s-1].Name)
		}
		fmt.Fprintf(&t.Builder, "\n%s%s\n", t.Paint(term.Bold, g.Sections[s].Name), t.aside(notes...))
		t.section(all)
	}
	return t.String()
}

func (t *tree) section(all []cluster) {
	var loose []int
	if all[0].namespace == "" {
		loose = slices.DeleteFunc(all[0].nodes, func(i int) bool { return t.g.Nodes[i].Role == view.Boundary })
		all = all[1:]
	}
	for i, n := range loose {
		t.node(n, "", i == len(loose)-1 && len(all) == 0)
	}
	for i, c := range all {
		branch, indent := branches("", i == len(all)-1)
		fmt.Fprintf(&t.Builder, "%s%s%s\n", branch, t.Paint(term.Cyan, "namespace "+c.namespace), t.aside(t.foldNamespace(c)))
		for j, n := range c.nodes {
			t.node(n, indent, j == len(c.nodes)-1)
		}
	}
}

// foldNamespace says once what would else be said under nearly every node.
func (t *tree) foldNamespace(c cluster) (note string) {
	for _, n := range c.nodes {
		if slices.ContainsFunc(t.waits[n], t.g.Contains) {
			note = "after Namespace " + c.namespace
			t.waits[n] = slices.DeleteFunc(t.waits[n], t.g.Contains)
		}
	}
	return note
}

func (t *tree) node(i int, indent string, last bool) {
	n := &t.g.Nodes[i]
	branch, indent := branches(indent, last)
	name, status := strings.TrimSpace(n.Kind+" "+n.Name), t.g.Status(n)
	if n.Barrier() {
		status = "barrier"
	}
	if n.Focused {
		name = t.Paint(term.Bold, name+" *")
	}
	fmt.Fprintf(&t.Builder, "%s%s  %s\n", branch, name, t.Paint(styleOf(n), "["+status+"]"))
	for j, e := range t.waits[i] {
		t.edge(e, indent, j == len(t.waits[i])-1)
	}
}

// edge names what a node waits for, and gives each reason a line.
func (t *tree) edge(e view.Edge, indent string, last bool) {
	branch, indent := branches(indent, last)
	from, to := &t.g.Nodes[e.From], &t.g.Nodes[e.To]
	label := from.Label()
	switch {
	case from.Role == view.Object && from.Resource == to.Resource && from.Hook == to.Hook:
		label = from.Verb
	case from.Namespace == to.Namespace:
		label = strings.TrimSpace(from.Kind + " " + from.Name)
	}
	lead := branch + "after " + label + "  "
	for i, r := range e.Reasons {
		why := strings.TrimPrefix(r.String(), to.Label()+" ")
		if i == 0 && e.Origin != plan.Structural {
			why = string(e.Origin) + ": " + why
		}
		t.WriteString(lead + t.Paint(term.Dim, why) + "\n")
		lead = indent + "  "
	}
}

func (t *tree) aside(notes ...string) string {
	if notes = slices.DeleteFunc(notes, func(s string) bool { return s == "" }); len(notes) == 0 {
		return ""
	}
	return t.Paint(term.Dim, " ("+strings.Join(notes, ", ")+")")
}

func branches(indent string, last bool) (branch, below string) {
	if last {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

func styleOf(n *view.Node) term.Style {
	byOutcome := map[plan.Outcome]term.Style{
		plan.Succeeded: term.Green, plan.Failed: term.Alarm, plan.Cancelled: term.Yellow, plan.Skipped: term.Dim,
	}
	if n.Destructive {
		return cmp.Or(byOutcome[n.Outcome], term.Alarm)
	}
	return cmp.Or(byOutcome[n.Outcome], term.Dim)
}
