package render_test

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

func changes(t *testing.T, p *plan.Plan, opts render.ChangesOptions) string {
	t.Helper()
	return output(t, func(w io.Writer) error { return render.Changes(w, p, opts) })
}

func TestColourAddsNothingButColour(t *testing.T) {
	sequence := regexp.MustCompile("\x1b\\[[0-9;]*m")
	coloured := changes(t, upgrade(), render.ChangesOptions{Color: true})
	for _, want := range []string{"\x1b[1;31m! - CronJob shop/report", "\x1b[31m-   workers=2", "\x1b[32m+   workers=8"} {
		if !strings.Contains(coloured, want) {
			t.Errorf("%q is missing", want)
		}
	}
	if sequence.ReplaceAllString(coloured, "") != changes(t, upgrade(), render.ChangesOptions{}) {
		t.Error("the changes read differently in colour")
	}
	tree := graph(t, upgrade(), render.GraphOptions{Color: true})
	if plain := graph(t, upgrade(), render.GraphOptions{}); tree == plain || sequence.ReplaceAllString(tree, "") != plain {
		t.Error("the tree has no colour, or reads differently in it")
	}
}

func TestSummaryWithoutChanges(t *testing.T) {
	s := newSketch()
	s.Changes = []plan.Change{{Resource: id("Service", "shop", "api"), Effect: plan.Unchanged}}
	if got := changes(t, s.Plan, render.ChangesOptions{}); got != "Upgrade shop in shop, revision 2: no changes (1 unchanged)\n" {
		t.Error(got)
	}
	s.add(operation.Operation{Kind: operation.RecordRelease, Title: "record"})
	if got := changes(t, s.Plan, render.ChangesOptions{}); !strings.Contains(got, "but the release record does") {
		t.Error(got)
	}
}

func TestHiddenFieldNeverShowsItsValues(t *testing.T) {
	p := upgrade()
	p.Changes[1].Diff = []plan.FieldDiff{{Path: "data.token", Before: secretValue, After: secretValue + "2", Hidden: true}}
	for _, got := range []string{
		changes(t, p, render.ChangesOptions{}), changes(t, p, render.ChangesOptions{Format: render.Markdown}),
		graph(t, p, render.GraphOptions{Format: render.HTML}),
	} {
		if strings.Contains(got, secretValue) || !strings.Contains(got, "data.token: (hidden, changed)") {
			t.Errorf("the key should show as changed, without its values:\n%.1000s", got)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	for _, c := range []struct{ objects, lines, nameLength int }{{3, 20000, 5}, {300, 100, 5}, {5000, 1, 5}, {300, 1, 5000}} {
		s := newSketch()
		for i := range c.objects {
			name := fmt.Sprint(strings.Repeat("名", c.nameLength), i)
			s.Changes = append(s.Changes, plan.Change{Resource: id("ConfigMap", "shop", name), Effect: plan.Updated, Reason: name, Diff: []plan.FieldDiff{
				{Path: fmt.Sprint("data.x", i), Before: strings.Repeat("old old old old\n", c.lines), After: strings.Repeat("new new new new\n", c.lines)},
			}})
			s.Warnings = append(s.Warnings, name)
		}
		s.Changes = append(s.Changes, plan.Change{Resource: id("StatefulSet", "shop", "database"), Effect: plan.Deleted})
		got := changes(t, s.Plan, render.ChangesOptions{Format: render.Markdown})
		if len(got) > 60000 || !strings.Contains(got, "left out") || !strings.Contains(got, "StatefulSet shop/database") {
			t.Errorf("%+v: %d bytes; it should say that it is cut, and still name the deletion", c, len(got))
		}
		if strings.Count(got, "<details>") != strings.Count(got, "</details>") || strings.Count(got, "```")%2 != 0 {
			t.Errorf("%+v: cut in the middle of a block", c)
		}
	}
}

// outsideCode removes code blocks and spans by CommonMark's rules.
func outsideCode(markdown string) (rest string) {
	ticks, fence := regexp.MustCompile("`+"), ""
	for line := range strings.Lines(markdown) {
		trimmed := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, "`") == "" {
				fence = ""
			}
		case strings.HasPrefix(trimmed, "```"):
			fence = ticks.FindString(trimmed)
		default:
			open, from := "", 0
			for _, at := range ticks.FindAllStringIndex(line, -1) {
				if run := line[at[0]:at[1]]; open == "" {
					rest, open, from = rest+line[from:at[0]], run, at[0]
				} else if run == open {
					open, from = "", at[1]
				}
			}
			rest += line[from:]
		}
	}
	return rest
}

