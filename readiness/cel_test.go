package readiness

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
)

const widget = "example.com/v1 Widget"

func TestExpressions(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	costly := "true"
	for _, name := range "abcdefg" {
		costly = ten + ".all(" + string(name) + ", " + costly + ")"
	}
	for _, c := range []struct {
		readyWhen, failedWhen string
		verdictCase
	}{
		{"status.n == spec.n", "", verdictCase{"spec: {n: 1}, status: {n: 1}", Ready, "ready-when holds"}},
		{"self.status.n > 1 && metadata.name == 'x'", "", verdictCase{"status: {n: 1.5}", Ready, ""}},
		{"status.n == 1", "status.broken", verdictCase{"", Progressing, "no such key: n"}},
		{"status.list[0] == 1", "", verdictCase{"status: {list: []}", Progressing, "waiting for"}},
		{"status.done", "", verdictCase{"status: {done: null}", Progressing, ""}},
		{"status.done", "", verdictCase{"status: {done: text}", Failed, "gives string"}},
		{"true", "status.broken", verdictCase{"status: {broken: true}", Failed, "failed-when holds"}},
		{"true", "true", verdictCase{"status: {observedGeneration: 1}", Progressing, "generation 2"}},
		{"", "status.broken", verdictCase{"status: {phase: Pending}", Progressing, "Pending"}},
		{"true", "status.errors > 0", verdictCase{"status: {errors: '5'}", Failed, "mixes types"}},
		{"true", "status.absent || status.errors > 0", verdictCase{"status: {errors: '5'}", Failed, "mixes types"}},
		{"true", "status.errors.exists(e, e.fatal)", verdictCase{"status: {errors: 5}", Failed, "mixes types"}},
		{"true", "status.errors.startsWith('x')", verdictCase{"status: {errors: 5}", Failed, "mixes types"}},
		{"true", "status.errors.replace('x', '') == ''", verdictCase{"status: {errors: 5}", Failed, "mixes types"}},
		{"status.up > 0", "", verdictCase{"status: {up: '5'}", Failed, "mixes types"}},
		{"true", "status.errors > 0", verdictCase{"status: {errors: null}", Ready, ""}},
		{"true", "status.errors > 0 || status.list[3] == 1", verdictCase{"status: {list: []}", Ready, ""}},
		{"true", "int(status.errors) > 0", verdictCase{"status: {errors: many}", Progressing, "failed-when cannot be evaluated"}},
		{"status.up / status.all == 1", "", verdictCase{"status: {up: 0, all: 0}", Progressing, "division by zero"}},
		{"status.s.replace('a', 'bb').split('-').join('+') == '%s+c'.format(['bb']) && status.s.indexOf('c') == 2", "", verdictCase{"status: {s: a-c}", Ready, ""}},
		{costly, "", verdictCase{"", Failed, "too costly"}},
		{"status.(", "", verdictCase{"", Failed, "Syntax error"}},
	} {
		r := object(t, widget, c.body)
		r.Policy.Tracking = resource.Tracking{ReadyWhen: c.readyWhen, FailedWhen: c.failedWhen}
		if v := Judge(r, nil); v.State != c.state || !strings.Contains(v.Reason, c.reason) {
			t.Errorf("%+v: got %v", c, v)
		}
	}
}

