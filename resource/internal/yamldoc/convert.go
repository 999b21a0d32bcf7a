package yamldoc

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// converter turns YAML nodes into values.
type converter struct {
	Result
	chunk   Chunk
	aliases int  // how many are being expanded
	stopped bool // a limit was passed
}

func (c *converter) value(node *yaml.Node, depth int) any {
	if c.aliases > 0 {
		c.Expansion += 16 + len(node.Value)
	}
	switch {
	case c.stopped:
		return nil
	case c.Expansion > MaxExpansion:
		return c.stop(node, fmt.Sprintf("aliases expand to more than the limit of %d MiB in one document", MaxExpansion>>20))
	case depth > MaxDepth && c.aliases > 0:
		return c.stop(node, tooDeep()+"; does an anchor contain itself?")
	case depth > MaxDepth:
		return c.stop(node, tooDeep())
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.aliases++
		defer func() { c.aliases-- }()
		return c.value(node.Alias, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = c.value(item, depth+1)
		}
		return items
	default:
		return c.scalar(node)
	}
}

func (c *converter) scalar(node *yaml.Node) any {
	c.checkText(node)
	value, err := scalar(node)
	if errors.Is(err, errUnknownTag) {
		c.add(&c.Warnings, node, err.Error())
	} else if err != nil {
		c.add(&c.Errors, node, err.Error())
	}
	f, ok := value.(float64)
	if !ok {
		return value
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		c.add(&c.Errors, node, "JSON, and so Kubernetes, has no infinity or not-a-number; quote the value")
	}
	return whole(f)
}

func (c *converter) mapping(node *yaml.Node, depth int) map[string]any {
	fields := make(map[string]any, len(node.Content)/2)
	var merged map[string]bool // the keys that only a merge has set, which may be given again
	var lines map[string]int   // filled once a key repeats
	for i := 0; i+1 < len(node.Content) && !c.stopped; i += 2 {
		keyNode, valueNode := node.Content[i], node.Content[i+1]
		if isMerge(keyNode) {
			if merged == nil {
				merged = map[string]bool{}
			}
			c.merge(fields, merged, valueNode, depth)
			continue
		}
		key, ok := c.key(keyNode)
		if !ok {
			continue
		}
		if _, repeated := fields[key]; repeated && !merged[key] {
			if lines == nil {
				lines = c.firstLines(node)
			}
			c.add(&c.Repeats, keyNode, repeatedKey(key, lines[key], depth))
		}
		delete(merged, key)
		fields[key] = c.value(valueNode, depth+1)
	}
	return fields
}

func (c *converter) firstLines(mapping *yaml.Node) map[string]int {
	lines := map[string]int{}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		key, _ := keyText(mapping.Content[i])
		lines[key] = c.chunk.lineOf(mapping.Content[i])
	}
	return lines
}

func (c *converter) key(node *yaml.Node) (string, bool) {
	if c.aliases > 0 || node.Kind == yaml.AliasNode {
		c.Expansion += 16 + len(target(node).Value)
	}
	key, ok := keyText(node)
	switch {
	case ok:
		c.checkText(node)
	case node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle != 0:
		// To YAML, {{ x }} is a mapping whose key is a mapping.
		c.Errors = append(c.Errors, templateIssue(c.chunk.lineOf(node)))
	default:
		c.add(&c.Errors, node, "a key must be text, not null, a list or a mapping; quote it")
	}
	return key, ok
}

// merge follows kubectl, where a merge also replaces the keys above it.
func (c *converter) merge(fields map[string]any, merged map[string]bool, from *yaml.Node, depth int) {
	for _, source := range mergeSources(from) {
		values, ok := c.value(source, depth+1).(map[string]any)
		if !ok && !c.stopped {
			c.add(&c.Errors, source, "<< needs a mapping, or a list of mappings")
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if old, given := fields[key]; !given {
				merged[key] = true
			} else if !merged[key] && !reflect.DeepEqual(old, values[key]) {
				c.add(&c.Warnings, source, fmt.Sprintf("this merge replaces the key %q above it, as in kubectl; put << first to override the key", key))
			}
			fields[key] = values[key]
		}
	}
}

func isMerge(key *yaml.Node) bool { return key.Value == "<<" && key.Tag == "!!merge" }

// mergeSources lists what a merge takes in, the one that prevails last.
func mergeSources(from *yaml.Node) []*yaml.Node {
	if from.Kind != yaml.SequenceNode {
		return []*yaml.Node{from}
	}
	sources := slices.Clone(from.Content)
	slices.Reverse(sources)
	return sources
}

// checkText finds what parses, but not as its author saw it on the screen.
func (c *converter) checkText(node *yaml.Node) {
	if strings.Contains(node.Value, undecodable) {
		c.add(&c.Errors, node, notUTF8)
	}
	if node.Style != 0 || node.Value == "" || isASCII(node.Value) {
		return
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimPrefix(node.Value, "-"))
	if invisible(first) {
		c.add(&c.Errors, node, invisibleMessage(first))
	}
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// invisible reports whether r looks like a space, or like nothing, without being one to YAML.
func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) || r == '\u200b' || r == '\u2060' || r == '\ufeff'
}

// add reports an issue where it is written, not again at each alias of it.
func (c *converter) add(issues *[]Issue, node *yaml.Node, message string) {
	if c.aliases == 0 {
		*issues = append(*issues, Issue{Line: c.chunk.lineOf(node), Message: message})
	}
}

func (c *converter) stop(node *yaml.Node, message string) any {
	c.stopped = true
	c.Errors = append(c.Errors, Issue{Line: c.chunk.lineOf(node), Message: message})
	return nil
}
