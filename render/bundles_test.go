package render_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

const corpus = "../../shared/corpus/bundles"

func install(t testing.TB, set resource.Set, name, namespace string) *plan.Plan {
	t.Helper()
	p, err := builder.Deploy(builder.Input{Name: name, Namespace: namespace, Resources: set.Resources})
	check(t, err)
	return p
}

func bundle(t testing.TB, name string) *plan.Plan {
	t.Helper()
	if _, err := os.Stat(corpus); err != nil {
		t.Skipf("the corpus is not at %s", corpus)
	}
	set, err := resource.Load([]string{filepath.Join(corpus, name)}, resource.LoadOptions{})
	check(t, err)
	return install(t, set, name, "default")
}

func TestShopPictureIsCurrent(t *testing.T) {
	set, err := resource.LoadFS(os.DirFS(".."), "examples/shop/v1")
	check(t, err)
	golden(t, "../docs/images/shop.svg", graph(t, install(t, set, "shop", "shop"), render.GraphOptions{Format: render.SVG}))
}

func TestCorpusPicturesAreWholeAndFitAScreen(t *testing.T) {
	bundles, err := os.ReadDir(corpus)
	if err != nil {
		t.Skipf("the corpus is not at %s", corpus)
	}
	for _, dir := range bundles {
		t.Run(dir.Name(), func(t *testing.T) {
			p := bundle(t, dir.Name())
			svg := graph(t, p, render.GraphOptions{Format: render.SVG})
			var width, height int
			_, err := fmt.Sscanf(svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"`, &width, &height)
			check(t, err)
			if width > 2800 || height > width*5/4 || width > height*5 {
				t.Errorf("the picture is %d×%d", width, height)
			}
			for _, c := range p.Changes {
				if !strings.Contains(svg, "<title>"+c.Resource.String()+"\n") {
					t.Errorf("%s is not drawn", c.Resource)
				}
			}
		})
	}
}

func BenchmarkKubePrometheus(b *testing.B) {
	p := bundle(b, "kube-prometheus")
	for _, format := range []render.Format{render.SVG, render.HTML, render.PNG} {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				graph(b, p, render.GraphOptions{Format: format})
			}
		})
	}
}
