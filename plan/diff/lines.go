package diff

import (
	"fmt"
	"strings"

	textdiff "github.com/rogpeppe/go-internal/diff"
	"go.yaml.in/yaml/v3"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
)

// Sign is the first column of a diff.
type Sign string

// The signs. Changed heads a field whose lines follow, or whose values are hidden.
const (
	Changed Sign = "~"
	Added   Sign = "+"
	Removed Sign = "-"
	Context Sign = " "
)

// Line is one line of a diff. Its text has been through redact.Text.
type Line struct {
	Sign Sign   `json:"sign"`
	Text string `json:"text"`
}

// String gives the line with its sign.
func (l Line) String() string { return strings.TrimRight(string(l.Sign)+" "+l.Text, " ") }

// Lines gives changed fields as a person reads them. A mapping, a list or a text
// of several lines goes below its path, and is compared line by line.
func Lines(fields []plan.FieldDiff) []Line {
	var out []Line
	for _, f := range fields {
		path, sign := redact.Text(f.Path), Changed
		switch {
		case f.Before == "" && f.After != "":
			sign = Added
		case f.After == "" && f.Before != "":
			sign = Removed
		}
		switch {
		case f.Hidden && sign == Changed:
			out = append(out, Line{sign, path + ": (hidden, changed)"})
		case f.Hidden:
			out = append(out, Line{sign, path + ": (hidden)"})
		case f.Before == f.After:
			out = append(out, Line{sign, path})
		case isBlock(f.Before) || isBlock(f.After):
			out = append(append(out, Line{sign, path + ":"}), compareLines(f.Before, f.After)...)
		default:
			if f.Before != "" {
				out = append(out, Line{Removed, path + ": " + redact.Text(f.Before)})
			}
			if f.After != "" {
				out = append(out, Line{Added, path + ": " + redact.Text(f.After)})
			}
		}
	}
	return out
}

// isBlock reports whether YAML text cannot follow a key on the key's own line.
// A mapping of one key, or a list of one item, is a single line and still cannot.
func isBlock(value string) bool {
	if strings.Contains(strings.TrimSuffix(value, "\n"), "\n") {
		return true
	}
	var document yaml.Node
	if yaml.Unmarshal([]byte(value), &document) != nil || len(document.Content) == 0 {
		return false
	}
	return document.Content[0].Kind != yaml.ScalarNode && document.Content[0].Style != yaml.FlowStyle
}

// compareLines gives the hunks of a unified diff, and counts the lines between them.
func compareLines(before, after string) (out []Line) {
	terminated := func(value string) []byte {
		if value == "" {
			return nil
		}
		return []byte(strings.TrimSuffix(value, "\n") + "\n")
	}
	old, seen := terminated(before), 0
	skipTo := func(line int) {
		if line > seen {
			out, seen = append(out, Line{Context, "  … " + text.Count(line-seen, "unchanged line")}), line
		}
	}
	_, hunks, _ := strings.Cut(string(textdiff.Diff("a", old, "b", terminated(after))), "+++ b\n")
	for line := range strings.Lines(hunks) {
		if sign := Sign(line[:1]); sign != "@" {
			out = append(out, Line{sign, "  " + redact.Text(line[1:])})
			if sign != Added {
				seen++
			}
			continue
		}
		var first int
		_, _ = fmt.Sscanf(line, "@@ -%d", &first)
		skipTo(first - 1)
	}
	skipTo(strings.Count(string(old), "\n"))
	return out
}
