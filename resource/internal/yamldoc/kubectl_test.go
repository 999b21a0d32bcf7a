package yamldoc

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// kubectl reads a stream with the libraries, and in the steps, that kubectl uses.
func kubectl(text string) (values []any, err error) {
	reader := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		data, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err == nil {
			data, err = yaml.YAMLToJSON(data)
		}
		var value any
		if err == nil {
			err = json.Unmarshal(data, &value)
		}
		if err != nil {
			return nil, err
		}
		if value != nil {
			values = append(values, value)
		}
	}
}

func readText(input string) (values []any, issues []Issue) {
	text, err := DecodeString(input)
	if err != nil {
		return nil, []Issue{{Line: 1, Message: err.Error()}}
	}
	for chunk := range Split(text) {
		result := chunk.Parse()
		for _, issue := range result.Issues {
			if issue.Severity == Unreadable || strings.Contains(issue.Message, "twice") {
				issues = append(issues, issue)
			}
		}
		for _, document := range result.Documents {
			if document.Value != nil {
				values = append(values, document.Value)
			}
		}
	}
	return values, issues
}

func agree(t interface{ Errorf(string, ...any) }, name, text string) {
	want, err := kubectl(text)
	got, issues := readText(text)
	if (err != nil) != (len(issues) > 0) {
		t.Errorf("%q: kubectl says %v, and we %v", name, err, issues)
	} else if diff := cmp.Diff(want, got); err == nil && diff != "" {
		t.Errorf("%q (-kubectl +ours):\n%s", name, diff)
	}
}

var scalars = strings.Fields(`0644 0o644 0o-7 089 0x1F -0x1f 0b101 -0b11 0b-1 1_000 1__0 _1 +1 -0 -0.0 1.0 1.10 1. .5 -.5 ._5 1e3 1E+3 1e-7 1e21 1e400
	12e03 9223372036854775807 9223372036854775808 -9223372036854775809 1.2345678901234567e18 99999999999999999999999 1:30 1.2.3 100m 1Gi
	y Y n yes No ON off oN true TRUE tRUE ~ null Null nULL .inf -.INF .nan = 2001-12-14 2001-12-14T21:59:43Z "yes" '0644' "\u00e9\t" é`)

var documents = []string{
	"base: &b {a: 1, b: 2}\nuse:\n  <<: *b\n  a: 3\n",
	"base: &b {a: 1}\nuse:\n  a: 3\n  <<: *b\n",
	"a: &a {k: 1, l: 1}\nb: &b {k: 2, m: 2}\nlist: {<<: [*a, *b]}\ntwice:\n  <<: *a\n  <<: *b\nquoted: {'<<': *a}\n",
	"a: &k key\n*k : v\nb: <<\n", "a: {<<: 1}\n", "a: &a [*a]\n", "? [a]\n: b\n", "~: a\n",
	"a: !!str 5\nb: !!int '5'\nc: !!float 1\nd: !!binary aGn/\ne: !Ref 5\nf: !!null ''\ng: !!bool yes\nh: !!timestamp 2001-12-14\n",
	"a: !!int x\n", "a: |\n  no final newline", "a: |+\n  kept\n\n---\nb: >-\n  folded\n  text\n", "a: |\r\n  x\r\n  ---\r\n--- # c\r\nb: 1\r\n",
	"a: 1\n---#c\nb: 2\n", "a: &a 1\n---\nb: *a\n", "  a: 1\n  b: []\n", "a: {}\n...\n---\nb: [[], {}, ~]\n",
	`{"a": 1.0, "b": [1e3, -0, 1.5, true, null], "c": "\u00e9\n", "d": {}}`, "{a: yes, b: 0644}", `{"a": 0644, "b": yes,}`,
}

func TestReadsAsKubectl(t *testing.T) {
	for _, scalar := range scalars {
		agree(t, scalar, "value: "+scalar)
		if scalar != "9223372036854775808" { // kubectl has no key above the largest int64.
			agree(t, scalar+" as a key", scalar+": value")
		}
	}
	for _, text := range documents {
		agree(t, text, text)
	}
}

func TestReadsAnyScalarAsKubectl(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "a: " + rapid.StringMatching(`[-+.]?(0[xob])?[0-9_.eEaf:+-]{1,22}`).Draw(t, "scalar")
		agree(t, text, text)
	})
}

func TestReadsTheCorpusAsKubectl(t *testing.T) {
	corpus := os.DirFS("../../../../shared/corpus")
	if _, err := fs.Stat(corpus, "bundles"); err != nil {
		t.Skip("no corpus at ../shared/corpus")
	}
	compared := 0
	err := fs.WalkDir(corpus, ".", func(name string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(name); ext == ".yaml" || ext == ".jsonl" {
			var data []byte
			data, err = fs.ReadFile(corpus, name)
			text := string(data)
			if ext == ".jsonl" {
				text = strings.ReplaceAll(text, "\n", "\n---\n")
			}
			agree(t, name, text)
			compared++
		}
		return err
	})
	if err != nil || compared == 0 {
		t.Errorf("compared %d files: %v", compared, err)
	}
}

// FuzzParse holds that nothing panics, that every issue is on a line of the
// input, and that the JSON parser reads valid JSON as Kubernetes does.
func FuzzParse(f *testing.F) {
	for _, seed := range documents {
		f.Add(seed)
	}
	f.Add("\xff\xfea\x00:\x00 \x00=\xd8")
	f.Add("/* c */ [{\"a\": \"\\ud83d\\ude00\\/\"}] // d\n{\"a\":1,\"a\":2}")
	f.Fuzz(func(t *testing.T, text string) {
		got, issues := readText(text)
		for _, issue := range issues {
			if issue.Line < 1 || issue.Line > len(text)+1 {
				t.Errorf("line %d: %s", issue.Line, issue.Message)
			}
		}
		var want map[string]any
		if len(issues) > 0 || json.Unmarshal([]byte(text), &want) != nil || want == nil {
			return
		}
		// Once more through JSON, as on the way to the server: 1.0 becomes 1.
		data, _ := json.Marshal(want)
		if err := json.Unmarshal(data, &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]any{want}, got); diff != "" {
			t.Error(diff)
		}
	})
}
