package resource_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planrun/planrun/resource"
)

func applyPolicy(resources []resource.Resource, text string) (resource.Set, error) {
	rules, err := resource.ParsePolicyFile("p.yaml", []byte(text))
	if err != nil {
		return resource.Set{}, err
	}
	return resource.ApplyPolicy(resources, rules, "shop")
}

func TestPolicyFileCountsAsTheManifests(t *testing.T) {
	given := mustRead(t, annotated("ConfigMap", "own/weight=1 | x=y")+"---\n"+yamlB)
	digest := given[0].Digest()
	set, err := applyPolicy(given, `
- match: cm/a
  annotations: {planrun.dev/weight: "2", planrun.dev/keep: "true"}
- match: ConfigMap/shop/a
  annotations:
    planrun.dev/weight: "3"
    planrun.dev/after: cm/b
- {match: cm/elsewhere/a, annotations: {a: b}}
`)
	if err != nil {
		t.Fatal(err)
	}
	want := mustRead(t, annotated("ConfigMap", "own/weight=3 | x=y | own/keep=true | own/after=cm/b"))[0]
	got := set.Resources[0]
	if diff := cmp.Diff(want.Object, got.Object); diff != "" || brief(got.Policy) != brief(want.Policy) {
		t.Errorf("policy %s; %s", brief(got.Policy), diff)
	}
	if at := got.Policy.After[0].Source.String(); at != "p.yaml:7" {
		t.Errorf("the dependency was declared at %s", at)
	}
	if given[0].Digest() != digest || given[0].Policy.Weight != 1 || set.Resources[1].Object != given[1].Object {
		t.Error("the input, or an object that no rule matches, was changed")
	}
	if got := resource.Problems(set.Warnings).Error(); got != "p.yaml:8: the rule for cm/elsewhere/a matches nothing" {
		t.Errorf("warnings: %s", got)
	}
}

func TestBadPolicyFiles(t *testing.T) {
	for text, want := range map[string]string{
		"match: cm\n":                                         "p.yaml:1: a policy file is a list",
		"- cm\n":                                              "p.yaml:1: a rule has the form",
		"\n- {mach: cm, annotations: {a: b}}":                 "p.yaml:2: a rule has the form",
		"- annotations: {a: b}\n":                             "p.yaml:1: match is missing",
		"- annotations: {a: b}\n  match: a b":                 `p.yaml:2: "a b" is not KIND`,
		"- match: cm\n  annotations:\n   a: 1":                `p.yaml:3: annotations: the value of "a" must be a string`,
		"- match: cm\n  annotations: {a b: c}":                `p.yaml:2: "a b" cannot be an annotation's name`,
		"- match: cm\n\tannotations: {}":                      "p.yaml:2: this line is indented with a tab",
		"- match: cm\n  annotations:\n    planrun.dev/kep: x": "p.yaml:3: ConfigMap a: annotation planrun.dev/kep: planrun has no such",
	} {
		_, err := applyPolicy(mustRead(t, yamlBoth), text)
		if !errors.Is(err, resource.ErrInvalid) || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
