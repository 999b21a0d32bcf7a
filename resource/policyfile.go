package resource

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// PolicyRule sets annotations on manifests that their user cannot edit.
type PolicyRule struct {
	Match       Selector          `json:"match"`
	Annotations map[string]string `json:"annotations"`
	Source      Source            `json:"source,omitzero"`

	// places has the line of each annotation, for a rule that was read from a file.
	places map[string]Source
}

const policyRuleForm = "{match: SELECTOR, annotations: {KEY: VALUE}}"

// ParsePolicyFile reads a YAML or JSON list of {match: SELECTOR, annotations:
// {...}}. Messages call it name. The error is a [Problems].
func ParsePolicyFile(name string, data []byte) ([]PolicyRule, error) {
	text, err := yamldoc.DecodeString(string(data))
	if err != nil {
		return nil, Problems{{Source: Source{File: name}, Message: err.Error()}}
	}
	var rules []PolicyRule
	o := objectReader{findings: &findings{}, file: name}
	for chunk := range yamldoc.Split(text) {
		result := chunk.Parse()
		for _, issue := range result.Issues {
			if issue.Severity >= forDeploy.refuses() {
				o.fail(Source{name, issue.Line}, "%s", issue.Message)
			}
		}
		for _, document := range result.Documents {
			items, ok := document.Value.([]any)
			if !ok && document.Value != nil {
				o.fail(Source{name, document.Place.Line}, "a policy file is a list of %s, not %s", policyRuleForm, describe(document.Value))
			}
			for i, place := range document.Place.Items() {
				o.place, o.fields = place, nil
				rules = append(rules, o.readPolicyRule(items[i]))
			}
		}
	}
	if len(o.problems) > 0 {
		slices.SortStableFunc(o.problems, byLine)
		return nil, o.problems
	}
	return rules, nil
}

func (o *objectReader) readPolicyRule(item any) PolicyRule {
	rule := PolicyRule{Source: o.source(), Annotations: map[string]string{}, places: map[string]Source{}}
	o.content, _ = item.(map[string]any)
	if !hasOnlyKeys(o.content, "match", "annotations") || len(mapAt(o.content, "annotations")) == 0 {
		o.fail(o.source(), "a rule has the form %s, with at least one annotation and no other key", policyRuleForm)
		return rule
	}
	if match, ok := o.required(o.content, "match"); ok {
		var err error
		if rule.Match, err = ParseSelector(match); err != nil {
			o.fail(o.source("match"), "%v", err)
		}
	}
	for key, value := range mapAt(o.content, "annotations") {
		text, ok := value.(string)
		if !ok && value != nil {
			o.notString(value, "annotations", key)
		}
		rule.Annotations[key], rule.places[key] = text, o.source("annotations", key)
		if faults := validation.IsQualifiedName(strings.ToLower(key)); len(faults) > 0 {
			o.fail(rule.places[key], "%q cannot be an annotation's name: %s", key, faults[0])
		}
	}
	return rule
}

// ApplyPolicy gives the resources as if their manifests had the annotations of
// the rules that match them. A rule beats the manifest, and a later rule an
// earlier one. The annotations go into the objects, so a revision stores them.
//
// An object that names no namespace is matched as one of namespace. Each rule
// that matches nothing is a warning. The error is a [Problems] with the rules'
// invalid values. resources is not changed.
func ApplyPolicy(resources []Resource, rules []PolicyRule, namespace string) (Set, error) {
	if len(rules) == 0 {
		return Set{Resources: resources}, nil
	}
	set, used := Set{Resources: slices.Clone(resources)}, make([]bool, len(rules))
	var problems Problems
	for i := range set.Resources {
		r := &set.Resources[i]
		id := r.ID
		id.Namespace = cmp.Or(id.Namespace, namespace, "default")
		values, places := map[string]string{}, map[string]Source{}
		for n, rule := range rules {
			if r.Object == nil || r.Policy.Unowned || !rule.Match.Matches(id) {
				continue
			}
			used[n] = true
			for key, value := range rule.Annotations {
				values[key], places[key] = value, cmp.Or(rule.places[key], rule.Source, Source{File: "policy"})
			}
		}
		if len(values) > 0 {
			found := r.annotate(values, places)
			problems, set.Warnings = append(problems, found.problems...), append(set.Warnings, found.Warnings...)
		}
	}
	for n, rule := range rules {
		if !used[n] {
			set.Warnings = append(set.Warnings, Problem{Source: rule.Source, Message: fmt.Sprintf("the rule for %s matches nothing", rule.Match)})
		}
	}
	// A bad value is reported for the first object that it was given to.
	for _, list := range []*[]Problem{(*[]Problem)(&problems), &set.Warnings} {
		slices.SortStableFunc(*list, byLine)
		*list = slices.CompactFunc(*list, func(a, b Problem) bool { return a.Source == b.Source && a.Message == b.Message })
	}
	if len(problems) > 0 {
		return Set{}, problems
	}
	return set, nil
}

// annotate adds annotations to a copy of the object and reads its policy again.
// It reports only on those annotations: the loader has judged the others.
func (r *Resource) annotate(values map[string]string, places map[string]Source) findings {
	annotations := map[string]string{}
	maps.Copy(annotations, r.Object.GetAnnotations())
	maps.Copy(annotations, values)
	content := maps.Clone(r.Object.Object)
	content["metadata"] = maps.Clone(mapAt(content, "metadata"))
	r.Object = &unstructured.Unstructured{Object: content}
	r.Object.SetAnnotations(annotations)

	var found findings
	o := objectReader{findings: &found, file: r.Source.File, place: yamldoc.Place{Line: r.Source.Line}, content: content, id: r.ID, added: places}
	r.Policy = o.policy(r.Object.GetLabels(), annotations)
	inManifest := func(p Problem) bool { return p.Source == r.Source }
	found.problems, found.Warnings = slices.DeleteFunc(found.problems, inManifest), slices.DeleteFunc(found.Warnings, inManifest)
	return found
}
