package readiness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/resource"
)

// ParseRules reads rules by kind from a YAML list whose entries have the keys
// group (empty for the core group), kind, readyWhen and failedWhen; see [CEL].
// The error is a [resource.Problems], in which the file is called name.
func ParseRules(name string, data []byte) (Rules, error) {
	f := rulesFile{name: name, rules: Rules{}, lines: map[schema.GroupKind]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				f.syntax(err)
			}
			break
		}
		for _, list := range document.Content {
			f.list(list)
		}
	}
	if len(f.problems) > 0 {
		return nil, f.problems
	}
	return f.rules, nil
}

type rulesFile struct {
	name     string
	rules    Rules
	lines    map[schema.GroupKind]int
	problems resource.Problems
}

func (f *rulesFile) report(line int, format string, args ...any) {
	f.problems = append(f.problems, resource.Problem{
		Source: resource.Source{File: f.name, Line: line}, Message: fmt.Sprintf(format, args...),
	})
}

func (f *rulesFile) syntax(err error) {
	// The parser gives the line only within its message, and leaves it out for the first.
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	f.report(line, "not valid YAML: %s", message)
}

func (f *rulesFile) list(node *yaml.Node) {
	switch {
	case node.Kind == yaml.SequenceNode:
		for _, entry := range node.Content {
			f.entry(entry)
		}
	case node.Tag != "!!null":
		f.report(node.Line, "expected a list of rules, each with group, kind, and readyWhen or failedWhen")
	}
}

func (f *rulesFile) entry(node *yaml.Node) {
	before := len(f.problems)
	fields := f.fields(node)
	if len(f.problems) > before {
		return
	}
	kind := schema.GroupKind{Group: fields["group"].Value, Kind: fields["kind"].Value}
	for _, key := range []string{"readyWhen", "failedWhen"} {
		if _, err := compile(key, fields[key].Value); err != nil {
			f.report(fields[key].Line, "%v", err)
		}
	}
	switch first, repeated := f.lines[kind]; {
	case kind.Kind == "":
		f.report(node.Line, "the rule has no kind")
	case strings.ContainsAny(kind.Kind, "./"):
		f.report(fields["kind"].Line, "kind %q: give the bare kind, and its API group under group", kind.Kind)
	case strings.Contains(kind.Group, "/") || kind.Group == "v1":
		f.report(fields["group"].Line, "group %q: give the API group without a version", kind.Group)
	case repeated:
		f.report(node.Line, "%s already has a rule, on line %d", kind, first)
	case len(f.problems) == before:
		rule, err := CEL(fields["readyWhen"].Value, fields["failedWhen"].Value)
		if err != nil {
			f.report(node.Line, "%s needs readyWhen or failedWhen", kind)
		}
		f.rules[kind], f.lines[kind] = rule, node.Line
	}
}

func (f *rulesFile) fields(node *yaml.Node) map[string]yaml.Node {
	if node.Kind != yaml.MappingNode {
		f.report(node.Line, "expected a rule with group, kind, and readyWhen or failedWhen")
		return nil
	}
	fields := map[string]yaml.Node{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if value.Alias != nil {
			value = value.Alias
		}
		_, repeated := fields[key.Value]
		switch {
		case key.Value != "group" && key.Value != "kind" && key.Value != "readyWhen" && key.Value != "failedWhen":
			f.report(key.Line, "unknown key %q: a rule has group, kind, readyWhen and failedWhen", key.Value)
		case repeated:
			f.report(key.Line, "%s is given twice", key.Value)
		case value.Kind != yaml.ScalarNode:
			f.report(key.Line, "%s must be a string", key.Value)
		case !strings.HasPrefix(value.Tag, "!!"):
			// YAML would drop the "!has(x)" of "!has(x) || y" as a tag.
			f.report(key.Line, "%s starts with \"!\", so it must be quoted", key.Value)
		case value.Tag != "!!null":
			fields[key.Value] = *value
		}
	}
	return fields
}
