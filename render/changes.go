package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/render/internal/diagram"
)

// ChangesOptions says how a plan's changes are written. The zero value gives plain text.
type ChangesOptions struct {
	// Format is [Text], [JSON] or [Markdown].
	Format Format
	// Color adds terminal colours to [Text].
	Color bool
}

// Changes writes what a plan would do: a summary line, then each object that
// changes, with its diff. [JSON] is the plan's own. [Markdown] is at most 60,000
// bytes, to fit a pull request comment, and says what it left out.
func Changes(w io.Writer, p *plan.Plan, opts ChangesOptions) error {
	if err := cmp.Or(opts.Format, Text).oneOf("a plan", Text, JSON, Markdown); err != nil {
		return err
	}
	if err := checkPlans(p, nil); err != nil {
		return err
	}
	switch opts.Format {
	case JSON:
		return text.WriteJSON(w, p, "  ")
	case Markdown:
		return writeText(w, changesMarkdown(p))
	}
	return writeText(w, changesText(p, text.Painter(opts.Color)))
}

// changesText gives a plan's changes for a terminal. It leaves nothing out.
func changesText(p *plan.Plan, paint text.Painter) string {
	var b strings.Builder
	all := groups(p)
	fmt.Fprintf(&b, "%s: %s\n", paint.Paint(text.Bold, diagram.Heading(p)),
		summary(p, all, func(g group, count string) string { return paint.Paint(g.style, count) }))
	for _, g := range all {
		if g.effect == plan.Unchanged {
			continue
		}
		heading, style := g.heading, text.Bold
		if g.destructive {
			heading, style = heading+" (destructive)", text.Alarm
		}
		fmt.Fprintf(&b, "\n%s\n", paint.Paint(style, heading))
		for _, c := range g.changes {
			writeChange(&b, g, c, paint)
		}
	}
	if anyUnchecked(p) {
		fmt.Fprintf(&b, "\nNot checked yet: %s.\n", uncheckedNote)
	}
	if len(p.Warnings) > 0 {
		b.WriteByte('\n')
	}
	for _, w := range p.Warnings {
		fmt.Fprintf(&b, "%s %s\n", paint.Paint(text.Yellow, "Warning:"), redact.Text(w))
	}
	return b.String()
}

func writeChange(b *strings.Builder, g group, c plan.Change, paint text.Painter) {
	b.WriteString("  " + paint.Paint(g.style, g.sign+" "+redact.Text(c.Resource.String())))
	if c.Reason != "" {
		b.WriteString(": " + redact.Text(c.Reason))
	}
	if c.Unchecked {
		b.WriteString(" (not checked yet)")
	}
	if c.Source.File != "" {
		b.WriteString("  " + paint.Paint(text.Dim, redact.Text(c.Source.String())))
	}
	b.WriteByte('\n')
	styles := map[diff.Sign]text.Style{diff.Added: text.Green, diff.Removed: text.Red, diff.Context: text.Dim}
	for _, line := range diff.Lines(c.Diff) {
		b.WriteString("      " + paint.Paint(styles[line.Sign], line.String()) + "\n")
	}
}
