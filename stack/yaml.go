package stack

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/resource"
)

// mostNodes bounds what aliases can make of a small file.
const mostNodes = 500_000

// reader takes values from the nodes of one file, and collects what is wrong with them.
type reader struct {
	file     string
	problems resource.Problems
	nodes    int
}

func (r *reader) at(n *yaml.Node) resource.Source { return resource.Source{File: r.file, Line: n.Line} }

func (r *reader) fail(at resource.Source, format string, args ...any) {
	r.problems = append(r.problems, resource.Problem{Source: at, Message: fmt.Sprintf(format, args...)})
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// document parses the file's one document, and returns nil if it cannot.
func (r *reader) document(data []byte) *yaml.Node {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			line, _ := strconv.Atoi(syntaxError.ReplaceAllString(syntaxError.FindString(err.Error()), "$1"))
			r.fail(resource.Source{File: r.file, Line: line}, "%s%s", syntaxError.ReplaceAllString(err.Error(), ""), templateHint(data))
			return nil
		}
		if root := document.Content[0]; !isNull(root) {
			documents = append(documents, root)
		}
	}
	switch {
	case len(documents) == 0:
		r.fail(resource.Source{File: r.file}, "the file is empty")
	case len(documents) > 1:
		r.fail(r.at(documents[1]), "a stack file holds one document")
	default:
		if root := r.expand(documents[0], nil); len(r.problems) == 0 {
			return root
		}
	}
	return nil
}

func templateHint(data []byte) string {
	if bytes.Contains(data, []byte("{{")) {
		return "; " + noTemplates
	}
	return ""
}

const noTemplates = "a stack file is plain YAML, and is not run as a template"

// expand copies a node with its aliases and merge keys resolved. within holds the anchors that enclose it.
func (r *reader) expand(n *yaml.Node, within []*yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	c := *n
	c.Anchor, c.Content, c.HeadComment, c.LineComment, c.FootComment = "", nil, "", "", ""
	if r.nodes++; r.nodes > mostNodes || slices.Contains(within, n) {
		if r.nodes = mostNodes; len(r.problems) == 0 {
			r.fail(r.at(n), "with its aliases the file has more than %d values", mostNodes)
		}
		return &c
	}
	if n.Anchor != "" {
		within = append(slices.Clip(within), n)
	}
	for _, child := range n.Content {
		c.Content = append(c.Content, r.expand(child, within))
	}
	if c.Kind == yaml.MappingNode {
		c.Content = r.merge(c.Content)
	}
	return &c
}

// merge refuses a repeated key, and adds the entries under "<<" whose keys the mapping lacks.
func (r *reader) merge(pairs []*yaml.Node) (own []*yaml.Node) {
	var sources []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Kind != yaml.ScalarNode:
			r.fail(r.at(key), "a key must be text; %s", noTemplates)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case key.Tag == "!!merge":
			sources = append(sources, value)
		case lines[key.Value] > 0:
			r.fail(r.at(key), "the key %q is also on line %d", key.Value, lines[key.Value])
		default:
			lines[key.Value], own = key.Line, append(own, key, value)
		}
	}
	for _, source := range sources {
		for key, value := range r.entries(source, `what "<<" merges`) {
			if lines[key.Value] == 0 {
				lines[key.Value], own = key.Line, append(own, key, value)
			}
		}
	}
	return own
}

func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }

// is reports whether a node is of that kind. A null counts as absent, and is no problem.
func (r *reader) is(n *yaml.Node, kind yaml.Kind, what string) bool {
	if n.Kind != kind && !isNull(n) {
		r.fail(r.at(n), "%s must be %s", what, map[yaml.Kind]string{yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list", yaml.ScalarNode: "text"}[kind])
	}
	return n.Kind == kind && !isNull(n)
}

func (r *reader) entries(n *yaml.Node, what string) func(func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; r.is(n, yaml.MappingNode, what) && i+1 < len(n.Content) && yield(n.Content[i], n.Content[i+1]); i += 2 { //nolint:revive // the condition is the body
		}
	}
}

// keys says how the value of each key of a mapping is read.
type keys map[string]func(key string, value *yaml.Node)

func (r *reader) mapping(n *yaml.Node, what string, known keys) {
	for key, value := range r.entries(n, what) {
		if read := known[key.Value]; read != nil {
			read(key.Value, value)
			continue
		}
		names := slices.Sorted(maps.Keys(known))
		hint := "it has " + strings.Join(names, ", ")
		if near, ok := text.Nearest(key.Value, names); ok {
			hint = "did you mean " + near + "?"
		}
		r.fail(r.at(key), "unknown key %q in %s; %s", key.Value, what, hint)
	}
}

// list reads each item of a list in the way that read gives.
func (r *reader) list(read func(key string, item *yaml.Node)) func(string, *yaml.Node) {
	return func(key string, n *yaml.Node) {
		if !r.is(n, yaml.SequenceNode, key) {
			return
		}
		for _, item := range n.Content {
			if isNull(item) || item.Kind == yaml.ScalarNode && item.Value == "" {
				r.fail(r.at(item), "%s has an empty item", key)
			} else {
				read("each of "+key, item)
			}
		}
	}
}

// scalar hands a scalar, as it was written, to parse: the version 1.10 is not the number 1.1.
func (r *reader) scalar(parse func(word) error) func(string, *yaml.Node) {
	return func(key string, n *yaml.Node) {
		if !r.is(n, yaml.ScalarNode, key) {
			return
		}
		if err := parse(word{n.Value, r.at(n)}); err != nil {
			r.fail(r.at(n), "%s: %v", strings.TrimPrefix(key, "each of "), err)
		}
	}
}

// word is a piece of text with its line.
type word struct {
	text string
	at   resource.Source
}

func (r *reader) word(into *word) func(string, *yaml.Node) {
	return r.scalar(func(w word) error {
		*into = w
		return nil
	})
}

func (r *reader) words(into *[]word) func(string, *yaml.Node) {
	return r.list(r.scalar(func(w word) error {
		*into = append(*into, w)
		return nil
	}))
}

func (r *reader) flag(into *bool) func(string, *yaml.Node) {
	return func(key string, n *yaml.Node) {
		if n.Tag != "!!bool" || n.Decode(into) != nil {
			r.fail(r.at(n), "%s must be true or false", key)
		}
	}
}
