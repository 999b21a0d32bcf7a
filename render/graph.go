package render

import (
	"cmp"
	"io"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/outline"
	"github.com/planrun/planrun/render/internal/page"
	"github.com/planrun/planrun/render/internal/term"
	"github.com/planrun/planrun/render/internal/view"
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
		part, err := view.Focus(p, opts.Focus)
		if err != nil {
			return err
		}
		return writeJSON(w, part)
	}
	g, err := view.Build(p, opts.view())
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

func (o GraphOptions) view() view.Options {
	return view.Options{Operations: o.Operations, Focus: o.Focus, Result: o.Result, Title: o.Title}
}

func draw(w io.Writer, g *view.Graph, warnings []string, opts GraphOptions) error {
	switch opts.Format {
	case DOT:
		return writeText(w, outline.DOT(g))
	case Mermaid:
		return writeText(w, outline.Mermaid(g))
	case Markdown:
		return writeText(w, "```mermaid\n"+outline.Mermaid(g)+"```\n")
	case SVG, PNG, HTML:
		return drawPicture(w, page.Page{Graph: g, Warnings: warnings}, opts.Format)
	}
	return writeText(w, outline.Tree(g, term.Painter(opts.Color)))
}
