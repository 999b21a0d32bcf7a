package chart_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/chart"
)

func TestErrorsNameTheTemplateAndNoSecret(t *testing.T) {
	const secret = `hunter"2`
	for template, want := range map[string]string{
		"\n{{ if }}": "app/templates/a.yaml:2: missing value for if",
		"\n\n{{ required \"give x\" .Values.x }}":        "app/templates/a.yaml:3: give x",
		"{{ .Values.a.b.c }}":                            "app/templates/a.yaml:1: executing",
		"{{ include \"absent\" . }}":                     "app/templates/a.yaml:1: ",
		"{{ fail .Values.db.password }}":                 "app/templates/a.yaml:1: (hidden)",
		"{{ tpl (print .Values.db.password \"{{\") . }}": "app/templates/a.yaml:1: ",
		"a: [":            "app/templates/a.yaml",
		"kind: ConfigMap": "app/templates/a.yaml",
	} {
		in := chart.Input{Chart: local(t, "-- templates/a.yaml --\n"+template+"\n"), Values: chart.Values{"db": chart.Values{"password": secret}}}
		_, err := in.Render(t.Context(), resource.Request{Name: "rel", Namespace: "ns"})
		if !errors.Is(err, resource.ErrInvalid) || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %s", template, err, want)
		}
	}
}

func TestTheSchemaIsCheckedWithoutQuotingValues(t *testing.T) {
	c := local(t, configMap("a", "1")+`-- values.schema.json --
{"properties": {"dsn": {"pattern": "^postgres:"}, "replicas": {"type": "integer"}}}
`)
	in := chart.Input{Chart: c, Values: chart.Values{"dsn": "mysql://u:hunter2@db", "replicas": "two"}}
	_, err := in.Render(t.Context(), resource.Request{})
	if wantError(t, err, "/dsn", "^postgres:", "/replicas"); err != nil && strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the value shows: %v", err)
	}
	in.SkipSchemaValidation = true
	install(t, in)
}

func TestWhatHelmAcceptsIsAtMostAWarning(t *testing.T) {
	r := install(t, chart.Input{Chart: local(t, `-- templates/a.yaml --
{{- range list "a" "b" }}
---
{{- /* The marker runs into the first key. */ -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ . }}}
data:
  v: first
  v: last
{{- end }}
-- templates/empty.yaml --
# nothing
-- templates/NOTES.txt --
Hello, {{ .Release.Name }}.
`)})
	if len(r.Resources) != 2 || valueOf(t, r, "b") != "last" || len(r.Warnings) == 0 || r.Origin.Notes != "Hello, rel.\n" {
		t.Errorf("got %+v", r)
	}
}

func TestOfflineCapabilities(t *testing.T) {
	c := local(t, "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '>=1.25'}\n"+
		configMap("a", `list .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "x.test/v1") (.Capabilities.APIVersions.Has "own.test/v1/Thing") (lookup "v1" "Secret" "ns" "s")`)+
		configMap("helm", ".Capabilities.HelmVersion.Version")+crd("v1"))
	r := install(t, chart.Input{Chart: c, KubeVersion: "1.30", APIVersions: []string{"x.test/v1"}})
	if got := valueOf(t, r, "a"); got != "[30 true true map[]]" {
		t.Errorf("got %s", got)
	}
	if module := "helm.sh/helm/v4 " + valueOf(t, r, "helm") + "\n"; !strings.Contains(string(must(os.ReadFile("../../go.mod"))), module) {
		t.Errorf("go.mod does not require %s", module)
	}
	_, err := chart.Input{Chart: c, KubeVersion: "1.24.0"}.Render(t.Context(), resource.Request{})
	wantError(t, err, ">=1.25", "--kube-version")
}

func TestOneChartRendersForManyReleasesAtOnce(t *testing.T) {
	c := local(t, `-- Chart.yaml --
{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, alias: other, condition: wanted}]}
-- charts/sub/Chart.yaml --
{apiVersion: v2, name: sub, version: 1.0.0}
-- charts/sub/templates/a.yaml --
{{ $_ := set .Values.global "touched" true }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
`)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			r, err := chart.Input{Chart: c, Values: chart.Values{"wanted": i%2 == 1}}.Render(t.Context(), resource.Request{})
			if err != nil || len(r.Resources) != i%2 || strings.Contains(string(r.Origin.Values), "touched") {
				t.Errorf("release %d has %d objects and the values %s: %v", i, len(r.Resources), r.Origin.Values, err)
			}
		})
	}
	group.Wait()
}

