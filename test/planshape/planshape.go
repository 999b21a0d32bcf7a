// Package planshape makes plans of a given shape, for tests and benchmarks.
package planshape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Parse reads words such as "a>b>c" and "d". The first letter of an id gives its
// kind: w waits, x is a barrier, and any other creates.
func Parse(text string) *plan.Plan {
	p := &plan.Plan{}
	seen := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		ids := strings.Split(word, ">")
		for i, id := range ids {
			if !seen[id] {
				seen[id] = true
				op := operation.Operation{ID: id, Kind: operation.Create}
				switch id[0] {
				case 'w':
					op.Kind = operation.TrackReadiness
				case 'x':
					op.Kind = operation.Barrier
				}
				p.Operations = append(p.Operations, op)
			}
			if i > 0 {
				p.Edges = append(p.Edges, plan.Edge{From: ids[i-1], To: id, Reason: id + " needs " + ids[i-1]})
			}
		}
	}
	return p
}

// Benchmark measures f on wide, deep and barrier-divided plans of 5,000 and
// 50,000 operations.
func Benchmark(b *testing.B, f func(p *plan.Plan) error) {
	for _, shape := range []string{"wide", "deep", "barriers"} {
		for _, size := range []int{5000, 50000} {
			b.Run(fmt.Sprintf("%s/%d", shape, size), func(b *testing.B) {
				p := large(shape, size)
				b.ReportAllocs()
				for b.Loop() {
					if err := f(p); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// large has a write and a wait for each object, and a barrier after every 50 of
// them if the shape asks for it.
func large(shape string, size int) *plan.Plan {
	p := &plan.Plan{}
	add := func(kind operation.Kind, id resource.ID, after ...string) string {
		name := fmt.Sprintf("%s/%s/%d", kind, id, len(p.Operations))
		p.Operations = append(p.Operations, operation.Operation{ID: name, Kind: kind, Resource: id})
		for _, from := range after {
			p.Edges = append(p.Edges, plan.Edge{From: from, To: name, Reason: "the shape says so"})
		}
		return name
	}
	gate := add(operation.RecordRelease, resource.ID{})
	var open []string
	for len(p.Operations) < size-2 {
		id := resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("app-", len(p.Operations))}
		open = append(open, add(operation.TrackReadiness, id, add(operation.Create, id, gate)))
		switch {
		case shape == "deep":
			gate, open = open[0], nil
		case shape == "barriers" && len(open) == 50:
			gate, open = add(operation.Barrier, resource.ID{}, open...), nil
		}
	}
	add(operation.RecordRelease, resource.ID{}, append(open, gate)...)
	return p
}
