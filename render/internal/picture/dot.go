package picture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// DOT gives the graph in Graphviz's language. Nodes have numbered ids, so a
// user's text is only ever the inside of a quoted label.
func DOT(g *diagram.Graph) string {
	var b strings.Builder
	g, boxes := g.Nested()
	fmt.Fprintf(&b, "digraph plan {\n  graph [label=%s, labelloc=t, labeljust=l, rankdir=LR, newrank=true, nodesep=0.15, ranksep=0.7, fontname=Helvetica];\n",
		dotString(g.Title+": "+g.Summary, legend))
	b.WriteString("  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n  edge [arrowsize=0.7];\n")
	dotBoxes(&b, g, boxes, "cluster", "  ")
	for _, e := range g.Edges {
		reasons := make([]string, len(e.Reasons))
		for i, r := range e.Reasons {
			reasons[i] = r.String()
		}
		style := "solid"
		switch e.Origin {
		case plan.Declared:
			style = "bold"
		case plan.Inferred:
			style = "dashed"
		}
		fmt.Fprintf(&b, "  n%d -> n%d [style=%s, color=%q, tooltip=%s];\n",
			e.From, e.To, style, edgeColour(e).Light(), dotString(reasons...))
	}
	b.WriteString("}\n")
	return b.String()
}

const legend = "bold edge: declared, dashed: inferred, thin: the order of the run"

func dotBoxes(b *strings.Builder, g *diagram.Graph, boxes []diagram.Box, parent, indent string) {
	for i, box := range slices.DeleteFunc(boxes, diagram.Box.Empty) {
		name, fill := fmt.Sprint(parent, "_", i), []colour{pageColour, bandColour}[len(indent)/2%2]
		fmt.Fprintf(b, "%ssubgraph %s {\n%[1]s  graph [label=%[3]s, style=\"rounded,filled\", color=%q, fillcolor=%q];\n",
			indent, name, dotString(box.Label), borderColour.Light(), fill.Light())
		for _, n := range box.Nodes {
			fmt.Fprintf(b, "%s  n%d [%s];\n", indent, n, dotNode(g, &g.Nodes[n]))
		}
		dotBoxes(b, g, box.Boxes, name, indent+"  ")
		b.WriteString(indent + "}\n")
	}
}

func dotNode(g *diagram.Graph, n *diagram.Node) string {
	fill, stroke := nodeColours(n)
	colours := fmt.Sprintf("color=%q, fillcolor=%q", stroke.Light(), fill.Light())
	if n.Barrier() {
		return fmt.Sprintf("label=%s, shape=hexagon, style=filled, fontsize=9, %s", dotString(n.Name), colours)
	}
	if n.If != "" {
		colours += `, style="dashed,filled"`
	}
	if n.Focused || n.Critical {
		colours += ", penwidth=2.5"
	}
	return fmt.Sprintf("label=%s, %s", dotString(n.Label(), g.Status(n)), colours)
}

// dotString quotes lines. Graphviz expands entities and backslash sequences in a
// label, and some versions refuse a string of more than 16 KiB.
func dotString(lines ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	for i, line := range lines {
		lines[i] = escape.Replace(text.CutMiddle(line, 360))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
