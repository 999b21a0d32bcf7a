package picture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// Mermaid gives the graph as a flowchart, folded to stay within the 500 edges
// and 50,000 characters that Mermaid draws by default.
func Mermaid(g *diagram.Graph) string {
	const maxText, maxEdges = 50000, 450
	if flat, boxes := g.Nested(); len(flat.Nodes) <= 400 && len(flat.Edges) <= maxEdges {
		if chart := flowchart(flat, boxes); len(chart) < maxText {
			return chart
		}
	}
	// Of a plan for many releases, only the overview is left.
	for nodes := 400; ; nodes /= 2 {
		folded := g.Fold(diagram.Limits{Nodes: nodes, Edges: maxEdges})
		if chart := flowchart(folded, folded.Boxes()); len(chart) < maxText || nodes == 0 {
			return chart
		}
	}
}

func flowchart(g *diagram.Graph, boxes []diagram.Box) string {
	var b strings.Builder
	fmt.Fprintf(&b, "flowchart LR\n  %%%% %s\n  %%%% %s\n", mermaidText(g.Title+": "+g.Summary), legend)
	styled := map[[2]colour][]string{}
	var nest func(boxes []diagram.Box, parent, indent string)
	nest = func(boxes []diagram.Box, parent, indent string) {
		for i, box := range slices.DeleteFunc(boxes, diagram.Box.Empty) {
			name := fmt.Sprint(parent, "_", i)
			fmt.Fprintf(&b, "%ssubgraph %s[\"%s\"]\n", indent, name, mermaidText(box.Label))
			for _, at := range box.Nodes {
				n := &g.Nodes[at]
				fmt.Fprintf(&b, "%s  n%d%s\n", indent, at, mermaidNode(g, n))
				fill, stroke := nodeColours(n)
				if n.Critical && n.Outcome != plan.Failed {
					stroke = purple
				}
				if key := [2]colour{fill, stroke}; stroke != borderColour {
					styled[key] = append(styled[key], fmt.Sprintf("n%d", at))
				}
			}
			nest(box.Boxes, name, indent+"  ")
			b.WriteString(indent + "end\n")
		}
	}
	nest(boxes, "s", "  ")
	arrows := map[plan.Origin]string{plan.Declared: "==>", plan.Inferred: "-.->", plan.Structural: "-->"}
	for _, e := range g.Edges {
		fmt.Fprintf(&b, "  n%d %s n%d\n", e.From, arrows[e.Origin], e.To)
	}
	keys := slices.SortedFunc(maps.Keys(styled), func(a, b [2]colour) int { return slices.Compare(a[:], b[:]) })
	for i, key := range keys {
		fmt.Fprintf(&b, "  classDef c%d fill:%s,stroke:%s,color:%s\n  class %s c%d\n",
			i, key[0].Light(), key[1].Light(), inkColour.Light(), strings.Join(styled[key], ","), i)
	}
	return b.String()
}

func mermaidNode(g *diagram.Graph, n *diagram.Node) string {
	if n.Barrier() {
		return `{{"` + mermaidText(n.Name) + ` "}}`
	}
	return `("` + mermaidText(n.ShortLabel()) + "<br/>" + mermaidText(g.Status(n)) + `")`
}

// mermaidText lets through only what is known to be plain. Mermaid reads a label
// as HTML, Markdown, icons ("fa:fa-x") and mathematics, and a comment as a directive.
func mermaidText(s string) string {
	var b strings.Builder
	runes := []rune(text.CutMiddle(s, 120))
	for i, r := range runes {
		plainColon := r == ':' && i+1 < len(runes) && runes[i+1] == ' '
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -./,", r) || plainColon {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
		// Mermaid looks for $$ after it has decoded the entities; a zero-width space parts them.
		if r == '$' {
			b.WriteString("#8203;")
		}
	}
	return b.String()
}
