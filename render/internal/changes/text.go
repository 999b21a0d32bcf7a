package changes

import (
	"fmt"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/term"
	"github.com/planrun/planrun/render/internal/view"
)

// Text gives a plan's changes for a terminal. It leaves nothing out.
func Text(p *plan.Plan, paint term.Painter) string {
	var b strings.Builder
	all := groups(p)
	fmt.Fprintf(&b, "%s: %s\n", paint.Paint(term.Bold, view.Heading(p)),
		summary(p, all, func(g group, count string) string { return paint.Paint(g.style, count) }))
	for _, g := range all {
		if g.effect == plan.Unchanged {
			continue
		}
		heading, style := g.heading, term.Bold
		if g.destructive {
			heading, style = heading+" (destructive)", term.Alarm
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
		fmt.Fprintf(&b, "%s %s\n", paint.Paint(term.Yellow, "Warning:"), redact.Text(w))
	}
	return b.String()
}

func writeChange(b *strings.Builder, g group, c plan.Change, paint term.Painter) {
	b.WriteString("  " + paint.Paint(g.style, g.sign+" "+redact.Text(c.Resource.String())))
	if c.Reason != "" {
		b.WriteString(": " + redact.Text(c.Reason))
	}
	if c.Unchecked {
		b.WriteString(" (not checked yet)")
	}
	if c.Source.File != "" {
		b.WriteString("  " + paint.Paint(term.Dim, redact.Text(c.Source.String())))
	}
	b.WriteByte('\n')
	styles := map[Sign]term.Style{Added: term.Green, Removed: term.Red, Context: term.Dim}
	for _, line := range Diff(c.Diff) {
		b.WriteString("      " + paint.Paint(styles[line.Sign], line.String()) + "\n")
	}
}
