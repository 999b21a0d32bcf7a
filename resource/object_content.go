package resource

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// checkContent finds what the server would refuse only halfway through a
// deploy, without a line, and for a Secret by quoting the value.
func (o *objectReader) checkContent(policy Policy, annotations map[string]string) {
	metadata := mapAt(o.content, "metadata")
	if metadata["name"] == nil && o.id.Name != "" && !policy.Skip && (len(policy.Hooks) == 0 || len(policy.On) > 0) {
		o.fail(o.source("metadata", "generateName"), "only a hook can have generateName without a name: the next deploy could not find this object again; give it metadata.name")
	}
	for key, value := range mapAt(metadata, "labels") {
		if text, _ := value.(string); strings.Contains(text, "{{") {
			o.fail(o.source("metadata", "labels", key), "label %s: %s", key, yamldoc.TemplateMessage)
		}
	}
	if kind, ok := kindSpelling(o.id.GroupKind()); ok {
		o.fail(o.source("kind"), "kind %q must be spelt %q", o.id.Kind, kind)
	}
	_, builtIn := knownScope(o.id.GroupKind())
	if builtIn && o.mode == forDeploy && o.braces && !o.id.IsCRD() && holdsHelmAction(o.content) {
		o.warn(o.source(), "a value holds {{ .Values }} or the like and is applied as written; if this is a chart's template, render it first")
	}
	if builtIn {
		o.checkPodTemplate()
	}
	// What no deploy writes may be incomplete.
	if !policy.Skip && !policy.AwaitOnly {
		allowed, _ := strconv.ParseBool(strings.TrimSpace(annotations[allowCiphertext]))
		o.checkTypes(allowed)
		if o.large {
			o.checkSize()
		}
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

// podTemplatePath is where a built-in workload has its pod template.
func (o *objectReader) podTemplatePath() []string {
	if o.id.Kind == "CronJob" {
		return []string{"spec", "jobTemplate", "spec", "template"}
	}
	return []string{"spec", "template"}
}

func (o *objectReader) checkPodTemplate() {
	path := o.podTemplatePath()
	template := fields.Map(o.content).Map(path...)
	for _, container := range template.Maps("spec", "containers") {
		if strings.Contains(container.Text("image"), "{{") {
			o.fail(o.source(append(path, "spec", "containers")...), "image: %s", yamldoc.TemplateMessage)
		}
	}
	for key := range template.Map("metadata", "annotations") {
		if strings.HasPrefix(key, ownPrefix) {
			o.warn(o.source(append(path, "metadata", "annotations", key)...),
				"annotation %s has no effect on a pod template; move it to the object's own metadata.annotations", key)
		}
	}
}