func TestMarkdownKeepsNamesInCode(t *testing.T) {
	rest := outsideCode(changes(t, awkward(), render.ChangesOptions{Format: render.Markdown}))
	if strings.ContainsAny(rest, "<@`[|$\\") || strings.Count(rest, "- **** in : \n") != len(awkwardNames()) {
		t.Errorf("outside code there is:\n%s", rest)
	}
}

func TestTheSameChangeIsSaidOnce(t *testing.T) {
	label := plan.FieldDiff{Path: "metadata.labels.chart", Before: "app-1", After: "app-2"}
	hidden := plan.FieldDiff{Path: "data.key", Before: "(hidden)", After: "(hidden)", Hidden: true}
	s := newSketch()
	for i, effect := range []plan.Effect{plan.Updated, plan.Updated, plan.Updated, plan.HookRun} {
		s.Changes = append(s.Changes, plan.Change{Resource: id("Secret", "shop", fmt.Sprint("s", i)), Effect: effect, Diff: []plan.FieldDiff{label, hidden}})
	}
	s.Changes[1].Diff = append(s.Changes[1].Diff, plan.FieldDiff{Path: "type", Before: "a", After: "b"})
	for _, format := range []render.Format{render.Text, render.Markdown} {
		got := changes(t, s.Plan, render.ChangesOptions{Format: format})
		for want, times := range map[string]int{"app-2": 1, "in 4 objects": 1, "(shared change 1)": 4, "+ type: b": 1, "(hidden, changed)": 4} {
			if strings.Count(got, want) != times {
				t.Errorf("%q should be there %d times:\n%s", want, times, got)
			}
		}
	}
	if len(s.Changes[0].Diff) != 2 {
		t.Error("the plan was changed")
	}
}

func TestMarkdownDropsTheLargestDiffs(t *testing.T) {
	s := newSketch()
	for i, lines := range []int{3000, 1, 1500, 200, 2500} {
		s.Changes = append(s.Changes, plan.Change{Resource: id("ConfigMap", "shop", fmt.Sprint("c", i)), Effect: plan.Updated, Diff: []plan.FieldDiff{
			{Path: "data.x", After: strings.Repeat(fmt.Sprintf("a line of ConfigMap %d\n", i), lines)},
		}})
	}
	got := changes(t, s.Plan, render.ChangesOptions{Format: render.Markdown})
	for i, lines := range []int{0, 1, 1500, 200, 0} {
		if n := strings.Count(got, fmt.Sprintf("of ConfigMap %d", i)); n != lines {
			t.Errorf("%d lines of diff %d, want %d", n, i, lines)
		}
	}
	if len(got) > 60000 || !strings.Contains(got, "`ConfigMap shop/c0`** (diff of 3001 lines left out)") {
		t.Errorf("%d bytes, or no word of what is left out", len(got))
	}
}

func TestFailureHooksAreShownBeforeARun(t *testing.T) {
	p := upgrade()
	p.FailureHooks = []resource.Resource{{ID: id("Job", "shop", "page-someone")}}
	for name, write := range outputs(plan.Report{Plan: p}, apiWait) {
		shows := strings.HasPrefix(name, "changes.") || strings.HasPrefix(name, "graph.") && name != "graph.png"
		if shows && !strings.Contains(output(t, write), "page-someone") {
			t.Errorf("%s does not show the hook", name)
		}
	}
}
