package kustomize_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/kustomize"
)

type files map[string]string

const (
	settings = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n"
	secret   = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: hunter2\n"
)

// load writes the files into a new working directory and loads path.
func load(t *testing.T, tree files, path string, opts kustomize.Options) (resource.Set, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range tree {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return resource.Load([]string{path}, resource.LoadOptions{
		Kustomize: func(dir string) ([]byte, error) { return kustomize.Build(dir, opts) },
	})
}

func TestBuildsWhatKustomizeBuilds(t *testing.T) {
	set, err := load(t, files{
		"base/kustomization.yaml": "resources: [web.yaml]\ncommonLabels: {app: web}\nlabels: [{pairs: {app: old, tier: front}}]\n" +
			"configMapGenerator: [{name: conf, files: [web.yaml], literals: ['url=https://x/?a=<b>']}]\n",
		"base/web.yaml": "apiVersion: apps/v1\r\nkind: Deployment\r\nmetadata: {name: web}\r\nspec:\r\n  template:\r\n    spec:\r\n" +
			"      containers: [{name: web, image: web}]\r\n      volumes: [{name: conf, configMap: {name: conf, defaultMode: 0644}}]\r\n",
		"prod/kustomization.yaml": "bases: [../base]\nnamespace: prod\nimageTags: [{name: web, newTag: '2'}]\n" +
			"patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/replicas, value: 3}'}]\n",
	}, "prod", kustomize.Options{})
	if err != nil {
		t.Fatal(err)
	}
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "prod")
	if err != nil {
		t.Fatal(err)
	}
	text, _ := objects.AsYaml()
	want, err := resource.Read("reference", strings.NewReader(string(text)))
	if err != nil || len(want.Resources) != 2 || len(set.Resources) != 2 {
		t.Fatalf("got %d objects, kustomize %d (%v)", len(set.Resources), len(want.Resources), err)
	}
	for i, source := range []string{"base/web.yaml", "base/kustomization.yaml"} {
		if diff := cmp.Diff(want.Resources[i].Object, set.Resources[i].Object); diff != "" {
			t.Error(diff)
		}
		if got := set.Resources[i].Source.String(); got != source {
			t.Errorf("source %s, want %s", got, source)
		}
	}
}

func TestNestedKustomizations(t *testing.T) {
	overlay := func(name string) string { return "namePrefix: " + name + "-\nresources: [../base]\n" }
	const component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnameSuffix: -x\n"
	for name, tc := range map[string]struct {
		more       files
		path, want string
	}{
		"beside raw manifests": {files{"raw.yaml": secret}, ".", "db settings"},
		"base and one overlay": {files{"prod/kustomization.yaml": overlay("prod")}, ".", "prod-settings"},
		"named by its file":    {files{"prod/kustomization.yaml": overlay("prod")}, "prod/kustomization.yaml", "prod-settings"},
		"unused component":     {files{"c/kustomization.yaml": component}, ".", "settings"},
		"two overlays": {
			files{"dev/kustomization.yaml": overlay("dev"), "prod/kustomization.yaml": overlay("prod")}, ".",
			"prod/kustomization.yaml: this and dev/kustomization.yaml are overlays of one base, and so probably alternatives; name the directory of each overlay that you want",
		},
		"shared component": {files{
			"c/kustomization.yaml": component,
			"a/kustomization.yaml": "resources: [../base]\ncomponents: [../c]\n",
			"b/kustomization.yaml": "resources: [s.yaml]\ncomponents: [../c]\n", "b/s.yaml": secret,
		}, ".", "settings-x db-x"},
		"UTF-16": {files{"base/settings.yaml": "\xff\xfe" + strings.Join(strings.Split(settings, ""), "\x00") + "\x00"}, ".", "settings"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := files{"base/kustomization.yaml": "resources: [settings.yaml]\n", "base/settings.yaml": settings, "base/unlisted.yaml": "a: b\n"}
			for name, text := range tc.more {
				tree[name] = text
			}
			set, err := load(t, tree, tc.path, kustomize.Options{})
			var got []string
			for _, r := range set.Resources {
				got = append(got, r.ID.Name)
			}
			if err != nil {
				got = append(got, err.Error())
			}
			if strings.Join(got, " ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestRemoteNeedsConsent(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = fmt.Fprint(w, settings)
	}))
	defer server.Close()
	const patcher = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\n"
	for _, field := range []string{
		"resources: [URL]", "bases: [URL]", "Resources: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]",
		"openapi: {path: URL}", "patches: [{path: URL}]", "patchesStrategicMerge: [URL]",
		"patchesJson6902: [{path: URL, target: {name: a}}]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [key=URL]}]", "configMapGenerator: [{name: a, env: URL}]",
		"secretGenerator: [{name: a, envs: [URL]}]", "generators: [URL]", "validators: [URL]", "transformers: [URL]",
		"transformers: [plugin.yaml]", "transformers: [../plugins]",
		"transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: URL}']",
	} {
		t.Run(field, func(t *testing.T) {
			url := server.URL + "/settings.yaml"
			tree := files{
				"top/kustomization.yaml":     "resources: [../base]\n",
				"base/kustomization.yaml":    strings.ReplaceAll(field, "URL", url),
				"base/plugin.yaml":           patcher + "path: " + url + "\n",
				"plugins/kustomization.yaml": "resources: [p.yaml]\npatches: [{target: {name: p}, patch: '- {op: add, path: /path, value: \"" + url + "\"}'}]\n",
				"plugins/p.yaml":             patcher,
			}
			requests.Store(0)
			_, err := load(t, tree, "top", kustomize.Options{})
			if !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), "is remote") || requests.Load() != 0 {
				t.Errorf("%d requests, error %v", requests.Load(), err)
			}
		})
	}
	set, err := load(t, files{"kustomization.yaml": "resources: [" + server.URL + "/a.yaml]\n"}, ".", kustomize.Options{AllowRemote: true})
	if err != nil || len(set.Resources) != 1 || set.Resources[0].Source.File != "kustomization.yaml" {
		t.Errorf("with consent: %v, %v", set, err)
	}
}

