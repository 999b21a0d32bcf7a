package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/render/internal/diagram"
)

const (
	// maxMarkdown leaves room for a few lines of a bot's own under GitHub's 65,536.
	maxMarkdown = 60000
	maxLine     = 300
	// foldAbove is the length of list or diff beyond which it starts out folded.
	foldAbove = 15
)

// allowance is how much of a plan one attempt at a comment shows.
type allowance struct{ diffLines, items, urgentItems int }

// changesMarkdown gives a plan's changes for a pull request comment. To fit, it gives
// up diffs first, then harmless changes, and destructive ones and warnings last.
func changesMarkdown(p *plan.Plan) string {
	all := groups(p)
	diffs := map[*plan.Change][]diff.Line{}
	var text string
	for _, a := range []allowance{
		{1000, 1000, 2000}, {200, 1000, 2000}, {40, 1000, 2000}, {10, 1000, 2000}, {0, 1000, 2000},
		{0, 200, 2000}, {0, 50, 2000}, {0, 10, 2000}, {0, 10, 400}, {0, 10, 100}, {0, 3, 10}, {0, 0, 2},
	} {
		if text = comment(p, all, a, diffs); len(text) <= maxMarkdown {
			break
		}
	}
	return text
}

func comment(p *plan.Plan, all []group, a allowance, diffs map[*plan.Change][]diff.Line) string {
	var b strings.Builder
	fmt.Fprintf(&b, "**%s**: %s\n", code(diagram.Heading(p)), summary(p, all, func(g group, count string) string {
		if g.destructive {
			return "**" + count + "**"
		}
		return count
	}))
	section := func(g group, items int) {
		fmt.Fprintf(&b, "\n#### %s (%d)\n\n", g.heading, len(g.changes))
		folded := !g.destructive && len(g.changes) > foldAbove
		if folded {
			b.WriteString("<details><summary>Show</summary>\n\n")
		}
		for i := range g.changes[:min(items, len(g.changes))] {
			c := &g.changes[i]
			if _, ok := diffs[c]; !ok {
				diffs[c] = diff.Lines(c.Diff)
			}
			writeItem(&b, c, diffs[c], a.diffLines)
		}
		writeRest(&b, len(g.changes)-items)
		if folded {
			b.WriteString("\n</details>\n")
		}
	}
	for _, g := range slices.Backward(all) {
		if g.destructive {
			g.heading = "⚠️ " + g.heading
			section(g, a.urgentItems)
		}
	}
	if len(p.Warnings) > 0 {
		fmt.Fprintf(&b, "\n#### Warnings (%d)\n\n", len(p.Warnings))
		for _, w := range p.Warnings[:min(a.urgentItems, len(p.Warnings))] {
			b.WriteString("- " + code(w) + "\n")
		}
		writeRest(&b, len(p.Warnings)-a.urgentItems)
	}
	for _, g := range all {
		if !g.destructive && g.effect != plan.Unchanged {
			section(g, a.items)
		}
	}
	if anyUnchecked(p) {
		fmt.Fprintf(&b, "\nNot checked yet: %s.\n", uncheckedNote)
	}
	return b.String()
}

func writeRest(b *strings.Builder, left int) {
	if left > 0 {
		fmt.Fprintf(b, "- … and %d more, left out to fit a comment\n", left)
	}
}

func writeItem(b *strings.Builder, c *plan.Change, lines []diff.Line, limit int) {
	b.WriteString("- **" + code(c.Resource.String()) + "**")
	if c.Source.File != "" {
		b.WriteString(" in " + code(c.Source.String()))
	}
	if c.Reason != "" {
		b.WriteString(": " + code(c.Reason))
	}
	if c.Unchecked {
		b.WriteString(" (not checked yet)")
	}
	if len(lines) > 0 && limit == 0 {
		b.WriteString(" (diff left out)")
	}
	b.WriteByte('\n')
	if len(lines) == 0 || limit == 0 {
		return
	}
	var body strings.Builder
	for _, line := range lines[:min(limit, len(lines))] {
		body.WriteString("  " + text.CutMiddle(line.String(), maxLine) + "\n")
	}
	if len(lines) > limit {
		fmt.Fprintf(&body, "    … %s left out to fit a comment\n", text.Count(len(lines)-limit, "line"))
	}
	fence := ticks(body.String(), 3)
	block := "  " + fence + "diff\n" + body.String() + "  " + fence + "\n"
	if len(lines) > foldAbove {
		block = "  <details><summary>Diff, " + text.Count(len(lines), "line") + "</summary>\n\n" + block + "\n  </details>\n\n"
	}
	b.WriteString(block)
}

// code puts a user's text in a code span, the one place in which a forge makes
// nothing of it: no markup, no link, no @mention.
func code(s string) string {
	s = text.CutMiddle(redact.Text(s), 2*maxLine)
	if s == "" || strings.Contains(s, "`") {
		s = " " + s + " "
	}
	fence := ticks(s, 1)
	return fence + s + fence
}

// ticks gives a run of backticks that is longer than any in text.
func ticks(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
