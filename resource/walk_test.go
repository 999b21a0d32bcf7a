package resource_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/planrun/planrun/resource"
)

// tree makes a working directory; a content of "-> target" is a symbolic link.
func tree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		err := os.MkdirAll(filepath.Dir(name), 0o750)
		if target, link := strings.CutPrefix(text, "-> "); link {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(text), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// outline gives the files that objects came from, then "?" and "!" before warnings and problems.
func outline(set resource.Set, err error) []string {
	var lines []string
	for _, r := range set.Resources {
		lines = append(lines, r.Source.File)
	}
	for _, w := range set.Warnings {
		lines = append(lines, "?"+w.String())
	}
	problems, _ := errors.AsType[resource.Problems](err)
	for _, p := range problems {
		lines = append(lines, "!"+p.String())
	}
	return lines
}

func checkOutline(t *testing.T, got []string, want ...string) {
	t.Helper()
	ok := len(got) == len(want)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.HasPrefix(got[i], want[i])
	}
	if !ok {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDirectories(t *testing.T) {
	for name, tc := range map[string]struct {
		files map[string]string
		want  []string
	}{
		"extensions": {
			map[string]string{"a.yml": yamlB, "b.YAML": yamlB, "c/d.json": jsonB, "e.jsonl": jsonB, "empty.yaml": ""},
			[]string{"a.yml", "b.YAML", "c/d.json", "e.jsonl"},
		},
		"passed over": {map[string]string{
			"README.md": yamlB, ".git/a.yaml": "[", ".a.yaml.swp": "[", "._a.yaml": "\x00", "a.yaml~": yamlB, "#a.yaml#": yamlB,
			"a.yaml.orig": yamlB, "a.yaml.bak": yamlB, "LICENSE": "text", "logo.png": "\x00", ".#a.yaml": "-> nowhere",
		}, nil},
		"manifest under another name": {map[string]string{"a.yaml.txt": yamlB}, []string{"?a.yaml.txt: passed over"}},
		"mounted ConfigMap": {
			map[string]string{"..2024/a.yaml": yamlB, "..2024/sub/b.yaml": yamlB, "..data": "-> ..2024", "a.yaml": "-> ..data/a.yaml", "sub": "-> ..data/sub"},
			[]string{"a.yaml", "sub/b.yaml"},
		},
		"loops":        {map[string]string{"d/a.yaml": yamlB, "d/up": "-> ..", "d/self": "-> .", "e": "-> d"}, []string{"d/a.yaml"}},
		"broken links": {map[string]string{"a.yaml": "-> gone", "b.yaml": "-> b.yaml", "c.md": "-> gone"}, []string{"!a.yaml: this symbolic link", "!b.yaml: cannot be read"}},
		"chart": {
			map[string]string{"Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0\n", "values.yaml": "a: 1\n", "templates/a.yaml": "{{ a }}"},
			[]string{"!Chart.yaml: this is a Helm chart's", "!values.yaml:1: this looks like Helm values"},
		},
		"kustomization without a builder": {
			map[string]string{"k/kustomization.yaml": "resources: [a.yaml]\n", "k/a.yaml": "["},
			[]string{"!k/kustomization.yaml: this directory is a kustomization"},
		},
		"Flux's Kustomization": {
			map[string]string{"kustomization.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\n", "z.yaml": yamlB},
			[]string{"kustomization.yaml", "z.yaml"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree(t, tc.files)
			checkOutline(t, outline(resource.Load([]string{"."}, resource.LoadOptions{})), tc.want...)
			checkOutline(t, outline(resource.LoadFS(os.DirFS("."))), tc.want...)
		})
	}
}

func TestPaths(t *testing.T) {
	tree(t, map[string]string{".hidden": yamlB, "huge.yaml": ""})
	if err := os.Truncate("huge.yaml", 256<<20+1); err != nil {
		t.Fatal(err)
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	if _, err := w.WriteString(yamlB); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot fill the pipe")
	}
	pipe := fmt.Sprintf("/dev/fd/%d", r.Fd())
	opts := resource.LoadOptions{Stdin: strings.NewReader(yamlB)}
	checkOutline(t, outline(resource.Load([]string{".hidden", "-", pipe}, opts)), ".hidden", "stdin", pipe)
	checkOutline(t, outline(resource.Load([]string{"gone", "", "https://host.invalid/a.yaml"}, opts)),
		"!gone: cannot be read", "!a path is empty", "!https://host.invalid/a.yaml: planrun does not download")
	checkOutline(t, outline(resource.Load([]string{"huge.yaml"}, opts)), "!huge.yaml: the input is larger than the limit of 256 MiB")
	checkOutline(t, outline(resource.LoadFS(fstest.MapFS{"d/a.yaml": {Data: []byte(yamlB)}, "b.yaml": {Data: []byte("[")}}, "./d/")), "d/a.yaml")
}

func TestGapsExplainOnlyWhatTheyMayHold(t *testing.T) {
	type files = map[string]string
	// The last revision took the Secret s from m/sub/db.yaml.
	gone := resource.Resource{ID: resource.ID{Kind: "Secret", Name: "s"}, Source: resource.Source{File: "m/sub/db.yaml"}}
	for name, tc := range map[string]struct {
		files       files
		paths, want string
	}{
		"removed":                   {files{"m/README.md": secret, "m/db.md": "", "m/docs/.keep": ""}, "m", ""},
		"emptied":                   {files{"m/sub/db.yaml": "# failed\n"}, "m", "m/sub/db.yaml holds no object"},
		"another suffix":            {files{"m/sub/db.yaml.tmpl": "{{ a }}"}, "m", "m/sub/db.yaml.tmpl was passed over"},
		"another name and suffix":   {files{"m/sub/db.yaml": yamlB, "m/keys.txt": secret}, "m", "m/keys.txt was passed over"},
		"another manifest":          {files{"m/keys.txt": yamlB}, "m", ""},
		"put aside":                 {files{"m/sub/db.yaml.bak": secret, "m/sub/b.yaml": yamlB}, "m", "m/sub/db.yaml.bak was passed over"},
		"edited, with copies":       {files{"m/sub/db.yaml": yamlB, "m/sub/db.yaml.bak": secret, "m/sub/db.yaml.in": secret}, "m", ""},
		"in a hidden directory":     {files{"m/.old/db.yaml": secret}, "m", "m/.old/db.yaml was passed over"},
		"its directory is hidden":   {files{"m/.sub/README": ""}, "m", "m/.sub was passed over"},
		"its directory is empty":    {files{"m/sub/.git": ""}, "m", "m/sub holds no object"},
		"dangling link":             {files{"m/db.link": "-> gone"}, "m", "m/db.link is a link that leads nowhere"},
		"named file is empty":       {files{"tmp.1": ""}, "m tmp.1", "tmp.1 holds no object"},
		"named directory is empty":  {files{"out/README": ""}, "m out", "out holds no object"},
		"edited, beside empty file": {files{"m/sub/db.yaml": yamlB, "tmp.1": ""}, "m tmp.1", ""},
		"pipe is empty":             {files{"m/sub/db.yaml": yamlB}, "m -", "stdin holds no object"},
		"kustomization builds none": {files{"m/k/kustomization.yaml": "resources: []"}, "m", "m/k/kustomization.yaml holds no object"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.files["m/a.yaml"] = yamlA
			tree(t, tc.files)
			set, err := resource.Load(strings.Fields(tc.paths), resource.LoadOptions{
				Stdin: strings.NewReader(""), Kustomize: func(string) ([]byte, error) { return nil, nil },
			})
			if err != nil {
				t.Fatal(err)
			}
			gaps := resource.GapsOf(append(mustRead(t, pod), set.Resources...))
			if gap, _ := gaps.Explain(gone, nil); strings.TrimSpace(gap.Path+" "+gap.Cause) != tc.want {
				t.Errorf("got %+v, want %q", gap, tc.want)
			}
			if gap, ok := gaps.Explain(gone, gaps.Paths()); ok {
				t.Errorf("%s was a gap in the last revision too, and still counts", gap.Path)
			}
		})
	}
}

func TestCorpusLoads(t *testing.T) {
	const bundles = "../../shared/corpus/bundles"
	if _, err := os.Stat(bundles); err != nil {
		t.Skip("no corpus at ../shared/corpus")
	}
	for bundle, objects := range map[string]int{
		"bookinfo": 14, "online-boutique": 35, "argo-cd": 59, "podinfo-chart": 17, "ingress-nginx-chart": 18,
		"cert-manager-chart": 50, "kube-prometheus": 131, "argo-waves-hooks": 7, "kapp-resource-ordering": 5,
	} {
		loaded, loadErr := resource.Load([]string{filepath.Join(bundles, bundle)}, resource.LoadOptions{})
		set, err := resource.Resolve(loaded.Resources, "shop", nil)
		if err = errors.Join(loadErr, err); err != nil || len(set.Resources) != objects || len(loaded.Warnings)+len(set.Warnings) > 0 {
			t.Errorf("%s: %d objects, want %d; %v %v %v", bundle, len(set.Resources), objects, err, loaded.Warnings, set.Warnings)
		}
	}
}
