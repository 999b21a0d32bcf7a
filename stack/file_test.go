package stack

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/resource"
)

const (
	fixtures = "../testdata/formats/"
	head     = "apiVersion: planrun.dev/v1\nkind: Stack\nname: shop\n"
	oneChart = head + "releases:\n- name: a\n  chart: c\n"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fitsSchema(t *testing.T, file []byte) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	asJSON, err := yaml.YAMLToJSON(file)
	if err != nil {
		return err
	}
	return schema.Validate(lo.Must(jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))))
}

func TestFileOfVersion1(t *testing.T) {
	s, err := Load(fixtures + "stack-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c, err := s.narrow(Options{}, deploying)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, site := range c.sites {
		for _, in := range site.wanted {
			m := c.memberOf(in)
			got = append(got, fmt.Sprintf("%s %s@%s%s values:%d env:%d needs:%v %v create:%t adopt:%t skip:%v allow:%v", in.target, in.chart.text, in.releaseSpec.version.text,
				in.override.version.text, len(in.releaseSpec.values)+len(in.override.values), len(in.setFromEnv), lo.Map(in.after, func(w word, _ int) string { return w.text }),
				m.Timeout, m.Shape.CreateNamespace, m.Shape.Adopt, m.Shape.SkipWait, m.Shape.AllowDelete))
		}
	}
	want := []string{
		"staging/data/db postgres@1.10 values:2 env:1 needs:[] 10m0s create:true adopt:true skip:[] allow:[pvc/scratch]",
		"staging/data/cache redis@1.10 values:2 env:1 needs:[db] 10m0s create:true adopt:true skip:[] allow:[pvc/scratch]",
		"staging/shop/api @ values:0 env:0 needs:[cache] 0s create:false adopt:false skip:[job/report] allow:[]",
		"prod/data/db postgres@1.101.9.0 values:3 env:1 needs:[] 10m0s create:true adopt:true skip:[] allow:[pvc/scratch]",
		"prod/shop/api @ values:0 env:0 needs:[db] 0s create:false adopt:false skip:[job/report] allow:[]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	for _, path := range []string{fixtures + "stack-v1.yaml", "../examples/stack/stack.yaml"} {
		if err := fitsSchema(t, read(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	bomb := head + "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for _, c := range []struct {
		file, want string
		// beyondSchema marks a fault that a JSON schema cannot express.
		beyondSchema bool
	}{
		{file: "", want: "s.yaml: the file is empty"},
		{file: "apiVersion: v1\nkind: ConfigMap\n", want: "s.yaml:2: not a stack file"},
		{file: "apiVersion: planrun.dev/v2\nkind: Stack\nnew: key\n", want: `s.yaml:1: apiVersion is "planrun.dev/v2"`},
		{file: head, want: "the stack has no releases"},
		{file: oneChart + "nmespace: x\n", want: `s.yaml:7: unknown key "nmespace" in the stack; did you mean namespace?`},
		{file: oneChart + "  need: [b]\n", want: `s.yaml:7: unknown key "need" in a release; did you mean needs?`},
		{file: oneChart + "clusters:\n- {name: p, context: p, releases: {a: {chart: d}}}", want: `s.yaml:8: unknown key "chart" in what a cluster changes`},
		{file: oneChart + "clusters:\n- {name: p, context: p, releases: {a: {enabled: 'no'}}}", want: "s.yaml:8: enabled must be true or false"},
		{file: oneChart + "clusters:\n- {name: p}", want: "s.yaml:8: a cluster must have a name and a context"},
		{file: oneChart + "clusters: []", want: "s.yaml:7: clusters is empty"},
		{file: oneChart + "  manifests: [m]\n", want: `s.yaml:5: release "a" must have either a chart or manifests`},
		{file: head + "releases:\n- {name: a, manifests: [m], values: [v]}", want: "s.yaml:5: repo, version, values and setFromEnv are for a chart"},
		{file: head + "releases:\n- {name: A_b, chart: c}", want: "s.yaml:5: name:"},
		{file: oneChart + "  needs: b\n", want: "s.yaml:7: needs must be a list"},
		{file: oneChart + "  timeout: 300\n", want: `s.yaml:7: timeout: "300" is no duration`},
		{file: oneChart + "  values: [[v]]\n", want: "s.yaml:7: each of values must be"},
		{file: oneChart + "  setFromEnv: {key: $NAME}\n", want: "s.yaml:7: setFromEnv: key must be given the name of an environment variable"},
		{file: oneChart + "  version: {{ .Values.version }}\n", want: "s.yaml:7: a key must be text; a stack file is plain YAML"},
		{file: oneChart + "  values: [\n", want: "s.yaml:7: did not find expected"},
		{file: oneChart + "  chart: d\n", want: `s.yaml:7: the key "chart" is also on line 6`, beyondSchema: true},
		{file: oneChart + "---\n" + oneChart, want: "s.yaml:8: a stack file holds one document", beyondSchema: true},
		{file: oneChart + "- {name: a, chart: c}\n", want: `s.yaml:7: there is a release "a" on line 5 already`, beyondSchema: true},
		{file: oneChart + "- {name: web, chart: c, needs: [wbe]}\n", want: `s.yaml:7: needs: the stack has no release "wbe"; did you mean web?`, beyondSchema: true},
		{file: oneChart + "clusters:\n- {name: p, context: p, releases: {b: {}}}", want: `s.yaml:8: the stack has no release "b"`, beyondSchema: true},
		{file: oneChart + "clusters:\n- {name: p, context: p, needs: [p]}", want: "s.yaml:8: the clusters have a cycle: p → p", beyondSchema: true},
		{
			file: oneChart + "  needs: [b]\n- {name: b, chart: c, needs: [c]}\n- {name: c, chart: c, needs: [a]}\n",
			want: "a → b → c → a\na needs b (s.yaml:7)\nb needs c (s.yaml:8)\nc needs a (s.yaml:9)", beyondSchema: true,
		},
		{file: bomb, want: "with its aliases the file has more than", beyondSchema: true},
		{file: oneChart + "  values: &loop [{a: *loop}]\n", want: "with its aliases", beyondSchema: true},
	} {
		_, err := Parse("s.yaml", []byte(c.file))
		if !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\nwant %q, got: %v", c.file, c.want, err)
		}
		if !c.beyondSchema && fitsSchema(t, []byte(c.file)) == nil {
			t.Errorf("the schema accepts:\n%s", c.file)
		}
	}
}

func TestRecordOfVersion1(t *testing.T) {
	stored := bytes.TrimSpace(read(t, fixtures+"stack-record-v1.json"))
	db, api := entry{Name: "db", Namespace: "data"}, entry{"api", "shop", []string{"db"}}
	if written, err := (amendment{Stack: "shop", Put: []entry{api, db}}).apply(nil, "shop"); err != nil || !bytes.Equal(written, stored) {
		t.Errorf("a new record is %s, %v", written, err)
	}
	rest, err := amendment{Stack: "shop", Drop: []entry{db}}.apply(stored, "shop")
	if r, _ := decodeRecord(rest, "shop", "shop"); err != nil || fmt.Sprint(r.Releases) != "[{api shop [db]}]" {
		t.Errorf("without db it is %s, %v", rest, err)
	}
	if none, err := (amendment{Stack: "shop", Drop: []entry{api}}).apply(rest, "shop"); none != nil || err != nil {
		t.Errorf("an empty record is %s, %v", none, err)
	}
	for data, want := range map[string]string{`{"format":2,"releases":{}}`: "upgrade planrun", `{"form`: "damaged", "": "damaged"} {
		if _, err := decodeRecord([]byte(data), "shop", "shop"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}

func TestExampleIsDrawnWithoutACluster(t *testing.T) {
	s, err := Load("../examples/stack/stack.yaml")
	if err != nil {
		t.Fatal(err)
	}
	p, err := s.Graph(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	edges := fmt.Sprint(p.Edges)
	for _, want := range []string{"api needs db", "Dashboard store/store is of a kind defined by", "release web keeps its records in Namespace store"} {
		if !strings.Contains(edges, want) {
			t.Errorf("no edge says %q", want)
		}
	}
}
