package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

func (w *writer) text(s string, depth int) {
	if !fitsLiteral(s) {
		w.out = appendInline(w.out, s)
		return
	}
	body, endsInNewline := strings.CutSuffix(s, "\n")
	w.out = append(w.out, '|')
	if !endsInNewline {
		w.out = append(w.out, '-')
	}
	for line := range strings.SplitSeq(body, "\n") {
		w.out = append(w.out, '\n')
		if line != "" {
			w.indent(depth)
			w.out = append(w.out, line...)
		}
	}
}

// fitsLiteral reports whether s has several lines and survives a literal block.
// White space at either end does not: a reader takes it for indentation, and
// Helm trims it from a document.
func fitsLiteral(s string) bool {
	if !strings.Contains(s, "\n") {
		return false
	}
	body := strings.TrimSuffix(s, "\n")
	if body == "" || len(strings.TrimSpace(body)) != len(body) {
		return false
	}
	for _, c := range body {
		if c != '\n' && c != '\t' && !printable(c) {
			return false
		}
	}
	return true
}

func printable(c rune) bool {
	if c < utf8.RuneSelf {
		return ' ' <= c && c <= '~'
	}
	return c != utf8.RuneError && unicode.IsPrint(c)
}

func appendInline(out []byte, s string) []byte {
	if fitsPlain(s) {
		return append(out, s...)
	}
	out = append(out, '"')
	done := 0
	for i, c := range s {
		if c != '"' && c != '\\' && printable(c) {
			continue
		}
		out = append(out, s[done:i]...)
		_, size := utf8.DecodeRuneInString(s[i:])
		done = i + size
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', byte(c))
		case c == '\n':
			out = append(out, `\n`...)
		case c == '\t':
			out = append(out, `\t`...)
		case c <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = fmt.Appendf(out, `\U%08x`, c)
		}
	}
	return append(append(out, s[done:]...), '"')
}

// fitsPlain allows only what no reader can take for a number, a date, a boolean,
// null, or syntax. All of the first two start with a digit, a sign or a point.
func fitsPlain(s string) bool {
	if s == "" || (!letter(s[0]) && s[0] != '/') || s[len(s)-1] == ' ' {
		return false
	}
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case letter(c), '-' <= c && c <= '9': // with the point and the slash
		case c == '_', c == ' ', c == '=', c == '+', c == '@', c == ',':
		case c == ':' && i+1 < len(s) && s[i+1] != ' ':
		default:
			return false
		}
	}
	if len(s) <= len("false") {
		switch strings.ToLower(s) {
		case "y", "n", "yes", "no", "on", "off", "true", "false", "null":
			return false
		}
	}
	return true
}

func letter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
