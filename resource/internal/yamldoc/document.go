// Package yamldoc reads YAML and JSON, however it was saved, into the values
// that kubectl would read from it, and remembers the line of each. No message
// of this package quotes a value: it may be a Secret's.
package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on one document.
const (
	// maxDepth bounds nesting.
	maxDepth = 200
	// maxValues bounds the keys and values of each object. Parsing YAML needs up to 350 bytes for each.
	maxValues = 1_200_000
	// MaxYAMLBytes bounds a YAML document, whose parser needs many times its size.
	MaxYAMLBytes = 64 << 20
	// MaxExpansion bounds what aliases add, in bytes; see [Result.Expansion].
	MaxExpansion = 16 << 20
)

// Document is one top-level value, made of the types of an unstructured object.
type Document struct {
	Value any
	Place Place
}

// Issue is something wrong at a line.
type Issue struct {
	Line     int
	Message  string
	Severity Severity
}

// Severity says how wrong something is. kubectl and Helm stop only at Unreadable.
type Severity int

const (
	// Odd is read as kubectl reads it, which may surprise the author.
	Odd Severity = iota - 3
	// Doubtful is probably not what the author meant, such as a key given twice.
	Doubtful
	// Emptied is a value that YAML takes for syntax, so that nothing of it is left.
	Emptied
	// Unreadable leaves the chunk without documents. It is the zero value.
	Unreadable
)

// Result is what a chunk holds.
type Result struct {
	Documents []Document
	Issues    []Issue
	// Expansion is what aliases added: the bytes of their text, 16 a value and 256 a mapping.
	Expansion int
}

// Parse reads the chunk. JSON, of which a chunk may hold many values, has a
// parser of its own: it is faster, and YAML is not quite a superset.
func (c Chunk) Parse() Result {
	if c.tooManyValues() {
		return Result{Issues: []Issue{{Line: c.Line, Message: fmt.Sprintf("an object here holds more than the limit of %d keys and values", maxValues)}}}
	}
	var asJSON *Issue
	if start := c.text[skipSpace(c.text, 0):]; c.opensAsJSON() {
		result, issue := c.parseJSON()
		if issue == nil {
			return result
		}
		if after := start[skipSpace(start, 1):]; strings.HasPrefix(after, `"`) || start[0] == '[' && strings.HasPrefix(after, "{") {
			asJSON = issue
		}
	}
	if len(c.text) > MaxYAMLBytes {
		issue := Issue{Line: c.Line, Message: fmt.Sprintf("the YAML document is larger than the limit of %d MiB", MaxYAMLBytes>>20)}
		if asJSON != nil {
			issue = *asJSON
		}
		return Result{Issues: []Issue{issue}}
	}
	nodes, err := parseYAML(c.text)
	if err != nil {
		return Result{Issues: []Issue{c.explain(err, asJSON)}}
	}
	conv := converter{chunk: c, bareTags: c.bareTags()}
	for _, node := range nodes {
		conv.Documents = append(conv.Documents, Document{conv.value(node, 0), Place{Line: c.lineOf(node), node: node, base: c.Line}})
	}
	if slices.ContainsFunc(conv.Issues, func(i Issue) bool { return i.Severity == Unreadable }) {
		conv.Documents = nil
	}
	return conv.Result
}

func (c Chunk) opensAsJSON() bool {
	start := c.text[skipSpace(c.text, 0):]
	return strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
}

// parseYAML reads to the very end: yaml.Unmarshal would stop after one value,
// and drop what follows it without a word.
func parseYAML(text string) (nodes []*yaml.Node, err error) {
	defer func() {
		if recover() != nil {
			nodes, err = nil, errors.New("the parser cannot read this")
		}
	}()
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, err
		}
		nodes = append(nodes, document.Content...)
	}
}

func (c Chunk) lineOf(node *yaml.Node) int { return c.Line + node.Line - 1 }