// Unchecked, each of these would take gigabytes or hours.
func TestExpressionsCannotRunAway(t *testing.T) {
	nest := func(seed, step, use string) string {
		return "[" + seed + "].all(a, " + strings.Repeat("["+step+"].all(a, ", 20) + use + strings.Repeat(")", 21)
	}
	for _, text := range []string{
		"spec.s.replace('a', spec.s).size() > 0",
		"spec.s.replace('', spec.s, -1).size() > 0",
		"spec.s.split('').join(spec.s).size() > 0",
		"spec.s.substring(0, 30000).split('').map(c, spec.s).join().size() > 0",
		"'%s'.format([spec.s.substring(0, 30000).split('').map(c, spec.s)]).size() > 0",
		"spec.s.substring(0, 30000).split('').map(c, '%s'.format([spec.s])).size() > 0",
		"spec.s.indexOf(spec.s.substring(50000) + 'b') > 0",
		nest("spec.s", "a + a + a", "a.size() > 0"),
		nest("dyn([spec.s])", "a + a + a + a", "7 in a"),
		nest("dyn([spec.s])", "[a, a, a, a]", "a == a"),
		nest("dyn([spec.s])", "{1: a, 2: a, 3: a, 4: a}", "a == a"),
	} {
		t.Run(text[:min(len(text), 45)], func(t *testing.T) {
			r := object(t, widget, "spec: {s: "+strings.Repeat("a", 100_000)+"}")
			r.Policy.Tracking.ReadyWhen = text
			if v := Judge(r, nil); v.State != Failed || !strings.Contains(v.Reason, "too costly") {
				t.Errorf("got %.200v", v)
			}
		})
	}
}

func TestGoRules(t *testing.T) {
	r := object(t, widget, "status: {phase: Failed}")
	judge := func(rule Rule) Verdict { return Judge(r, Rules{r.Object.GroupVersionKind().GroupKind(): rule}) }
	always := func(*unstructured.Unstructured) Verdict { return Verdict{Ready, "mine"} }
	if v := judge(always); v.State != Ready {
		t.Errorf("a rule must beat the built-in one, got %v", v)
	}
	if v := judge(func(*unstructured.Unstructured) Verdict { panic("oops") }); v.State != Failed || !strings.Contains(v.Reason, "oops") {
		t.Errorf("after a panic, got %v", v)
	}
	if v := judge(func(*unstructured.Unstructured) Verdict { return Verdict{} }); v.State != Failed {
		t.Errorf("for no state, got %v", v)
	}
	r.Policy.Tracking.ReadyWhen = "false"
	if v := judge(always); v.State != Progressing {
		t.Errorf("an annotation must beat a rule, got %v", v)
	}
}

func TestCheckReportsEveryExpression(t *testing.T) {
	r := resource.Resource{ID: resource.ID{Kind: "Widget", Name: "x"}, Source: resource.Source{File: "w.yaml", Line: 3}}
	if err := Check([]resource.Resource{r}); err != nil {
		t.Fatal(err)
	}
	r.Policy.Tracking = resource.Tracking{ReadyWhen: "1 + 1", FailedWhen: "staus.bad"}
	err := Check([]resource.Resource{r})
	for _, want := range []string{"w.yaml:3: Widget x: ready-when: the expression gives int", "failed-when: undeclared reference to 'staus'"} {
		if !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParseRulesErrors(t *testing.T) {
	for text, want := range map[string]string{
		"kind: A":                         "r.yaml:1: expected a list",
		"- a\n":                           "r.yaml:1: expected a rule",
		"- kind: A\n  ready: x":           `r.yaml:2: unknown key "ready"`,
		"- kind: A\n  kind: B":            "r.yaml:2: kind is given twice",
		"- kind: [A]":                     "r.yaml:1: kind must be a string",
		"- kind: A":                       "r.yaml:1: A needs readyWhen",
		"- readyWhen: 'true'":             "r.yaml:1: the rule has no kind",
		"- kind: A\n  group: a/v1":        "r.yaml:2: group",
		"- kind: A\n\n  failedWhen: a ==": "r.yaml:3: failedWhen: Syntax error",
		"- kind: A\n  readyWhen: !status.a && true":                           "r.yaml:2",
		"- kind: A\n  readyWhen: !status.a":                                   "must be quoted",
		"- kind: A\n\tb: c":                                                   "not valid YAML",
		"- {kind: A, readyWhen: 'true'}\n---\n- {kind: A, readyWhen: 'true'}": "r.yaml:3: A already has a rule, on line 1",
	} {
		if _, err := ParseRules("r.yaml", []byte(text)); !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
