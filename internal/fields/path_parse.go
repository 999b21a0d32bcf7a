package fields

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// SegmentKind says how a segment picks values.
type SegmentKind int

// The kinds of segment.
const (
	// Field picks the value of Key.
	Field SegmentKind = iota
	// Index picks a list item. One written as a bare number, as in a JSON
	// pointer, also has Key set and picks that key of a mapping.
	Index
	// Wildcard picks every item or value.
	Wildcard
	// Match picks the list items whose MatchKey is MatchValue.
	Match
	// Item is one list item of a manifest. Only [Pin] makes it.
	Item
)

// Segment is one step of a path.
type Segment struct {
	Key                  string
	Index                int
	Kind                 SegmentKind
	MatchKey, MatchValue string

	item *any
}

// Path leads from an object to some of its values.
type Path []Segment

// ParsePath reads a dotted path, a simple JSONPath or a JSON pointer.
func ParsePath(text string) (Path, error) {
	path, err := parse(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("path %q: %w", text, err)
	}
	return path, nil
}

func parse(text string) (Path, error) {
	var path Path
	if pointer, ok := strings.CutPrefix(text, "/"); ok {
		for token := range strings.SplitSeq(pointer, "/") {
			if token == "" {
				return nil, errors.New("a field name is empty")
			}
			path = append(path, bare(strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")))
		}
		return path, nil
	}
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = text[1 : len(text)-1]
	}
	if text == "$" || strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		text = text[1:]
	}
	if strings.HasPrefix(text, "..") {
		return nil, errRecursive
	}
	for text != "" {
		rest, dotted := strings.CutPrefix(text, ".")
		read := readName
		switch {
		case strings.HasPrefix(rest, "["):
			read = readBracket
		case strings.HasPrefix(rest, "."):
			return nil, errRecursive
		case !dotted && len(path) > 0:
			return nil, errors.New(`"." or "[" must follow "]"`)
		}
		segment, rest, err := read(rest)
		if err != nil {
			return nil, err
		}
		path, text = append(path, segment), rest
	}
	if len(path) == 0 {
		return nil, errors.New("it names no field")
	}
	return path, nil
}

var errRecursive = errors.New(`".." is not supported; spell out each level, with * for any`)

func bare(name string) Segment {
	if name == "*" {
		return Segment{Kind: Wildcard}
	}
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && strconv.Itoa(i) == name {
		return Segment{Kind: Index, Index: i, Key: name}
	}
	return Segment{Key: name}
}

func readName(text string) (Segment, string, error) {
	var name []byte
	i := 0
	for ; i < len(text) && text[i] != '.' && text[i] != '['; i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
		case strings.IndexByte("]\"' \t\n", c) >= 0:
			return Segment{}, "", fmt.Errorf(`unexpected %q; write an unusual key as ["key"]`, c)
		}
		name = append(name, text[i])
	}
	if len(name) == 0 {
		return Segment{}, "", errors.New("a field name is empty")
	}
	return bare(string(name)), text[i:], nil
}

var (
	filterForm = regexp.MustCompile(`^\?\s*\(?\s*@\.([\w-]+)\s*==\s*("[^"]*"|'[^']*'|[\w./-]+)\s*\)?$`)
	matchForm  = regexp.MustCompile(`^([\w-]+)\s*==?\s*("[^"]*"|'[^']*'|[^\s"'=,]+)$`)
)

func readBracket(text string) (Segment, string, error) {
	end := indexUnquoted(text, func(c byte) bool { return c == ']' })
	if end < 0 {
		return Segment{}, "", errors.New(`a "[" or a quote is not closed`)
	}
	inner, rest := strings.TrimSpace(text[1:end]), text[end+1:]
	if key, ok := unquote(inner); ok {
		return Segment{Key: key}, rest, nil
	}
	if inner == "*" || inner == "" {
		return Segment{Kind: Wildcard}, rest, nil
	}
	if i, err := strconv.Atoi(inner); err == nil && i >= 0 {
		return Segment{Kind: Index, Index: i}, rest, nil
	}
	for _, form := range []*regexp.Regexp{filterForm, matchForm} {
		if m := form.FindStringSubmatch(inner); m != nil {
			value, _ := unquote(m[2])
			return Segment{Kind: Match, MatchKey: m[1], MatchValue: value}, rest, nil
		}
	}
	return Segment{}, "", fmt.Errorf(`[%s] is not one of [0], [*], ["key"] and [name=value]`, inner)
}

func unquote(text string) (string, bool) {
	if len(text) < 2 || text[0] != '"' && text[0] != '\'' || strings.IndexByte(text[1:], text[0]) != len(text)-2 {
		return text, false
	}
	return text[1 : len(text)-1], true
}

// indexUnquoted finds the first byte outside quotes for which stop is true.
func indexUnquoted(text string, stop func(byte) bool) int {
	var quote byte
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case stop(c):
			return i
		}
	}
	return -1
}

// SplitPaths cuts a list of paths at the commas and line ends outside brackets.
func SplitPaths(list string) []string {
	var paths []string
	for list != "" {
		inside := false
		end := indexUnquoted(list, func(c byte) bool {
			inside = c == '[' || inside && c != ']'
			return !inside && (c == ',' || c == '\n')
		})
		if end < 0 {
			end = len(list)
		}
		if path := strings.TrimSpace(list[:end]); path != "" {
			paths = append(paths, path)
		}
		list = list[min(end+1, len(list)):]
	}
	return paths
}
