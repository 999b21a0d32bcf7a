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
// It is never deeper than that, so its size is linear in the graph's. A plan for
// many releases has a tree of clusters and releases, and then one for each release.
func treeText(g *diagram.Graph, paint text.Painter) string {
	t := &tree{Painter: paint, g: g, waits: make([][]diagram.Edge, len(g.Nodes))}
	for _, e := range g.Edges {
		if !g.Phased(e) {
			t.waits[e.To] = append(t.waits[e.To], e)
		}
	}
	fmt.Fprintf(&t.Builder, "%s: %s\n", t.Paint(text.Bold, g.Title), g.Summary)
	follows := g.Follows()
	for s, box := range g.Boxes() {
		if box.Empty() {
			continue
		}
		notes := []string{g.Sections[s].Note}
		if follows[s] {
			notes = append(notes, "after "+g.Sections[s-1].Name)
		}
		fmt.Fprintf(&t.Builder, "\n%s%s\n", t.Paint(text.Bold, g.Sections[s].Name), t.aside(notes...))
		t.section(box)
	}
	if path := g.CriticalReleases(); path != "" {
		fmt.Fprintf(&t.Builder, "\nCritical path: %s\n", path)
	}
	for _, part := range g.Parts {
		t.WriteString("\n" + treeText(part, paint))
	}
	return t.String()
}

func (t *tree) section(box diagram.Box) {
	loose := slices.DeleteFunc(box.Nodes, func(i int) bool { return t.g.Nodes[i].Role == diagram.Boundary })
	for i, n := range loose {
		t.node(n, "", i == len(loose)-1 && len(box.Boxes) == 0)
	}
	for i, namespace := range box.Boxes {
		branch, indent := branches("", i == len(box.Boxes)-1)
		fmt.Fprintf(&t.Builder, "%s%s%s\n", branch, t.Paint(text.Cyan, namespace.Label), t.aside(t.foldNamespace(namespace)))
		for j, n := range namespace.Nodes {
			t.node(n, indent, j == len(namespace.Nodes)-1)
		}
	}
}

// foldNamespace notes once that a namespace's objects wait for their Namespace, and drops those edges.
func (t *tree) foldNamespace(box diagram.Box) (note string) {
	for _, n := range box.Nodes {
		if slices.ContainsFunc(t.waits[n], t.g.Contains) {
			note = "after Namespace " + box.Namespace
			t.waits[n] = slices.DeleteFunc(t.waits[n], t.g.Contains)
		}
	}
	return note
}

func (t *tree) node(i int, indent string, last bool) {
	n := &t.g.Nodes[i]
	branch, indent := branches(indent, last)
	name, status := n.ShortLabel(), t.g.Status(n)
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
	case from.Outside != "":
		label += " of release " + from.Outside
	case from.Role == diagram.Release && from.Section != to.Section:
	case from.Role == diagram.Object && from.Resource == to.Resource && from.Hook == to.Hook:
		label = from.Verb
	case from.Namespace == to.Namespace:
		label = from.ShortLabel()
	}
	lead := branch + "after " + label + "  "
	if to.Role == diagram.Release {
		e.Reasons = e.Reasons[:1] // the others are in the release's own tree
	}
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
