package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

type tree struct {
	strings.Builder
	text.Painter
	g *diagram.Graph
	// waits holds each node's incoming edges.
	waits [][]diagram.Edge
}

// treeText gives the graph as phases, namespaces, nodes and what each waits for.
// It is never deeper than that, so its size is linear in the graph's.
func treeText(g *diagram.Graph, paint text.Painter) string {
	t := &tree{Painter: paint, g: g, waits: make([][]diagram.Edge, len(g.Nodes))}
	for _, e := range g.Edges {
		if !g.Phased(e) {
			t.waits[e.To] = append(t.waits[e.To], e)
		}
	}
	fmt.Fprintf(&t.Builder, "%s: %s\n", t.Paint(text.Bold, g.Title), g.Summary)
	follows := g.Follows()
	for s, all := range g.Frames() {
		notes := []string{g.Sections[s].Note}
		if follows[s] {
			notes = append(notes, "after "+g.Sections[s-1].Name)
		}
		fmt.Fprintf(&t.Builder, "\n%s%s\n", t.Paint(text.Bold, g.Sections[s].Name), t.aside(notes...))
		t.section(all)
	}
	return t.String()
}

func (t *tree) section(all []diagram.Frame) {
	var loose []int
	if all[0].Namespace == "" {
		loose = slices.DeleteFunc(all[0].Nodes, func(i int) bool { return t.g.Nodes[i].Role == diagram.Boundary })
		all = all[1:]
	}
	for i, n := range loose {
		t.node(n, "", i == len(loose)-1 && len(all) == 0)
	}
	for i, c := range all {
		branch, indent := branches("", i == len(all)-1)
		fmt.Fprintf(&t.Builder, "%s%s%s\n", branch, t.Paint(text.Cyan, "namespace "+c.Namespace), t.aside(t.foldNamespace(c)))
		for j, n := range c.Nodes {
			t.node(n, indent, j == len(c.Nodes)-1)
		}
	}
}

// foldNamespace says once what would else be said under nearly every node.
func (t *tree) foldNamespace(c diagram.Frame) (note string) {
	for _, n := range c.Nodes {
		if slices.ContainsFunc(t.waits[n], t.g.Contains) {
			note = "after Namespace " + c.Namespace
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
		name = t.Paint(text.Bold, name+" *")
	}
	fmt.Fprintf(&t.Builder, "%s%s  %s\n", branch, name, t.Paint(styleOf(n), "["+status+"]"))
	for j, e := range t.waits[i] {
		t.edge(e, indent, j == len(t.waits[i])-1)
	}
}

// edge names what a node waits for, and gives each reason a line.
func (t *tree) edge(e diagram.Edge, indent string, last bool) {
	branch, indent := branches(indent, last)
	from, to := &t.g.Nodes[e.From], &t.g.Nodes[e.To]
	label := from.Label()
	switch {
	case from.Role == diagram.Object && from.Resource == to.Resource && from.Hook == to.Hook:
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
		t.WriteString(lead + t.Paint(text.Dim, why) + "\n")
		lead = indent + "  "
	}
}

func (t *tree) aside(notes ...string) string {
	if notes = slices.DeleteFunc(notes, func(s string) bool { return s == "" }); len(notes) == 0 {
		return ""
	}
	return t.Paint(text.Dim, " ("+strings.Join(notes, ", ")+")")
}

func branches(indent string, last bool) (branch, below string) {
	if last {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

func styleOf(n *diagram.Node) text.Style {
	byOutcome := map[plan.Outcome]text.Style{
		plan.Succeeded: text.Green, plan.Failed: text.Alarm, plan.Cancelled: text.Yellow, plan.Skipped: text.Dim,
	}
	if n.Destructive {
		return cmp.Or(byOutcome[n.Outcome], text.Alarm)
	}
	return cmp.Or(byOutcome[n.Outcome], text.Dim)
}
