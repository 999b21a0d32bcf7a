package render

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/samber/lo"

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

// allowance is the most entries of each list that one attempt at a comment shows.
type allowance struct{ harmless, urgent, releases int }

// comment is one attempt at a pull request comment.
type comment struct {
	strings.Builder
	allowance
	// blocks holds the diffs that are shown, by their first line. Any other is left out.
	blocks map[*diff.Line]string
	// met lists each diff whose object the comment names.
	met [][]diff.Line
}

// changesMarkdown gives a plan's changes for a pull request comment. To fit, it gives up
// diffs from the largest down, then harmless changes, and destructive ones and warnings last.
func changesMarkdown(p *plan.Plan) string {
	r := reviewOf(p)
	var bare *comment
	for _, a := range []allowance{
		{2000, 2000, 2000}, {200, 2000, 2000}, {50, 2000, 2000}, {10, 2000, 2000}, {0, 2000, 2000}, {10, 400, 100}, {10, 100, 30}, {3, 10, 10}, {0, 2, 2},
	} {
		if bare = commentOf(r, a, nil); bare.Len() <= maxMarkdown {
			break
		}
	}
	blocks := lo.Map(bare.met, func(lines []diff.Line, _ int) lo.Entry[*diff.Line, string] {
		return lo.Entry[*diff.Line, string]{Key: &lines[0], Value: diffBlock(lines)}
	})
	slices.SortStableFunc(blocks, func(a, b lo.Entry[*diff.Line, string]) int { return cmp.Compare(len(a.Value), len(b.Value)) })
	with := func(n int) *comment { return commentOf(r, bare.allowance, lo.FromEntries(blocks[:n])) }
	if whole := with(len(blocks)); whole.Len() <= maxMarkdown {
		return whole.String()
	}
	return with(sort.Search(len(blocks), func(n int) bool { return with(n+1).Len() > maxMarkdown })).String()
}

func commentOf(r review, a allowance, blocks map[*diff.Line]string) *comment {
	c := &comment{allowance: a, blocks: blocks}
	c.heading("", r.part)
	if r.releases == nil {
		c.destructive(r.part)
	}
	if warnings := r.plan.Warnings; len(warnings) > 0 {
		fmt.Fprintf(&c.Builder, "\n#### Warnings (%d)\n\n", len(warnings))
		list(c, warnings, a.urgent, func(_ int, w string) { c.WriteString("- " + code(w) + "\n") })
	}
	if len(r.shared) > 0 {
		fmt.Fprintf(&c.Builder, "\n#### Shared changes (%d)\n\n", len(r.shared))
		list(c, r.shared, max(a.harmless, a.urgent/10), func(i int, s sharedChange) {
			fmt.Fprintf(&c.Builder, "- **Shared change %d**, in %d objects", i+1, s.objects)
			c.diff(s.lines)
		})
	}
	if r.releases == nil {
		c.harmlessChanges(r.part)
	}
	// Releases that lose an object come first, and those that do not change last.
	urgency := func(p part) int {
		return slices.Index([]bool{slices.ContainsFunc(p.groups, func(g group) bool { return g.destructive }), p.plan.HasChanges(), true}, true)
	}
	list(c, slices.SortedStableFunc(slices.Values(r.releases), func(x, y part) int { return urgency(x) - urgency(y) }), a.releases, func(_ int, p part) {
		c.heading(lo.Ternary(p.plan.HasChanges(), "\n### ", "\n"), p)
		c.destructive(p)
		c.harmlessChanges(p)
	})
	for _, note := range footnotes(r.plan) {
		c.WriteString("\n" + note + "\n")
	}
	return c
}

func list[T any](c *comment, entries []T, limit int, write func(int, T)) {
	for i, entry := range entries[:min(limit, len(entries))] {
		write(i, entry)
	}
	if left := len(entries) - limit; left > 0 {
		fmt.Fprintf(&c.Builder, "- … and %d more, left out to fit a comment\n", left)
	}
}

func (c *comment) heading(lead string, p part) {
	fmt.Fprintf(&c.Builder, "%s**%s**: %s\n", lead, code(diagram.Heading(p.plan)), p.summary(func(g group, count string) string {
		return lo.Ternary(g.destructive, "**"+count+"**", count)
	}))
	if cause := p.plan.Cause; cause != "" {
		c.WriteString("\nCause: " + code(cause) + "\n")
	}
}

func (c *comment) destructive(p part) {
	for _, g := range slices.Backward(p.groups) {
		if g.destructive {
			fmt.Fprintf(&c.Builder, "\n#### ⚠️ %s (%d)\n\n", g.heading, len(g.items))
			list(c, g.items, c.urgent, c.item)
		}
	}
}

func (c *comment) harmlessChanges(p part) {
	for _, g := range p.groups {
		if g.destructive || g.effect == plan.Unchanged {
			continue
		}
		fmt.Fprintf(&c.Builder, "\n#### %s (%d)\n\n", g.heading, len(g.items))
		folded := min(len(g.items), c.harmless) > foldAbove
		if folded {
			c.WriteString("<details><summary>Show</summary>\n\n")
		}
		if list(c, g.items, c.harmless, c.item); folded {
			c.WriteString("\n</details>\n")
		}
	}
}

func (c *comment) item(_ int, it *item) {
	c.WriteString("- **" + code(it.Resource.String()) + "**")
	if it.Source.File != "" {
		c.WriteString(" in " + code(it.Source.String()))
	}
	if it.Reason != "" {
		c.WriteString(": " + code(it.Reason))
	}
	c.WriteString(it.notes())
	c.diff(it.lines)
}

// diff ends an entry's line, and gives its diff or says that it is left out.
func (c *comment) diff(lines []diff.Line) {
	if len(lines) == 0 {
		c.WriteByte('\n')
		return
	}
	c.met = append(c.met, lines)
	if block, shown := c.blocks[&lines[0]]; shown {
		c.WriteString("\n" + block)
	} else {
		c.WriteString(" (diff of " + text.Count(len(lines), "line") + " left out)\n")
	}
}

func diffBlock(lines []diff.Line) string {
	var body strings.Builder
	for _, line := range lines {
		body.WriteString("  " + text.CutMiddle(line.String(), maxLine) + "\n")
	}
	fence := ticks(body.String(), 3)
	block := "  " + fence + "diff\n" + body.String() + "  " + fence + "\n"
	if len(lines) > foldAbove {
		block = "  <details><summary>Diff, " + text.Count(len(lines), "line") + "</summary>\n\n" + block + "\n  </details>\n\n"
	}
	return block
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
