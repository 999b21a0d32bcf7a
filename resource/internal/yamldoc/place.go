package yamldoc

import (
	"maps"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Place is where a value was written. The places within it are worked out on
// request, since most are never asked for. The zero Place has none.
type Place struct {
	// Line is that of the value, or of its key if it has one.
	Line int

	node *yaml.Node
	json string // the text from the value on
	base int    // the line on which the node's chunk, or json, starts
}

// Fields gives the places of a mapping's values, merged ones included.
func (p Place) Fields() map[string]Place {
	fields := map[string]Place{}
	if p.node == nil {
		p.jsonMembers('{', '}', func(parser *jsonParser) {
			line := parser.currentLine()
			key := parser.key()
			parser.peek()
			place := parser.place()
			place.Line = line
			fields[key] = place
		})
		return fields
	}
	node := target(p.node)
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		keyNode, value := node.Content[i], node.Content[i+1]
		if isMerge(keyNode) {
			for _, source := range mergeSources(value) {
				maps.Copy(fields, p.child(source, source).Fields())
			}
		} else if key, ok := keyText(keyNode); ok {
			fields[key] = p.child(keyNode, value)
		}
	}
	return fields
}

// Items gives the places of a list's items.
func (p Place) Items() []Place {
	var items []Place
	if p.node == nil {
		p.jsonMembers('[', ']', func(parser *jsonParser) { items = append(items, parser.place()) })
	} else if node := target(p.node); node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			items = append(items, p.child(item, item))
		}
	}
	return items
}

func (p Place) child(at, value *yaml.Node) Place {
	return Place{Line: p.base + at.Line - 1, node: value, base: p.base}
}

// jsonMembers calls visit at each member, and then passes over the member's value.
func (p Place) jsonMembers(opening, closing byte, visit func(*jsonParser)) {
	parser := jsonParser{text: p.json, line: p.base}
	if parser.peek() == opening {
		parser.members(closing, func() {
			visit(&parser)
			parser.skip()
		})
	}
}

// skip passes over a value, without building or checking it.
func (p *jsonParser) skip() {
	for depth := 0; p.failure == nil; {
		switch p.peek() {
		case 0:
			p.fail("expected a value")
		case '"':
			p.quoted()
		case '{', '[':
			depth, p.pos = depth+1, p.pos+1
		case '}', ']':
			depth, p.pos = depth-1, p.pos+1
		default:
			p.pos += max(strings.IndexAny(p.text[p.pos:], ",\"[]{} \t\n"), 1)
		}
		if depth <= 0 {
			return
		}
	}
}
