// Package redact makes text and objects fit to show: free of secret values, and
// of anything that a terminal or a CI system would take for a command.
package redact

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns s as one harmless line. Escape sequences are dropped, line breaks
// and tabs become spaces, and other control characters, bidi overrides and
// invalid UTF-8 are spelt out, as in \x07. A backslash breaks what a CI system
// would read as a command, as in \::error:: and ##vso\[.
func Text(s string) string {
	s = printable(s)
	if strings.Contains(s, "##") {
		s = CIMarker.ReplaceAllString(s, `$1\[`)
	}
	// GitHub Actions reads a command from a line that starts with "::" after any indentation.
	if rest := strings.TrimLeftFunc(s, unicode.IsSpace); strings.HasPrefix(rest, "::") {
		s = s[:len(s)-len(rest)] + `\` + rest
	}
	return s
}

// CIMarker matches what GitHub Actions, Azure Pipelines and TeamCity take for the
// start of a command anywhere in a line. GitLab's markers need an escape sequence.
var CIMarker = regexp.MustCompile(`(?i)(##(?:vso|teamcity)?)\[`)

func printable(s string) string {
	if !strings.ContainsFunc(s, harmful) {
		return s
	}
	out := make([]byte, 0, len(s))
	for s = strings.TrimRight(s, "\r\n"); s != ""; {
		c, size := utf8.DecodeRuneInString(s)
		switch {
		case c == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, s[0])
		case c == utf8.RuneError || !harmful(c):
			out = append(out, s[:size]...)
		case c == '\x1b' && sequenceLength(s) > 0:
			size = sequenceLength(s)
		case strings.HasPrefix(s, "\r\n"):
		case unicode.IsSpace(c):
			out = append(out, ' ')
		case c < utf8.RuneSelf:
			out = fmt.Appendf(out, `\x%02x`, c)
		default:
			out = fmt.Appendf(out, `\u%04x`, c)
		}
		s = s[size:]
	}
	return string(out)
}

func harmful(c rune) bool {
	if c < utf8.RuneSelf {
		return c < ' ' || c == '\x7f'
	}
	return c == utf8.RuneError || unicode.IsControl(c) || unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// sequenceLength measures the escape sequence at the start of s. It gives 0 for
// one that does not end, so that the text after it is not lost.
func sequenceLength(s string) int {
	skip := func(i int, low, high byte) int {
		for i < len(s) && low <= s[i] && s[i] <= high {
			i++
		}
		return i
	}
	if len(s) < 2 {
		return 0
	}
	switch s[1] {
	case '[':
		if i := skip(2, ' ', '?'); i < len(s) && '@' <= s[i] && s[i] <= '~' {
			return i + 1
		}
	case ']', 'P', 'X', '^', '_':
		switch i := skip(2, ' ', 0xff); {
		case strings.HasPrefix(s[i:], "\a"):
			return i + 1
		case strings.HasPrefix(s[i:], "\x1b\\"):
			return i + 2
		}
	default:
		if i := skip(1, ' ', '/'); i < len(s) && '0' <= s[i] && s[i] <= '~' {
			return i + 1
		}
	}
	return 0
}
