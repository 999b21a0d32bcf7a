package resource

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/kinds"
	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// checkContent finds what the server would refuse only halfway through a
// deploy, without a line, and for a Secret by quoting the value.
func (o *objectReader) checkContent(policy Policy) {
	metadata := mapAt(o.content, "metadata")
	if metadata["name"] == nil && o.id.Name != "" && !policy.Skip && (len(policy.Hooks) == 0 || len(policy.On) > 0) {
		o.fail(o.source("metadata", "generateName"), "only a hook can have generateName without a name: the next deploy could not find this object again; give it metadata.name")
	}
	for key, value := range mapAt(metadata, "labels") {
		if text, _ := value.(string); strings.Contains(text, "{{") {
			o.fail(o.source("metadata", "labels", key), "label %s: %s", key, yamldoc.TemplateMessage)
		}
	}
	if kind, ok := kinds.Spelling(o.id.GroupKind()); ok {
		o.fail(o.source("kind"), "kind %q must be spelt %q", o.id.Kind, kind)
	}
	_, builtIn := kinds.Namespaced(o.id.GroupKind())
	if builtIn && o.mode == forDeploy && o.braces && !o.id.IsCRD() && holdsHelmAction(o.content) {
		o.warn(o.source(), "a value holds {{ .Values }} or the like and is applied as written; if this is a chart's template, render it first")
	}
	switch {
	case o.id.Group == "" && o.id.Kind == "Secret":
		o.checkStrings(true, "data")
		o.checkStrings(false, "stringData")
	case o.id.Group == "" && o.id.Kind == "ConfigMap":
		o.checkStrings(false, "data")
		o.checkStrings(true, "binaryData")
	case builtIn:
		o.checkPodTemplate()
	}
}

var helmAction = regexp.MustCompile(`\{\{-? *(\.(Values|Release|Chart)\.|include ")`)

// holdsHelmAction passes over values of several lines: those are files, which
// may well be templates for a program in the cluster.
func holdsHelmAction(value any) bool {
	switch value := value.(type) {
	case string:
		return !strings.Contains(value, "\n") && helmAction.MatchString(value)
	case []any:
		return slices.ContainsFunc(value, holdsHelmAction)
	case map[string]any:
		for _, child := range value {
			if holdsHelmAction(child) {
				return true
			}
		}
	}
	return false
}

func (o *objectReader) checkPodTemplate() {
	path := []string{"spec", "template", "metadata"}
	if o.id.Kind == "CronJob" {
		path = slices.Concat([]string{"spec", "jobTemplate"}, path)
	}
	containers, _ := mapAt(mapAt(o.content, path[:len(path)-1]...), "spec")["containers"].([]any)
	for _, container := range containers {
		if fields, _ := container.(map[string]any); strings.Contains(textAt(fields, "image"), "{{") {
			o.fail(o.source(slices.Concat(path[:len(path)-1], []string{"spec", "containers"})...), "image: %s", yamldoc.TemplateMessage)
		}
	}
	metadata := mapAt(o.content, path...)
	for _, key := range []string{"labels", "annotations"} {
		if metadata[key] != nil {
			o.checkStrings(false, slices.Concat(path, []string{key})...)
		}
	}
	for key := range mapAt(metadata, "annotations") {
		if strings.HasPrefix(key, ownPrefix) {
			o.warn(o.source(slices.Concat(path, []string{"annotations", key})...),
				"annotation %s has no effect on a pod template; move it to the object's own metadata.annotations", key)
		}
	}
}

func (o *objectReader) checkStrings(encoded bool, path ...string) {
	value := mapAt(o.content, path[:len(path)-1]...)[path[len(path)-1]]
	fields, ok := value.(map[string]any)
	if !ok && value != nil {
		o.fail(o.source(path...), "%s must be a mapping, not %s", strings.Join(path, "."), describe(value))
	}
	for key, value := range fields {
		text, ok := value.(string)
		if !ok && value != nil {
			o.notString(value, slices.Concat(path, []string{key})...)
		}
		if !encoded {
			continue
		}
		if _, err := base64.StdEncoding.DecodeString(text); err != nil {
			plainField := map[string]string{"Secret": "stringData", "ConfigMap": "data"}[o.id.Kind]
			o.fail(o.source(path[0], key), "%s: the value of %q is not base64; encode it, or put plain text under %s", path[0], key, plainField)
		}
	}
}
