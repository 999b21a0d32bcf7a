package yamldoc

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// jsonParser reads JSON values. Like editors, it lets comments and trailing
// commas pass. encoding/json would report neither lines nor repeated keys.
type jsonParser struct {
	text    string
	pos     int
	repeats []Issue
	failure *Issue

	line, counted int // the line at the offset counted
}

func (c Chunk) parseJSON() (Result, *Issue) {
	p := jsonParser{text: c.text, line: c.Line}
	var result Result
	for p.peek() != 0 && p.failure == nil {
		if next := p.peek(); next != '{' && next != '[' {
			p.fail("expected an object or the end of the document")
			break
		}
		place := p.place()
		result.Documents = append(result.Documents, Document{p.value(0), place})
	}
	result.Issues = p.repeats
	return result, p.failure
}

// skipSpace returns the first offset from i on that is no space and no comment.
func skipSpace(text string, i int) int {
	for i < len(text) {
		end := "\n"
		switch c := text[i]; {
		case c == ' ' || c == '\n' || c == '\t':
			i++
			continue
		case c == bom[0] && strings.HasPrefix(text[i:], bom):
			i += len(bom)
			continue
		case c == '#' && (i == 0 || text[i-1] <= ' '), c == '/' && strings.HasPrefix(text[i:], "//"):
		case c == '/' && strings.HasPrefix(text[i:], "/*"):
			end = "*/"
		default:
			return i
		}
		n := strings.Index(text[i+1:], end)
		if n < 0 {
			return i
		}
		i += 1 + n + len(end)
	}
	return i
}

// peek moves to the next token and returns its first byte, or 0 at the end.
func (p *jsonParser) peek() byte {
	if p.pos = skipSpace(p.text, p.pos); p.pos < len(p.text) {
		return p.text[p.pos]
	}
	return 0
}

func (p *jsonParser) currentLine() int {
	end := max(min(p.pos, len(p.text)-1), p.counted)
	p.line += strings.Count(p.text[p.counted:end], "\n")
	p.counted = end
	return p.line
}

func (p *jsonParser) place() Place {
	line := p.currentLine()
	return Place{Line: line, json: p.text[p.pos:], base: line}
}

func (p *jsonParser) fail(cause string) {
	if p.pos >= len(p.text) {
		cause = "it ends too early"
	}
	p.failWith("invalid JSON: " + cause)
}

func (p *jsonParser) failWith(message string) {
	if p.failure == nil {
		p.failure = &Issue{Line: p.currentLine(), Message: message}
	}
}

func (p *jsonParser) value(depth int) any {
	switch c := p.peek(); {
	case depth > maxDepth:
		p.failWith(tooDeep())
		return nil
	case c == '"':
		return p.quoted()
	case c == '{':
		return p.object(depth)
	case c == '[':
		items := []any{}
		p.members(']', func() { items = append(items, p.value(depth+1)) })
		return items
	default:
		return p.literal()
	}
}

func (p *jsonParser) object(depth int) map[string]any {
	type member struct {
		key  string
		line int
	}
	var buffer [8]member
	seen := buffer[:0]
	var lines map[string]int // filled as keys repeat
	fields := map[string]any{}
	p.members('}', func() {
		line := p.currentLine()
		key := p.key()
		if _, repeated := fields[key]; repeated {
			if lines == nil {
				lines = map[string]int{}
			}
			for _, m := range seen {
				lines[m.key] = m.line
			}
			seen = seen[:0]
			p.repeats = append(p.repeats, Issue{Line: line, Message: repeatedKey(key, lines[key], depth), Severity: Doubtful})
		} else {
			seen = append(seen, member{key, line})
		}
		fields[key] = p.value(depth + 1)
	})
	return fields
}

// members calls read at each member of the object or array that opens here.
func (p *jsonParser) members(closing byte, read func()) {
	for p.pos++; p.failure == nil; {
		if p.peek() == closing {
			p.pos++
			return
		}
		read()
		if next := p.peek(); next == ',' {
			p.pos++
		} else if next != closing {
			p.fail(`expected "," or "` + string(closing) + `"`)
		}
	}
}

func (p *jsonParser) key() string {
	if p.peek() != '"' {
		p.fail("expected a key in double quotes")
		return ""
	}
	key := p.quoted()
	if p.peek() != ':' {
		p.fail(`expected ":"`)
		return ""
	}
	p.pos++
	return key
}

func (p *jsonParser) quoted() string {
	start, escaped := p.pos, false
	for i := start + 1; i < len(p.text) && p.text[i] >= ' '; i++ {
		switch p.text[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			text := p.text[start+1 : i]
			if strings.Contains(text, undecodable) {
				p.failWith(notUTF8)
			}
			if escaped {
				text = p.unescape(p.text[start : i+1])
			}
			p.pos = i + 1
			return text
		}
	}
	p.fail("a string is not closed on its line, or holds a control character")
	return ""
}

func (p *jsonParser) unescape(quoted string) string {
	var text string
	if json.Unmarshal([]byte(quoted), &text) != nil {
		p.fail(`a string holds an unknown escape; write a backslash as \\`)
	}
	return text
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

func (p *jsonParser) literal() any {
	rest := p.text[p.pos:]
	word := rest[:max(strings.IndexAny(rest, ",]} \t\n"), 0)]
	var value any
	switch {
	case word == "null":
	case word == "true" || word == "false":
		value = word == "true"
	case !jsonNumber.MatchString(word):
		p.fail("expected a value")
		return nil
	default:
		if i, err := strconv.ParseInt(word, 10, 64); err == nil {
			value = i
		} else if f, err := strconv.ParseFloat(word, 64); err == nil {
			value = whole(f)
		} else {
			p.fail("a number is out of range")
		}
	}
	p.pos += len(word)
	return value
}
