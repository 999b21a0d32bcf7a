package text_test

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	yaml12 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/test/valuegen"
)

func TestAppend(t *testing.T) {
	long := strings.Repeat("k", 2000)
	for name, c := range map[string]struct {
		value any
		want  string
	}{
		"sorted and nested": {
			map[string]any{"b": []any{map[string]any{"y": int64(1), "x": []any{true}}, []any{"p", "q"}}, "a": map[string]any{"c": nil}},
			"a:\n  c: null\nb:\n- x:\n  - true\n  \"y\": 1\n- - p\n  - q\n",
		},
		"empty":            {[]any{map[string]any{}, []any{}, "", []any(nil)}, "- {}\n- []\n- \"\"\n- null\n"},
		"plain":            {[]any{"nginx:1.27", "/var/run", "a b"}, "- nginx:1.27\n- /var/run\n- a b\n"},
		"misread in 1.1":   {[]any{"On", "0644", "1:30", "2020-01-01", "~"}, "- \"On\"\n- \"0644\"\n- \"1:30\"\n- \"2020-01-01\"\n- \"~\"\n"},
		"separator inside": {map[string]any{"f": "a\n---\n\nb\n"}, "f: |\n  a\n  ---\n\n  b\n"},
		"no last newline":  {"a\nb", "|-\n  a\n  b\n"},
		"not a block":      {" a\r\nb", "\" a\\u000d\\nb\"\n"},
		"floats":           {[]any{0.5, 1e21, 1e-7}, "- 0.5\n- 1.0e+21\n- 1.0e-07\n"},
		"other Go types":   {map[string]any{"a": 3, "b": []string{"x"}}, "a: 3\nb:\n- x\n"},
		"not UTF-8":        {"a\xffb", "\"a\\ufffdb\"\n"},
		"long key":         {map[string]any{long: "v"}, "? " + long + "\n: v\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := text.AppendYAML(nil, c.value)
			if err != nil || string(got) != c.want {
				t.Errorf("got %q, %v\nwant %q", got, err, c.want)
			}
		})
	}
}

func TestAppendRefusesWhatJSONCannotHold(t *testing.T) {
	loop := []any{nil}
	loop[0] = loop
	for i, value := range []any{math.NaN(), math.Inf(1), func() {}, loop} {
		if _, err := text.AppendYAML(nil, value); err == nil {
			t.Errorf("value %d was accepted", i)
		}
	}
}

func checkRoundTrip(t rapid.TB, object map[string]any) {
	text, err := text.AppendYAML(nil, object)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains("\n"+string(text), "\n---") {
		t.Fatalf("Helm would split this:\n%s", text)
	}
	asJSON, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	var got map[string]any
	if err := json.Unmarshal(asJSON, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(object, got); diff != "" {
		t.Fatalf("%s in\n%s", diff, text)
	}
	if err := yaml12.Unmarshal(text, &got); err != nil {
		t.Fatalf("YAML 1.2: %v in\n%s", err, text)
	}
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, valuegen.Object(3).Draw(t, "object")) })
}

func FuzzRoundTrip(f *testing.F) {
	for _, word := range valuegen.Traps() {
		f.Add(word, "a\n"+word+"\n")
		f.Add("key", word)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			t.Skip()
		}
		checkRoundTrip(t, map[string]any{key: []any{value, map[string]any{value: key}, []any{value}}, key + "z": value})
	})
}
