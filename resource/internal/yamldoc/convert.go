package yamldoc

import (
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
	// bareTags holds the line and column of each "!" that stands alone.
	bareTags map[[2]int]bool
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
	case depth > maxDepth && c.aliases > 0:
		return c.stop(node, tooDeep()+"; does an anchor contain itself?")
	case depth > maxDepth:
		return c.stop(node, tooDeep())
	}
	c.checkSyntax(node)
	switch node.Kind {
	case yaml.AliasNode:
		c.aliases++
		defer func() { c.aliases-- }()
		return c.value(node.Alias, depth)
	case yaml.MappingNode:
		if c.aliases > 0 {
			c.Expansion += 240
		}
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
	if err != nil {
		c.add(Unreadable, node, err.Error())
	}
	f, ok := value.(float64)
	if !ok {
		return value
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		c.add(Unreadable, node, "JSON, and so Kubernetes, has no infinity or not-a-number; quote the value")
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
			c.add(Doubtful, keyNode, repeatedKey(key, lines[key], depth))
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
		c.checkSyntax(node)
	case node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle != 0:
		// To YAML, {{ x }} is a mapping whose key is a mapping.
		c.Issues = append(c.Issues, templateIssue(c.chunk.lineOf(node)))
	default:
		c.add(Unreadable, node, "a key must be text, not null, a list or a mapping; quote it")
	}
	return key, ok
}

// merge follows kubectl, where a merge also replaces the keys above it.
func (c *converter) merge(fields map[string]any, merged map[string]bool, from *yaml.Node, depth int) {
	for _, source := range mergeSources(from) {
		values, ok := c.value(source, depth+1).(map[string]any)
		if !ok && !c.stopped {
			c.add(Unreadable, source, "<< needs a mapping, or a list of mappings")
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if old, given := fields[key]; !given {
				merged[key] = true
			} else if !merged[key] && !reflect.DeepEqual(old, values[key]) {
				c.add(Odd, source, fmt.Sprintf("this merge replaces the key %q above it, as in kubectl; put << first to override the key", key))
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
		c.add(Unreadable, node, notUTF8)
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimPrefix(node.Value, "-")); node.Style == 0 && invisible(first) {
		c.add(Doubtful, node, invisibleMessage(first))
	}
}

// knownTags are YAML's own tags that have a meaning in JSON.
var knownTags = append([]string{"!!str", "!!timestamp", "!!map", "!!seq"}, typedTags...)

// checkSyntax finds the start of a value that YAML takes for a tag or an anchor, and drops.
func (c *converter) checkSyntax(node *yaml.Node) {
	plain := node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0
	severity := Doubtful
	if plain && node.Value == "" {
		severity = Emptied
	}
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(knownTags, node.Tag), plain && c.bareTags[[2]int{node.Line, node.Column}]:
		c.add(severity, node, "a value starts with ! and so has a YAML tag, which would be dropped; quote the value if the ! is part of it, or run the tool that the tag is for first")
	case severity == Emptied && node.Anchor != "" && !c.chunk.Contains("*"+node.Anchor):
		c.add(severity, node, "a value starts with & and so is a YAML anchor with nothing after it; quote the value")
	}
}

// bareTags finds each "!" that stands alone. The parser drops such a tag without a trace.
func (c Chunk) bareTags() map[[2]int]bool {
	if !c.Contains(" ! ") && !c.Contains(" !\n") {
		return nil
	}
	found, line, column := map[[2]int]bool{}, 1, 0
	for i, r := range c.text {
		switch column++; {
		case r == '\n':
			line, column = line+1, 0
		case r == '!' && c.text[i+1] <= ' ':
			found[[2]int{line, column}] = true
		}
	}
	return found
}

// invisible reports whether r looks like a space, or like nothing, without being one to YAML.
func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) || r == '\u200b' || r == '\u2060' || r == '\ufeff'
}

// add reports an issue where it is written, not again at each alias of it.
func (c *converter) add(severity Severity, node *yaml.Node, message string) {
	if c.aliases == 0 {
		c.Issues = append(c.Issues, Issue{c.chunk.lineOf(node), message, severity})
	}
}

func (c *converter) stop(node *yaml.Node, message string) any {
	c.stopped = true
	c.Issues = append(c.Issues, Issue{Line: c.chunk.lineOf(node), Message: message})
	return nil
}