func TestReadValues(t *testing.T) {
	dir := write(t, t.TempDir(), `-- a.yaml --
{keep: 1, over: {a: 1, b: 1}}
-- text --
from a file
-- sops.yaml --
{password: "ENC[AES256_GCM,data:eA==,iv:aXY=,tag:dGFn,type:str]", sops: {mac: x}}
-- part.yaml --
db: {passwords: ["ENC[AES256_GCM,data:eA==,iv:aXY=,tag:dGFn,type:str]"]}
-- vault.yaml --
$ANSIBLE_VAULT;1.1;AES256
-- age.yaml --
key: "-----BEGIN AGE ENCRYPTED FILE-----"
-- operator.yaml --
objects: [{password: "ENC[AES256_GCM,data:eA==,iv:aXY=,tag:dGFn,type:str]", sops: {mac: x}}]
-- broken.yaml --
a: 1
password: *hunter2
-- list.yaml --
[hunter2]
`)
	in := func(name string) []string { return []string{filepath.Join(dir, name)} }
	values, err := chart.ReadValues(t.Context(), chart.ValueSources{
		Files: append(in("a.yaml"), "-"), Stdin: strings.NewReader("over: {b: 2}"),
		SetJSON: []string{`{"over": {"c": 3}}`, "list=[1]"}, Set: []string{"gone=null,list[1]=2"}, SetString: []string{"n=1"},
		SetFile: []string{"file=" + in("text")[0]}, SetLiteral: []string{"literal=a,b"},
	})
	const want = `{"file":"from a file\n","gone":null,"keep":1,"list":[1,2],"literal":"a,b","n":"1","over":{"a":1,"b":2,"c":3}}`
	if got := string(must(json.Marshal(values))); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := chart.ReadValues(t.Context(), chart.ValueSources{Files: in("operator.yaml")}); err != nil {
		t.Errorf("ciphertext for an operator in the cluster: %v", err)
	}
	for want, sources := range map[string]chart.ValueSources{
		"sops.yaml: these values are encrypted": {Files: in("sops.yaml")},
		"db.passwords[0] is encrypted":          {Files: in("part.yaml")},
		"key is encrypted with age":             {Files: in("age.yaml")},
		"Ansible Vault":                         {Files: in("vault.yaml")},
		"broken.yaml: ":                         {Files: in("broken.yaml")},
		"must be a mapping":                     {Files: in("list.yaml")},
		"absent.yaml: cannot be read":           {Files: in("absent.yaml")},
		"the pipe is empty":                     {Files: []string{"-"}, Stdin: strings.NewReader("")},
		"16 MiB":                                {Files: []string{"-"}, Stdin: strings.NewReader(strings.Repeat("#", 17<<20))},
		"--set password: ":                      {Set: []string{"password=a,hunter2"}},
		"--set-json: ":                          {SetJSON: []string{`{"password": "hunter2=`}},
	} {
		_, err := chart.ReadValues(t.Context(), sources)
		if wantError(t, err, want); !errors.Is(err, resource.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheLastValues(t *testing.T) {
	template := configMap("a", "list .Values.a .Values.b .Values.fallback")
	first := install(t, chart.Input{Chart: local(t, template+"-- values.yaml --\nfallback: old\n"), Values: chart.Values{"a": "1"}})
	next := local(t, template+"-- values.yaml --\nfallback: new\n")
	failed := &resource.Stored{Revision: 2, Origin: resource.Origin{Chart: first.Origin.Chart, Values: json.RawMessage(`{"a": "failed"}`)}}
	b := chart.Values{"b": "2"}
	for _, test := range []struct {
		reuse  chart.Reuse
		values chart.Values
		want   string
	}{
		{"", nil, "[1 <nil> new]"}, {"", b, "[<nil> 2 new]"}, {chart.ResetValues, nil, "[<nil> <nil> new]"},
		{chart.ReuseValues, b, "[1 2 old]"}, {chart.ResetThenReuseValues, b, "[1 2 new]"},
	} {
		r := must(chart.Input{Chart: next, Values: test.values, Reuse: test.reuse}.Render(t.Context(), resource.Request{
			Revision: 3, Newest: failed, Deployed: &resource.Stored{Revision: 1, Origin: first.Origin},
		}))
		if got, said := valueOf(t, r, "a"), len(r.Remarks) > 0; got != test.want || said != (test.reuse == "" && test.values == nil) {
			t.Errorf("%q with %v gave %s and the remarks %q, want %s", test.reuse, test.values, got, r.Remarks, test.want)
		}
	}
	if len(b) != 1 {
		t.Errorf("the caller's values were changed: %v", b)
	}
}
