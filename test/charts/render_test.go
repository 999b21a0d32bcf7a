package charts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// idioms returns the chart of testdata/idioms.txtar, and a values file for it.
func (s *site) idioms() (chart, values string) {
	s.Helper()
	archive, err := os.ReadFile("testdata/idioms.txtar")
	if err != nil {
		s.Fatal(err)
	}
	dir := s.write("idioms", string(archive))
	return filepath.Join(dir, "shop"), filepath.Join(dir, "prod.yaml")
}

type document struct {
	Source string
	Object map[string]any
}

// documents parses a stream of manifests as Helm does, and blanks the generated certificate.
func (s *site) documents(stream string) []document {
	s.Helper()
	var all []document
	for _, text := range regexp.MustCompile(`(?m)^---\n`).Split(stream, -1) {
		d := document{}
		if err := yaml.Unmarshal([]byte(text), &d.Object); err != nil {
			s.Fatalf("%v in:\n%s", err, text)
		}
		if d.Source, _, _ = strings.Cut(text, "\n"); d.Object == nil {
			continue
		}
		if d.Object["type"] == "kubernetes.io/tls" {
			d.Object["data"] = len(d.Object["data"].(map[string]any))
		}
		all = append(all, d)
	}
	return all
}

func (s *site) wantSameObjects(what, helm, planrun string) {
	s.Helper()
	want := s.documents(helm)
	if diff := cmp.Diff(want, s.documents(planrun)); diff != "" || len(want) == 0 {
		s.Errorf("%s differs from Helm's %d objects (-helm +planrun):\n%s", what, len(want), diff)
	}
}

func TestRenderPrintsWhatHelmTemplateDoes(t *testing.T) {
	s := newSite(t)
	chart, values := s.idioms()
	s.helm("helm", "package", chart, "-d", s.dir)
	for _, args := range [][]string{
		{chart},
		{filepath.Join(s.dir, "shop-1.2.3.tgz"), "-f", values, "--api-versions", "extra.test/v1"},
		{chart, "--set", "orders.enabled=false,port=1,size=1000000,resources=null", "--no-hooks"},
		{chart, "--set", "tags.extras=false,list[1].a={x,y}", "--set-string", "size=007", "--set-json", `global.labels={"a":"b"}`},
		{chart, "-f", values, "--set-file", "file=" + values, "--set-literal", "greeting=a,b={{ .Chart.Version }}", "--set-json", `{"replicas": 3}`},
	} {
		args = append(args, "--kube-version", "1.31.2")
		helm := s.helm("helm", slices.Concat([]string{"template", "app"}, args)...)
		s.wantSameObjects(strings.Join(args, " "), helm, s.run(0, slices.Concat([]string{"render"}, args)...).Stdout)
	}
	s.wantText(s.exits(2, "render", chart, "--set", "replicas=-1"), "/replicas")
	s.wantText(s.exits(2, "graph", chart, "--kube-version", "1.20.0"), ">=1.25.0-0")
	s.wantText(s.exits(0, "graph", chart), "app-orders", "before")
}

func TestTheRecordHoldsWhatHelmWouldStore(t *testing.T) {
	s := newSite(t)
	chart, values := s.idioms()
	stored := func() (all []string) {
		for _, part := range []string{"manifest", "hooks", "notes", "values"} {
			all = append(all, s.helm("helm", "get", part, "app"))
		}
		return append(all, s.helm("helm", "get", "values", "app", "--all"))
	}
	s.helm("helm", "install", "app", chart, "-f", values, unvalidated)
	helm := stored()
	s.helm("helm", "uninstall", "app", "--wait")

	s.wantText(s.apply(chart, "-f", values), "shop is up in "+s.namespace, "twice")
	planrun := stored()
	s.wantSameObjects("the manifest", helm[0], planrun[0])
	s.wantSameObjects("the hooks", helm[1], planrun[1])
	if diff := cmp.Diff(helm[2:], planrun[2:]); diff != "" {
		t.Errorf("notes and values (-helm +planrun):\n%s", diff)
	}
	s.noOp(chart, "-f", values)
}

func TestMistakesOfAHelmUserAreNamed(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", configMap("a", `required "give a" .Values.a`))
	plain := s.write("plain", "-- a.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n")
	s.wantText(s.exits(2, "apply", "app", chart), "-r app")
	s.wantText(s.exits(2, "apply", chart, plain), "no other path")
	s.wantText(s.exits(2, "apply", plain, "--set", "a=1"), "--set is for a chart")
	s.wantText(s.exits(2, "apply", "nowhere/shop", "--version", "1"), "--repo")
	s.wantText(s.exits(2, "apply", chart), "shop/templates/a.yaml:5: give a")
	table := s.chart("2.0.0", configMap("a", "1")+"-- values.yaml --\ndb: {login: {password: hunter2}}\n")
	if out := s.exits(0, "graph", table, "--set", "db.login=x", "--debug"); strings.Contains(out, "hunter2") || !strings.Contains(out, "shop.db.login") {
		t.Errorf("Helm's warning is missing, or shows a value:\n%s", out)
	}
	if records := s.kubectl("get", "secrets,configmaps", "-l", "owner=helm", "-o", "name"); records != "" {
		t.Errorf("a refusal wrote %s", records)
	}
}
