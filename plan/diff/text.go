package diff

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
)

// FieldPath gives the path of a mapping's key, in the notation of planrun.dev/ignore-paths.
func FieldPath(parent, key string) string {
	switch {
	case !simple(key, "-_"):
		return parent + "[" + strconv.Quote(key) + "]"
	case parent == "":
		return key
	}
	return parent + "." + key
}

// ItemPath gives the path of the list's item with that name.
func ItemPath(list, name string) string {
	if !simple(name, "-_./") {
		name = strconv.Quote(name)
	}
	return list + "[name=" + name + "]"
}

func simple(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c > unicode.MaxASCII || (!unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(punctuation, c))
	})
}

func placeholder(v any) string {
	if v == (missing{}) {
		return ""
	}
	return redact.Placeholder
}

// render gives YAML text without a last newline, and "" for a missing value.
func render(v any) string {
	if v == (missing{}) {
		return ""
	}
	if text, ok := v.(string); ok && strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
		return literal(text)
	}
	text, err := text.AppendYAML(nil, v)
	if err != nil {
		return "(" + err.Error() + ")"
	}
	return strings.TrimSuffix(string(text), "\n")
}

// literal keeps a text's lines apart even where YAML needs one quoted line, so
// that they can be compared. What cannot be printed is escaped.
func literal(text string) string {
	var out strings.Builder
	body, endsInNewline := strings.CutSuffix(text, "\n")
	switch {
	case !endsInNewline:
		out.WriteString("|-")
	case strings.HasSuffix(body, "\n"):
		out.WriteString("|+")
	default:
		out.WriteString("|")
	}
	for line := range strings.SplitSeq(body, "\n") {
		out.WriteByte('\n')
		if line != "" {
			out.WriteString("  ")
		}
		for _, c := range line {
			if c == '\t' || unicode.IsPrint(c) {
				out.WriteRune(c)
			} else {
				out.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
			}
		}
	}
	return out.String()
}