func TestEmptyFileOfResourcesIsAGap(t *testing.T) {
	set, err := load(t, files{"k/kustomization.yaml": "resources: [a.yaml, db.yaml]\n", "k/a.yaml": settings, "k/db.yaml": ""}, "k", kustomize.Options{})
	if got := resource.GapsOf(set.Resources).Paths(); err != nil || !cmp.Equal(got, []string{"k/db.yaml"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	const envs, sopsValue = "secretGenerator: [{name: a, envs: [s.yaml]}]\n", "ENC[AES256_GCM,data:hunter2,iv:AAAA,tag:AAAA,type:str]"
	for name, tc := range map[string]struct {
		kustomization, file, want string
	}{
		"missing file":              {"resources:\n- s.yaml\n- gone.yaml\n", secret, `kustomization.yaml:3: "gone.yaml" does not exist`},
		"syntax":                    {"resources: [s.yaml]\n", secret + "  token: *hunter2\n", "s.yaml:7: an alias"},
		"repeated key":              {"resources: [s.yaml]\n", secret + "  password: hunter2\n", `s.yaml:7: key "password" is given twice`},
		"unknown field":             {"resourcez: [s.yaml]\n", secret, `unknown field "resourcez"`},
		"empty":                     {"# nothing\n", secret, "is empty"},
		"cycle":                     {"resources: [.]\n", secret, "cycle"},
		"chart":                     {"helmCharts: [{name: a}]\n", secret, "kustomization.yaml:1: planrun does not run Helm"},
		"literal":                   {"secretGenerator: [{name: a, literals: [a=hunter2, hunter2]}]\n", secret, "a literal is not KEY=VALUE"},
		"inline patch":              {"patches: [{patch: 'password: hunter2'}]\n", secret, "unable to parse SM or JSON patch"},
		"inline alias":              {"patches:\n- patch: |\n    kind: Secret\n    data: &a {k: *a}\n", secret, "kustomization.yaml:4: in an inline patch"},
		"inline alias, deprecated":  {"patchesStrategicMerge: ['data: &a {k: *a}']\n", secret, "contain itself"},
		"inline alias in a plugin":  {"transformers: ['data: &a {k: *a}']\n", secret, "contain itself"},
		"alias in a plugin's patch": {"transformers: [s.yaml]\n", "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npatch: 'a: &a [*a]'\n", "s.yaml:4: in an inline patch"},
		"alias in a patch file":     {"patches: [{path: s.yaml}]\n", secret + "data: &a {k: *a}\n", "s.yaml:7: nested deeper"},
		"tag in a patch":            {"patches: [{patch: 'stringData: {k: !hunter2 }'}]\n", secret, "YAML tag"},
		"env file in Latin-1":       {envs, "A=b\nPW=hunter2\xfc\n", "s.yaml:2: this line is not UTF-8"},
		"env value of two lines":    {envs, "KEY=a\nhunter2/+=\n", "s.yaml:2: this line is not KEY=VALUE"},
		"long env line":             {envs, "A=" + strings.Repeat("hunter2", 10_000) + "\nB=b\n", "s.yaml:1: kustomize reads no line"},
		"encrypted env file":        {envs, "PW=" + sopsValue, "s.yaml: this file is encrypted with SOPS"},
		"encrypted generator file":  {"secretGenerator: [{name: a, files: [s.yaml]}]\n", "pw: " + sopsValue, `"s.yaml" is encrypted with SOPS`},
		"no name":                   {"resources: [s.yaml]\n", "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}\n", "missing metadata.name"},
		"replacement": {
			"resources: [s.yaml]\nreplacements: [{source: {kind: Secret, fieldPath: stringData.password, options: {delimiter: x, index: 4}}, targets: [{select: {kind: Secret}}]}]\n",
			secret, "out of bounds",
		},
		"annotation": {"resources: [s.yaml]\ncommonAnnotations: {planrun.dev/wieght: '1'}\n", secret, "s.yaml: Secret db: annotation planrun.dev/wieght"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, files{"kustomization.yaml": tc.kustomization, "s.yaml": tc.file}, ".", kustomize.Options{})
			if !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q and no secret", err, tc.want)
			}
		})
	}
}
