package resource

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// readType fills in the group and kind, and reports whether they are usable.
func (o *objectReader) readType() bool {
	kind, kindOK := o.required(o.content, "kind")
	if kindOK && !isWord(kind, "-") {
		o.badText(kind, "is not the name of a kind", "kind")
		kindOK = false
	}
	if kindOK {
		o.id.Kind = kind
	}
	apiVersion, ok := o.required(o.content, "apiVersion")
	if !ok {
		return false
	}
	group, version, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group, version = "", group
	}
	if !isWord(version, "-") || grouped && !isWord(group, "-.") {
		o.badText(apiVersion, `is not VERSION or GROUP/VERSION, such as "v1" or "apps/v1"`, "apiVersion")
		return false
	}
	o.id.Group = group
	return kindOK
}

// readName fills in the name and namespace, and reports whether they are usable.
// Each kind has naming rules of its own, which the server enforces; here only
// what cannot be part of a URL is refused.
func (o *objectReader) readName() bool {
	metadata, ok := o.content["metadata"].(map[string]any)
	if value := o.content["metadata"]; !ok && value != nil {
		o.fail(o.source("metadata"), `"metadata" must be a mapping, not %s`, describe(value))
		return false
	}
	for _, key := range []string{"name", "generateName", "namespace"} {
		if value, given := metadata[key]; given && (value == nil || value == "") {
			delete(metadata, key)
		}
	}
	key := "name"
	if metadata[key] == nil && metadata["generateName"] != nil {
		key = "generateName"
	}
	name, ok := "", true
	if o.mode != asGiven || metadata[key] != nil {
		name, ok = o.required(metadata, "metadata", key)
	}
	if ok && o.mode != asGiven && !isPathSegment(name) {
		o.badText(name, `cannot be an object's name: it must not be "." or "..", or hold "/", "%" or unprintable characters`, "metadata", key)
		ok = false
	}
	if ok {
		o.id.Name = name
	}
	if metadata["namespace"] == nil {
		return ok
	}
	namespace, isText := o.required(metadata, "metadata", "namespace")
	valid := len(namespace) <= 63 && isWord(namespace, "-") && namespace == strings.ToLower(namespace)
	if isText && !valid && o.mode != asGiven {
		o.badText(namespace, `cannot be a namespace: use at most 63 lower-case letters, digits and "-"`, "metadata", "namespace")
		return false
	}
	o.id.Namespace = namespace
	return ok && isText
}

// required returns the text at the last key of path, within fields.
func (o *objectReader) required(fields map[string]any, path ...string) (string, bool) {
	key := path[len(path)-1]
	value := fields[key]
	if text, ok := value.(string); ok && text != "" {
		return text, true
	}
	name := strings.Join(path, ".")
	if value != nil && value != "" {
		o.fail(o.source(path...), "%s must be a string, not %s%s", name, describe(value), quoteHint(value))
		return "", false
	}
	hint := ""
	others := slices.DeleteFunc(slices.Collect(maps.Keys(fields)), func(other string) bool { return other == key })
	if near, ok := text.Nearest(key, others); ok {
		hint = fmt.Sprintf(" (is %q a misspelling of it?)", near)
	} else if len(path) > 1 && o.content[key] != nil {
		hint = fmt.Sprintf(" (%q is at the top level; indent it)", key)
	}
	o.fail(o.source(path...), "%s is missing%s", name, hint)
	return "", false
}

func (o *objectReader) badText(text, fault string, path ...string) {
	at, name := o.source(path...), strings.Join(path, ".")
	switch {
	case strings.Contains(text, "{{"):
		o.fail(at, "%s: %s", name, yamldoc.TemplateMessage)
	case strings.Contains(text, "${"), strings.Contains(text, "$("):
		o.fail(at, "%s %q holds a variable that was not substituted; run the file through envsubst or your template tool first", name, text)
	case strings.ContainsAny(text, " \n"):
		// Bad indentation folds the following lines into a value, and those may be a Secret's.
		first, _, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
		o.fail(at, "%s %q... %s", name, first, fault)
	default:
		o.fail(at, "%s %q %s", name, text, fault)
	}
}

// isWord reports whether text is ASCII letters and digits, with any of inner between them.
func isWord(text, inner string) bool {
	for i, r := range text {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && (i == 0 || i == len(text)-1 || !strings.ContainsRune(inner, r)) {
			return false
		}
	}
	return text != ""
}

func isPathSegment(name string) bool {
	return name != "." && name != ".." && name == strings.TrimSpace(name) &&
		!strings.ContainsAny(name, "/%") && !strings.Contains(name, "{{") && !strings.Contains(name, "${") &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

// stringMap returns metadata's labels or annotations, and leaves them in the
// object in the form that the API's accessors can read.
func (o *objectReader) stringMap(key string) map[string]string {
	metadata := mapAt(o.content, "metadata")
	fields, ok := metadata[key].(map[string]any)
	if !ok {
		if value := metadata[key]; value != nil {
			o.flaw(o.source("metadata", key), "metadata.%s must be a mapping, not %s", key, describe(value))
		}
		delete(metadata, key)
		return nil
	}
	texts := make(map[string]string, len(fields))
	for name, value := range fields {
		text, ok := value.(string)
		if !ok {
			if value != nil {
				o.notString(value, "metadata", key, name)
				text = fmt.Sprint(value)
			}
			fields[name] = text
		}
		// A value that has been refused is not judged a second time.
		if ok || value == nil || !o.mode.deploys() {
			texts[name] = text
		}
	}
	return texts
}

func (o *objectReader) notString(value any, path ...string) {
	last := len(path) - 1
	o.flaw(o.source(path...), "%s: the value of %q must be a string, not %s%s",
		strings.Join(path[:last], "."), path[last], describe(value), quoteHint(value))
}

// describe names a value's type, never the value.
func describe(value any) string {
	switch value.(type) {
	case string:
		return "text"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	default:
		return "a number"
	}
}

func quoteHint(value any) string {
	return cmp.Or(map[string]string{
		"a boolean": "; put it in quotes (YAML also takes yes, no, on, off, y and n for booleans)",
		"a list":    "; write it as one quoted string",
	}[describe(value)], "; put it in quotes")
}
