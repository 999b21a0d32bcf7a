package yamldoc

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

const notUTF8 = "a value holds bytes that are not UTF-8 (Latin-1 or Windows-1252?); save the file as UTF-8"

func tooDeep() string { return fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth) }

func invisibleMessage(r rune) string {
	return fmt.Sprintf("a non-breaking or invisible space (%U) stands where YAML needs a plain space; retype it, or quote the value", r)
}

// TemplateMessage says what to do about unrendered template syntax.
const TemplateMessage = "this is an unrendered template ({{ }}); render it first or, if it is part of a chart, pass the chart's directory"

func templateIssue(line int) Issue { return Issue{Line: line, Message: TemplateMessage} }

func repeatedKey(key string, first, depth int) string {
	message := fmt.Sprintf("key %q is given twice, first on line %d", key, first)
	if depth == 0 && (key == "apiVersion" || key == "kind") {
		message += `; is a "---" line missing between two objects?`
	}
	return message
}

var (
	errorForm    = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	conflictForm = regexp.MustCompile(`(?m)^(<{7}|>{7})( |$)`)
	// Only template syntax at the start of a line or of a value; elsewhere it is text.
	templateForm = regexp.MustCompile(`^\s*(- +)?([^\s#"']+: +)?\{[{%]`)
)

// explain turns the parser's error into one that names the line and, where it
// is a familiar one, the cause.
func (c Chunk) explain(err error, asJSON *Issue) Issue {
	if tool := Cipher(c.text); tool != "" {
		return Issue{Line: c.Line, Message: EncryptedFile(tool)}
	}
	if at := conflictForm.FindStringIndex(c.text); at != nil {
		return Issue{Line: c.Line + strings.Count(c.text[:at[0]], "\n"), Message: "this is a merge-conflict marker; resolve the conflict"}
	}
	lines := strings.SplitAfter(c.text, "\n")
	index := c.faultyLine(lines, err)
	issue := Issue{Line: c.Line + index}
	line := lines[index]
	cause := errorForm.FindStringSubmatch(err.Error())[2]
	// The parser may stumble only on the line after the one at fault.
	for i := max(index-1, 0); i <= index; i++ {
		if templateForm.MatchString(lines[i]) || i == index && strings.Contains(line, "{{") && strings.Contains(line, "}}") && asJSON == nil {
			return templateIssue(c.Line + i)
		}
		if _, value, _ := strings.Cut(lines[i], ":"); asJSON == nil {
			if r, _ := utf8.DecodeRuneInString(value); invisible(r) {
				return Issue{Line: c.Line + i, Message: invisibleMessage(r)}
			}
		}
	}
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]
	switch at := strings.IndexFunc(line, invisible); {
	case strings.Contains(cause, "exceeded max depth"):
		issue.Message = tooDeep()
	case asJSON != nil:
		return *asJSON
	case at >= 0:
		r, _ := utf8.DecodeRuneInString(line[at:])
		issue.Message = invisibleMessage(r)
	case strings.Contains(indent, "\t"):
		issue.Message = "this line is indented with a tab; YAML needs spaces"
	case strings.HasPrefix(line, "```"):
		issue.Message = "this is a Markdown code fence; remove it"
	case strings.HasPrefix(cause, "unknown anchor"):
		// The parser's message quotes the name, which may be a password that starts with *.
		issue.Message = "an alias (*) names no anchor of this document; quote the value if the * is part of it"
	case strings.Contains(line, "\x1b["):
		issue.Message = "this line holds terminal colour codes; write the file again without colour"
	default:
		issue.Message = "invalid YAML: " + cause + hints[cause]
	}
	return issue
}

var hints = map[string]string{
	"did not find expected key":                      "; check the indentation and the quotes",
	"did not find expected '-' indicator":            "; check the indentation",
	"did not find expected <document start>":         `; check the indentation, or put "---" between objects`,
	"mapping values are not allowed in this context": `; check the indentation, and quote a value that holds ": "`,
	"found character that cannot start any token":    "; quote a value that starts with @, % or `",
	"found unexpected end of stream":                 "; a quote is not closed",
	"found unknown escape character":                 `; in double quotes write a backslash as \\, or use single quotes`,
}

// maxSearchBytes bounds the documents in which the faulty line is searched for.
const maxSearchBytes = 2 << 20

// faultyLine finds the first line with which the text fails as the whole does.
// The parser itself names the start of the enclosing block, or no line at all.
func (c Chunk) faultyLine(lines []string, err error) int {
	last := max(len(lines)-2, 0) // The text ends in "\n".
	if len(c.text) > maxSearchBytes {
		named, _ := strconv.Atoi(errorForm.FindStringSubmatch(err.Error())[1])
		return min(max(named-1, 0), last)
	}
	// On the first line the parser would name another position, which moves with the end of the text.
	failure := func(n int) string {
		_, err := parseYAML("\n" + strings.Join(lines[:n+1], ""))
		return fmt.Sprint(err)
	}
	whole := failure(last)
	return sort.Search(last, func(n int) bool { return failure(n) == whole })
}
