package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/valuegen"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 😀 <b>":                     "plain é 😀 <b>",
		"a\r\nb\tc\rd\u2028e\n":             "a b c d e",
		"\x1b[1;31mred\x1b[0m\x1b[2J":       "red",
		"\x1b]0;title\aa\x1b]8;;u\x1b\\b":   "ab",
		"\x1b]never ends":                   `\x1b]never ends`,
		"\x1bcreset \x1b":                   `reset \x1b`,
		"bell\a nul\x00 \u009b31m":          `bell\x07 nul\x00 \u009b31m`,
		"gpj.\u202eexe \u2066":              `gpj.\u202eexe \u2066`,
		"\u00a0 ::error::x":                 "\u00a0 \\::error::x",
		":\x1b[0m:add-mask::x":              `\::add-mask::x`,
		"a ##[error]b ##vso[task.complete]": `a ##\[error]b ##vso\[task.complete]`,
		"#\x1b[m#teamcity[buildStatus]":     `##teamcity\[buildStatus]`,
		"section_start:1:a\r\x1b[0Kb":       "section_start:1:a b",
		"## std::move [x]":                  "## std::move [x]",
		"bad \xff good \ufffd":              "bad \\xff good \ufffd",
	} {
		if got := redact.Text(in); got != want {
			t.Errorf("%q: got %q, want %q", in, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		got := redact.Text(valuegen.Text().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || redact.Text(got) != got {
			t.Fatalf("got %q", got)
		}
	})
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	var fields map[string]any
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: fields}
}

func secretWith(field string, value any) resource.Resource {
	return resource.Resource{Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", field: map[string]any{"key": value},
	}}}
}

func TestScrub(t *testing.T) {
	s := redact.NewScrubber([]resource.Resource{
		{},
		{Object: object(t, `
apiVersion: v1
kind: Secret
type: Opaque
metadata: {name: database, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"a":"former"}}'}}
data: {a: aHVudGVyMgo=, b: "not base64!"}
stringData: {short: ab, pem: "first line\n  second line\n}", pin: 12345678, one: abcdef, two: defghi, three: abcdefzz}`)},
		{Object: object(t, `{kind: App, spec: {token: tok-123, image: nginx}}`), Policy: resource.Policy{SensitivePaths: []string{"spec.token"}}},
		{Object: object(t, `{apiVersion: example.com/v1, kind: Secret, data: {a: public}}`)},
	})
	for in, want := range map[string]string{
		"Opaque database nginx public }": "Opaque database nginx public }",
		"hunter2 or aHVudGVyMgo=":        "* or *",
		"bad: not base64!":               "bad: *",
		`about "ab" and 'ab', not ab`:    "about * and *, not ab",
		"log: second line":               "log: *",
		`"first line\n  second line\n}"`: `"*"`,
		"Value:12345678 tok-123 former":  "Value:* * *",
		"abcdefghi abcdefz abcde":        "* *z abcde",
	} {
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				if got := s.Scrub(in); got != strings.ReplaceAll(want, "*", redact.Placeholder) {
					t.Errorf("%q: got %q", in, got)
				}
			})
		}
		wg.Wait()
	}
	if got := (*redact.Scrubber)(nil).Scrub("text"); got != "text" {
		t.Errorf("a nil scrubber gave %q", got)
	}
}

func TestScrubFindsEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(valuegen.Text(), 1, 4).Draw(t, "values")
		var resources []resource.Resource
		for i := range values {
			values[i] = "pass" + values[i]
			if i%2 == 0 {
				resources = append(resources, secretWith("stringData", values[i]))
			} else {
				resources = append(resources, secretWith("data", base64.StdEncoding.EncodeToString([]byte(values[i]))))
			}
		}
		s := redact.NewScrubber(resources)
		for _, value := range values {
			asJSON, err := json.Marshal(value)
			if err != nil {
				t.Fatal(err)
			}
			for _, text := range []string{
				`"` + value + `"`, fmt.Sprintf("%q", value), string(asJSON), `"` + base64.StdEncoding.EncodeToString([]byte(value)) + `"`,
			} {
				if got := strings.ReplaceAll(s.Scrub(text), redact.Placeholder, ""); strings.Trim(got, `"`) != "" {
					t.Fatalf("%q is left of %q", got, text)
				}
			}
		}
	})
}

func TestObject(t *testing.T) {
	const app = `{kind: App, spec: {env: [{name: A, value: a}, {name: B, value: b}]}}`
	for name, c := range map[string]struct {
		in, want string
		policy   resource.Policy
	}{
		"secret": {
			in: `{apiVersion: v1, kind: Secret, type: Opaque, data: {a: aHVudGVyMg==}, stringdata: {b: c}, metadata: {managedFields: [{}], annotations: {
			  kubectl.kubernetes.io/last-applied-configuration: x, kapp.k14s.io/original: x, team: shop, dsn: "db://u:hunter2@h", a.io/applied: H4sI, copy: "{}"}}}`,
			want: `{apiVersion: v1, kind: Secret, type: Opaque, data: {a: (hidden)}, stringdata: {b: (hidden)}, metadata: {annotations: {
			  team: shop, dsn: (hidden), a.io/applied: (hidden), copy: (hidden)}}}`,
		},
		"copies leave any object": {in: `{metadata: {annotations: {kapp.k14s.io/original-diff: x}}}`, want: `{metadata: {}}`},
		"paths": {
			in: app, policy: resource.Policy{SensitivePaths: []string{"spec.env[*].name", "spec.env[name=B].value", "no.such"}},
			want: `{kind: App, spec: {env: [{name: (hidden), value: a}, {name: (hidden), value: (hidden)}]}}`,
		},
		"a bad path hides all": {
			in: app, policy: resource.Policy{SensitivePaths: []string{"spec["}},
			want: `{kind: App, spec: {env: [{name: (hidden), value: (hidden)}, {name: (hidden), value: (hidden)}]}}`,
		},
		"sensitive": {in: `{metadata: {name: a}, spec: {pin: 1}}`, policy: resource.Policy{Sensitive: true}, want: `{metadata: {name: a}, spec: {pin: (hidden)}}`},
	} {
		in := object(t, c.in)
		if got, want := fmt.Sprint(redact.Object(in, c.policy)), fmt.Sprint(object(t, c.want)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
		if fmt.Sprint(in) != fmt.Sprint(object(t, c.in)) {
			t.Errorf("%s: the original was changed", name)
		}
	}
}

func BenchmarkScrubAmong5000Secrets(b *testing.B) {
	var resources []resource.Resource
	for i := range 5000 {
		resources = append(resources, secretWith("stringData", fmt.Sprintf("password-%05d", i)))
	}
	s := redact.NewScrubber(resources)
	for b.Loop() {
		s.Scrub("pod api-7d9c: cannot parse the password-file: login with password-04999 was refused by the database")
	}
}
