package write

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestEveryStringSurvivesTheServersYAMLParser(t *testing.T) {
	awkward := rapid.RuneFrom([]rune("\x00\x1b\x7f\u0080\u0085\u009f\u00a0\u2028\u2029\ufeff\ufffe\uffff\U0001F600\\\"/ \ta"))
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringOf(rapid.OneOf(awkward, rapid.Rune())).Draw(t, "value")
		body, err := json.Marshal(map[string]string{"key": want})
		if err != nil {
			t.Fatal(err)
		}
		var got map[string]string
		if err := yaml.Unmarshal(yamlSafe(body), &got); err != nil || got["key"] != want {
			t.Fatalf("%q came back as %q: %v", want, got["key"], err)
		}
	})
}
