package render_test

import (
	"fmt"
	"image/png"
	"strings"
	"testing"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
)

// large makes a plan of about n operations in a shape that is hard in its own way.
func large(shape string, n int) *plan.Plan {
	s := newSketch()
	last := s.barrier("start")
	var readies []string
	for i := range n / 2 {
		of := id([]string{"Deployment", "Service", "ConfigMap"}[i%3], fmt.Sprint("team-", i%7), fmt.Sprint("app-", i))
		after := []string{last}
		switch shape {
		case "namespaces":
			of.Namespace = of.Name
		case "kinds":
			of.Kind = fmt.Sprint("Kind", i)
		case "tangle":
			for k := 1; k <= min(i, 4); k++ {
				after = append(after, readies[(i*i*7919+k*104729)%(i+k)%i])
			}
		}
		_, ready := s.create(of, after...)
		readies = append(readies, ready)
		switch {
		case shape == "chain":
			last = ready
		case shape == "waves" && i%100 == 99:
			last = s.barrier(fmt.Sprint("wave ", i), readies[i-99:]...)
		}
	}
	s.barrier("end", readies...)
	return s.Plan
}

func TestLargePlansAreFolded(t *testing.T) {
	for shape, n := range map[string]int{"chain": 50000, "waves": 10000, "namespaces": 4000, "kinds": 4000, "tangle": 4000} {
		p := large(shape, n)
		if size := len(graph(t, p, render.GraphOptions{})); size > 250*n {
			t.Errorf("%s: a text tree of %d bytes for %d operations", shape, size, n)
		}
		if svg := graph(t, p, render.GraphOptions{Format: render.SVG}); !strings.Contains(svg, "folded into groups") || len(svg) > 2<<20 {
			t.Errorf("%s: an SVG of %d bytes, or one that does not say that it is folded", shape, len(svg))
		}
		if chart := graph(t, p, render.GraphOptions{Format: render.Mermaid}); len(chart) > 50000 || strings.Count(chart, "> n") > 500 {
			t.Errorf("%s: more than Mermaid draws", shape)
		}
	}
}

func TestFoldingSparesTheFailure(t *testing.T) {
	p := large("waves", 4000)
	svg := graph(t, p, render.GraphOptions{Format: render.SVG, Result: p.Simulate("create Deployment team-5/app-999")})
	if !strings.Contains(svg, ">app-999<") || strings.Contains(svg, ">app-996<") {
		t.Error("the failed node should be drawn by itself, and its like in a group")
	}
}

func TestPNGSizeIsCapped(t *testing.T) {
	config, err := png.DecodeConfig(strings.NewReader(graph(t, large("namespaces", 1100), render.GraphOptions{Format: render.PNG})))
	if pixels := config.Width * config.Height; err != nil || pixels > 10_000_000 || pixels < 10_000_000*9/10 {
		t.Errorf("%d×%d, %v", config.Width, config.Height, err)
	}
}

func BenchmarkLarge(b *testing.B) {
	for _, shape := range []string{"chain", "waves", "namespaces", "tangle"} {
		for _, n := range []int{500, 50000} {
			p := large(shape, n)
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				for b.Loop() {
					graph(b, p, render.GraphOptions{Format: render.SVG})
				}
			})
		}
	}
}
