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
	const maxText = 50000
	for nodes := 400; ; nodes /= 2 {
		if text := flowchart(g.Fold(diagram.Limits{Nodes: nodes, Edges: 450})); len(text) < maxText || nodes == 0 {
			return text
		}
	}
}

func flowchart(g *diagram.Graph) string {
	var b strings.Builder
	fmt.Fprintf(&b, "flowchart LR\n  %%%% %s\n  %%%% %s\n", mermaidText(g.Title+": "+g.Summary), legend)
	styled := map[[2]colour][]string{}
	for s, all := range g.Frames() {
		fmt.Fprintf(&b, "  subgraph s%d[\"%s\"]\n", s, mermaidText(heading(g.Sections[s])))
		for i, c := range all {
			indent := "    "
			if c.Namespace != "" {
				indent += "  "
				fmt.Fprintf(&b, "    subgraph s%d_%d[\"namespace %s\"]\n", s, i, mermaidText(c.Namespace))
			}
			for _, at := range c.Nodes {
				n := &g.Nodes[at]
				fmt.Fprintf(&b, "%sn%d%s\n", indent, at, mermaidNode(g, n))
				if fill, stroke := nodeColours(n); stroke != borderColour {
					key := [2]colour{fill, stroke}
					styled[key] = append(styled[key], fmt.Sprintf("n%d", at))
				}
			}
			if c.Namespace != "" {
				b.WriteString("    end\n")
			}
		}
		b.WriteString("  end\n")
	}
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
	return `("` + mermaidText(strings.TrimSpace(n.Kind+" "+n.Name)) + "<br/>" + mermaidText(g.Status(n)) + `")`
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
