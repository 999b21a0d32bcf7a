package render

import (
	"cmp"
	"io"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/picture"
	"github.com/planrun/planrun/resource"
)

// GraphOptions says how a graph is drawn. The zero value gives a text tree with
// one node for each resource.
type GraphOptions struct {
	Format Format
	// Operations gives every operation a node, records and barriers included.
	Operations bool
	// Focus keeps only these resources, what they wait for and what waits for them.
	Focus []resource.Selector
	// Result colours the nodes by their outcome.
	Result *plan.Result
	// Color adds terminal colours to [Text].
	Color bool
	// Title replaces the heading made from the plan's action and release.
	Title string
}

// Graph draws a plan in any format. [JSON] is the plan's own, with every
// operation and edge; [Markdown] is [Mermaid] in a code fence. An invalid plan,
// an unknown format and a Focus that matches nothing are errors that match
// [resource.ErrInvalid], and nothing is written.
func Graph(w io.Writer, p *plan.Plan, opts GraphOptions) error {
	if err := opts.check(p, nil); err != nil {
		return err
	}
	if opts.Format == JSON {
		part, err := diagram.Focus(p, opts.Focus)
		if err != nil {
			return err
		}
		return text.WriteJSON(w, part, "  ")
	}
	g, err := diagram.Build(p, opts.diagram())
	if err != nil {
		return err
	}
	return draw(w, g, p.Warnings, opts)
}

func (o GraphOptions) check(p, failure *plan.Plan) error {
	if err := cmp.Or(o.Format, Text).oneOf("a graph", Text, JSON, DOT, Mermaid, SVG, PNG, HTML, Markdown); err != nil {
		return err
	}
	return checkPlans(p, failure)
}

func (o GraphOptions) diagram() diagram.Options {
	return diagram.Options{Operations: o.Operations, Focus: o.Focus, Result: o.Result, Title: o.Title}
}

func draw(w io.Writer, g *diagram.Graph, warnings []string, opts GraphOptions) error {
	switch opts.Format {
	case DOT:
		return writeText(w, picture.DOT(g))
	case Mermaid:
		return writeText(w, picture.Mermaid(g))
	case Markdown:
		return writeText(w, "```mermaid\n"+picture.Mermaid(g)+"```\n")
	case SVG, PNG:
		return drawPicture(w, g, opts.Format)
	case HTML:
		return htmlPage{Graph: g, Warnings: warnings}.Write(w)
	}
	return writeText(w, treeText(g, text.Painter(opts.Color)))
}

// drawPicture draws the releases of a plan for many below their overview, if all their objects fit.
func drawPicture(w io.Writer, g *diagram.Graph, format Format) error {
	limits := picture.Limits()
	parts := lo.Map(g.Parts, func(part *diagram.Graph, _ int) *diagram.Graph { return part.Fold(limits) })
	if lo.SumBy(parts, func(part *diagram.Graph) int { return len(part.Nodes) }) > limits.Nodes {
		parts, g.Summary = nil, g.Summary+", which the HTML page shows"
	}
	drawn, err := picture.Draw(g.Fold(limits), parts...)
	if err != nil {
		return err
	}
	if format == PNG {
		return drawn.PNG(w)
	}
	return writeText(w, drawn.SVG())
}
