// Package text words things for people, so that all rooms write them alike: counts, times,
// tables, colours, objects as YAML or JSON, and what a misspelt word was meant to be.
package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/planrun/planrun/internal/redact"
)

// buildkiteGroup matches a line that opens or expands a group in Buildkite's log.
var buildkiteGroup = regexp.MustCompile(`^(---|\+\+\+|~~~|\^\^\^)\s`)

// Lines makes each line of s harmless, even in a log's first column, and keeps the line breaks.
func Lines(s string) []string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		if lines[i] = redact.Text(line); buildkiteGroup.MatchString(lines[i]) {
			lines[i] = `\` + lines[i]
		}
	}
	return lines
}

// Width is how many columns s takes. It must hold no escape sequence.
func Width(s string) int {
	total := 0
	for _, r := range s {
		total += runeWidth(r)
	}
	return total
}

func runeWidth(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Cut shortens s to at most the given columns, and marks the cut.
func Cut(s string, columns int) string {
	if Width(s) <= columns {
		return s
	}
	if columns <= 0 {
		return ""
	}
	return head(s, columns-1) + "…"
}

// CutMiddle is [Cut] for names, whose ends tell them apart.
func CutMiddle(s string, columns int) string {
	if Width(s) <= columns || columns < 8 {
		return Cut(s, columns)
	}
	start, room := len(s), columns/2-1
	for {
		r, size := utf8.DecodeLastRuneInString(s[:start])
		if room -= runeWidth(r); room < 0 {
			break
		}
		start -= size
	}
	return head(s, columns-1-Width(s[start:])) + "…" + s[start:]
}

func head(s string, columns int) string {
	for i, r := range s {
		if columns -= runeWidth(r); columns < 0 {
			return s[:i]
		}
	}
	return s
}

// CutReason is [Cut] for a reason of the form "what: detail: cause". It gives up
// the details first, then the end of what, and keeps the cause to the last.
func CutReason(s string, columns int) string {
	breaks := clauseBreak.FindAllStringIndex(s, -1)
	if Width(s) <= columns || breaks == nil {
		return CutMiddle(s, columns)
	}
	what, cause := s[:breaks[0][0]], s[breaks[len(breaks)-1][0]:]
	for _, at := range breaks[1:] {
		if short := what + " …" + s[at[0]:]; Width(short) <= columns {
			return short
		}
	}
	if room := columns - Width(cause); room > 0 {
		return Cut(s[:len(s)-len(cause)], room) + cause
	}
	return CutMiddle(cause[2:], columns)
}

var clauseBreak = regexp.MustCompile(`[:;] `)

// Pad fills s with spaces to the given columns.
func Pad(s string, columns int) string {
	return s + strings.Repeat(" ", max(0, columns-Width(s)))
}

// Duration gives "0.4s", "12.0s" or "2m05s".
func Duration(d time.Duration) string {
	if d = max(0, d).Round(100 * time.Millisecond); d < time.Minute {
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + "s"
	}
	return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
}

// Precise is [Duration], but gives milliseconds below a second: "40ms".
func Precise(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	}
	return Duration(d)
}

// Count gives "1 object" or "2 objects".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Table aligns rows of equal length, with every cell made harmless. An empty
// cell shows as "-", so that awk finds the columns; the last one stays empty.
func Table(rows [][]string) []string {
	if len(rows) == 0 {
		return nil
	}
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], Width(cell(row[i])))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, columns := range widths {
			line.WriteString(Pad(cell(row[i]), columns+2))
		}
		lines[n] = Lines(strings.TrimRight(line.String()+redact.Text(row[last]), " "))[0]
	}
	return lines
}

func cell(s string) string {
	if s == "" {
		return "-"
	}
	return redact.Text(s)
}
