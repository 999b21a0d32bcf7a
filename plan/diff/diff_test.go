package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/valuegen"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	if text == "" {
		return nil
	}
	var fields map[string]any
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &fields); err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: fields}
}

func TestObjects(t *testing.T) {
	const secret = "apiVersion: v1, kind: Secret, "
	for name, c := range map[string]struct {
		before, after, sensitive string
		want                     []string
	}{
		"noise": {
			before: `metadata: {resourceVersion: "1", managedFields: [a], labels: {app.kubernetes.io/managed-by: kapp}}, status: {a: 1}, spec: null`,
			after: `metadata: {generation: 2, labels: {app.kubernetes.io/managed-by: Helm, planrun.dev/release: r},
			  annotations: {meta.helm.sh/release-name: r, helm.sh/resource-policy: keep, planrun.dev/keep-added: "true"}}`,
		},
		"the author's keep": {
			before: `kind: A`, after: `metadata: {annotations: {helm.sh/resource-policy: keep}}`,
			want: []string{`metadata.annotations["helm.sh/resource-policy"]:  > keep`},
		},
		"named items": {
			before: `containers: [{name: app, image: a}, {name: old}]`, after: `containers: [{name: "a b", image: c}, {name: app, image: b}]`,
			want: []string{"containers[name=\"a b\"]:  > image: c\nname: a b", "containers[name=app].image: a > b", "containers[name=old]: name: old > "},
		},
		"order":          {before: `env: [{name: a}, {name: b}]`, after: `env: [{name: b}, {name: a}]`, want: []string{"env[*].name: - a\n- b > - b\n- a"}},
		"repeated names": {before: `m: [{name: a, p: 1}, {name: a, p: 2}]`, after: `m: [{name: a, p: 1}, {name: a, p: 3}]`, want: []string{"m[1].p: 2 > 3"}},
		"plain list":     {before: `args: [b]`, after: `args: [a, b]`, want: []string{"args: - b > - a\n- b"}},
		"types":          {before: `a: "1", b: x, c: {}`, after: `a: 1, b: "", d: []`, want: []string{`a: "1" > 1`, `b: x > ""`, "c: {} > ", "d:  > []"}},
		"lines":          {before: `f: "a\nb\n"`, after: `f: " a\r\nb"`, want: []string{"f: |\n  a\n  b > |-\n   a\\r\n  b"}},
		"create":         {after: `apiVersion: v1, kind: A, metadata: {name: a}, spec: {a: 1}`, want: []string{"spec:  > a: 1"}},
		"new secret":     {after: secret + `stringData: {a: x}, type: Opaque`, want: []string{"stringData.a:  > (hidden) !", "type:  > Opaque"}},
		"changed secret": {
			before: secret + `data: {same: eA==, changed: eA==, gone: eA==}`, after: secret + `stringData: {same: x, changed: longer, new: x}`,
			want: []string{"data.changed: (hidden) > (hidden) !", "data.gone: (hidden) >  !", "data.new:  > (hidden) !"},
		},
		"copies of a secret": {
			before: secret + `stringData: {a: hunter2}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}`,
			after:  secret + `stringData: {a: hunter3}, metadata: {annotations: {note: was hunter2}}`,
			want:   []string{"data.a: (hidden) > (hidden) !", "metadata.annotations.note:  > (hidden) !"},
		},
		"sensitive path in a new item": {
			before: `env: []`, after: `env: [{name: PASS, value: x}]`, sensitive: "env[name=PASS].value",
			want: []string{"env[name=PASS].name:  > PASS", "env[name=PASS].value:  > (hidden) !"},
		},
		"sensitive value that moved": {
			before: `env: [{name: a, value: hunter2}]`, after: `env: [{name: b}, {name: a, value: hunter2}]`, sensitive: "env[0].value",
			want: []string{"env[name=b]:  > name: b"},
		},
	} {
		policy := resource.Policy{SensitivePaths: strings.Fields(c.sensitive)}
		var got []string
		for _, d := range diff.Objects(object(t, c.before), object(t, c.after), policy) {
			line := d.Path + ": " + d.Before + " > " + d.After
			if d.Hidden {
				line += " !"
			}
			got = append(got, line)
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestASensitiveObjectOfAnyShapeShowsNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		version := func(value string) *unstructured.Unstructured {
			spec := valuegen.Object(2).Draw(t, "spec")
			spec["key"] = rapid.SampledFrom([]any{value, []any{value}, []any{map[string]any{"name": value}}, map[string]any{"a": value}}).Draw(t, "shape")
			return &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		}
		before, after, policy := version("hunter2"), version("hunter3"), resource.Policy{Sensitive: true}
		if got := fmt.Sprint(diff.Objects(before, after, policy)); strings.Contains(got, "hunter") || !strings.Contains(got, "spec.key") {
			t.Fatalf("got %s", got)
		}
		if got := diff.Objects(before, before, policy); got != nil {
			t.Fatalf("it differs from itself: %v", got)
		}
	})
}
