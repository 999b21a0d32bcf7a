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
// changes, with its diff, release by release. What many objects have in common
// is said once. [JSON] is the plan's own. [Markdown] is at most 60,000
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
	out, r := &listing{Painter: paint}, reviewOf(p)
	out.heading(r.part)
	for i, s := range r.shared {
		fmt.Fprintf(&out.Builder, "\n%s, in %d objects\n", paint.Paint(text.Bold, fmt.Sprint("Shared change ", i+1)), s.objects)
		out.diff(s.lines)
	}
	if r.releases == nil {
		out.groups(r.part)
	}
	for _, release := range r.releases {
		out.WriteString("\n== ")
		out.heading(release)
		out.groups(release)
	}
	for _, note := range footnotes(p) {
		out.WriteString("\n" + note + "\n")
	}
	if len(p.Warnings) > 0 {
		out.WriteByte('\n')
	}
	for _, w := range p.Warnings {
		fmt.Fprintf(&out.Builder, "%s %s\n", paint.Paint(text.Yellow, "Warning:"), redact.Text(w))
	}
	return out.String()
}

// listing is the text of a plan's changes, as it is written.
type listing struct {
	strings.Builder
	text.Painter
}

func (l *listing) heading(p part) {
	fmt.Fprintf(&l.Builder, "%s: %s\n", l.Paint(text.Bold, diagram.Heading(p.plan)), p.summary(func(g group, count string) string { return l.Paint(g.style, count) }))
	if cause := p.plan.Cause; cause != "" {
		l.WriteString("Cause: " + redact.Text(cause) + "\n")
	}
}

func (l *listing) groups(p part) {
	for _, g := range p.groups {
		if g.effect == plan.Unchanged {
			continue
		}
		heading, style := g.heading, text.Bold
		if g.destructive {
			heading, style = heading+" (destructive)", text.Alarm
		}
		fmt.Fprintf(&l.Builder, "\n%s\n", l.Paint(style, heading))
		for _, it := range g.items {
			l.WriteString("  " + l.Paint(g.style, g.sign+" "+redact.Text(it.Resource.String())))
			if it.Reason != "" {
				l.WriteString(": " + redact.Text(it.Reason))
			}
			if l.WriteString(it.notes()); it.Source.File != "" {
				l.WriteString("  " + l.Paint(text.Dim, redact.Text(it.Source.String())))
			}
			l.WriteByte('\n')
			l.diff(it.lines)
		}
	}
}

func (l *listing) diff(lines []diff.Line) {
	styles := map[diff.Sign]text.Style{diff.Added: text.Green, diff.Removed: text.Red, diff.Context: text.Dim}
	for _, line := range lines {
		l.WriteString("      " + l.Paint(styles[line.Sign], line.String()) + "\n")
	}
}
