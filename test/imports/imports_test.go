// Package imports_test keeps the imports between planrun's packages one-way.
package imports_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/planrun/planrun/"

// A layer is a top-level folder with all that lies below it. Its limits also bind
// whatever it imports from internal/.
type layer struct {
	// uses lists the other layers that it may depend on.
	uses string
	// avoids lists import paths that it must not depend on, however indirectly.
	avoids []string
	// neverImports lists import paths that only other layers and libraries may import for it.
	neverImports []string
}

const upToPlan = "resource readiness release operation plan"

var (
	testOnly = []string{"test", "github.com/rogpeppe/go-internal/testscript", "go.uber.org/goleak", "pgregory.net/rapid"}
	cluster  = []string{"k8s.io/client-go", "k8s.io/cli-runtime"}
	cli      = []string{"github.com/spf13/cobra", "k8s.io/cli-runtime", "github.com/charmbracelet", "charm.land", "github.com/muesli"}
	drawing  = []string{"github.com/goccy/go-graphviz", "github.com/tetratelabs/wazero", "golang.org/x/image"}
	heavy    = slices.Concat(cli, drawing, []string{"resource/kustomize", "sigs.k8s.io/kustomize", "resource/chart", "helm.sh"})
	pure     = slices.Concat(cluster, heavy)
	// client-go links x/term for credential plugins.
	terminal = []string{"golang.org/x/term"}
)

var layers = map[string]layer{
	"resource":           {avoids: pure},
	"resource/kustomize": {uses: "resource", avoids: slices.Concat(cluster, drawing)},
	"resource/chart":     {uses: "resource", neverImports: []string{"k8s.io/client-go", "helm.sh/helm/v4/pkg/action", "helm.sh/helm/v4/pkg/kube"}},
	"readiness":          {uses: "resource", avoids: pure},
	"release":            {uses: "resource", avoids: pure},
	"operation":          {uses: "resource release", avoids: pure},
	"plan":               {uses: upToPlan, avoids: pure},
	"builder":            {uses: upToPlan, avoids: pure},
	"executor":           {uses: upToPlan, avoids: pure, neverImports: []string{"k8s.io"}},
	"render":             {uses: upToPlan, avoids: cluster},
	"kube":               {uses: upToPlan + " builder", avoids: heavy, neverImports: terminal},
	"deploy":             {uses: upToPlan + " builder executor kube", avoids: heavy, neverImports: terminal},
	"stack":              {uses: upToPlan + " builder executor kube deploy resource/kustomize resource/chart", neverImports: slices.Concat(cli, terminal, []string{"helm.sh"})},
	"cmd": {
		uses:         upToPlan + " builder executor kube deploy stack render resource/kustomize resource/chart",
		neverImports: []string{"kube", "helm.sh"},
	},
}

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

// layerOf returns "" for a library, and for a package in the top-level internal/.
func layerOf(path string) string {
	best := ""
	for name := range layers {
		if within(path, name) && len(name) > len(best) {
			best = name
		}
	}
	return best
}

// graph holds each package's imports. Our own paths lack the module's prefix.
type graph map[string][]string

// breaches returns, for each forbidden dependency, the chain of imports that leads to it.
func (g graph) breaches() []string {
	var found []string
	for _, start := range slices.Sorted(maps.Keys(g)) {
		name := layerOf(start)
		if name == "" {
			continue
		}
		rule, seen := layers[name], map[string]bool{}
		var walk func(chain []string, own bool)
		walk = func(chain []string, own bool) {
			for _, next := range g[chain[len(chain)-1]] {
				chain, other := append(slices.Clip(chain), next), layerOf(next)
				wrongWay := other != "" && other != name && !slices.Contains(strings.Fields(rule.uses), other)
				if wrongWay || within(next, rule.avoids...) || within(next, testOnly...) || own && within(next, rule.neverImports...) {
					found = append(found, strings.Join(chain, " -> "))
				} else if stillOwn := own && (other == name || within(next, "internal")); stillOwn || !seen[next] {
					seen[next] = true
					walk(chain, stillOwn)
				}
			}
		}
		walk([]string{start}, true)
	}
	return found
}

func TestImportsAreOneWay(t *testing.T) {
	const format = `{{if not .Standard}}{{.ImportPath}}{{range .Imports}} {{.}}{{end}}{{end}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-deps", "-f", format, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	g, present := graph{}, map[string]bool{}
	for line := range strings.Lines(string(out)) {
		var paths []string
		for _, path := range strings.Fields(line) {
			if own, ok := strings.CutPrefix(path, module); ok || !within(path, "internal", "cmd") {
				paths = append(paths, own)
			}
		}
		g[paths[0]], present[layerOf(paths[0])] = paths[1:], true
		if strings.HasPrefix(line, module) && layerOf(paths[0]) == "" && !within(paths[0], "internal", "hack", "test", "examples", "docs") {
			t.Errorf("%s is in no layer: give it one in this test", paths[0])
		}
	}
	for name := range layers {
		if !present[name] {
			t.Errorf("layer %s has no packages", name)
		}
	}
	for _, chain := range g.breaches() {
		t.Errorf("forbidden import: %s", chain)
	}
}

func TestBreachesAreFound(t *testing.T) {
	for want, g := range map[string]graph{
		"resource -> plan":                            {"resource": {"plan"}},
		"builder -> internal/x -> kube":               {"builder": {"plan", "internal/x"}, "internal/x": {"kube"}},
		"plan -> lib.test/a -> k8s.io/client-go/rest": {"plan": {"lib.test/a"}, "lib.test/a": {"k8s.io/client-go/rest"}},
		"deploy -> resource/kustomize":                {"deploy": {"resource", "resource/kustomize"}},
		"cmd/planrun -> kube":                         {"cmd/planrun": {"deploy", "kube"}, "deploy": {"kube"}},
		"kube -> test/proxy":                          {"kube": {"test/proxy"}},
	} {
		if got := g.breaches(); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
