package changes

import (
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/view"
)

// Sign is the first column of a diff.
type Sign string

// The signs.
const (
	Field   Sign = "~"
	Added   Sign = "+"
	Removed Sign = "-"
	Context Sign = " "
)

// Line is one line of a diff, fit to show.
type Line struct {
	Sign Sign   `json:"sign"`
	Text string `json:"text"`
}

// String gives the line with its sign.
func (l Line) String() string { return strings.TrimRight(string(l.Sign)+" "+l.Text, " ") }

// context is how many unchanged lines are shown on each side of a change.
const context = 2

// Diff gives changed fields as lines. A value of several lines is compared line by line.
func Diff(fields []plan.FieldDiff) []Line {
	var out []Line
	for _, f := range fields {
		path, before, after := redact.Text(f.Path), lines(f.Before), lines(f.After)
		switch {
		case f.Hidden:
			out = append(out, hidden(path, f))
		case len(before) > 1 || len(after) > 1:
			sign := Field
			if len(before) == 0 {
				sign = Added
			} else if len(after) == 0 {
				sign = Removed
			}
			out = append(append(out, Line{sign, path + ":"}), abridge(compare(before, after))...)
		default:
			for _, text := range before {
				out = append(out, Line{Removed, path + ": " + redact.Text(text)})
			}
			for _, text := range after {
				out = append(out, Line{Added, path + ": " + redact.Text(text)})
			}
			if len(before)+len(after) == 0 {
				out = append(out, Line{Field, path})
			}
		}
	}
	return out
}

// hidden does not print the placeholder, so it cannot print a value by mistake.
func hidden(path string, f plan.FieldDiff) Line {
	switch {
	case f.Before == "" && f.After != "":
		return Line{Added, path + ": (hidden)"}
	case f.After == "" && f.Before != "":
		return Line{Removed, path + ": (hidden)"}
	}
	return Line{Field, path + ": (hidden, changed)"}
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// abridge leaves out the unchanged lines that are far from a change.
func abridge(all []Line) []Line {
	near := make([]bool, len(all))
	for i, l := range all {
		for j := max(i-context, 0); l.Sign != Context && j <= min(i+context, len(all)-1); j++ {
			near[j] = true
		}
	}
	var out []Line
	for i := 0; i < len(all); {
		end := i
		for end < len(all) && !near[end] {
			end++
		}
		if end-i > 1 {
			out, i = append(out, Line{Context, "  … " + view.Count(end-i, "unchanged line")}), end
			continue
		}
		out = append(out, Line{all[i].Sign, "  " + redact.Text(all[i].Text)})
		i++
	}
	return out
}
