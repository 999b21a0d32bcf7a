package builder_test

import (
	"fmt"
	"testing"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/resource"
)

// shapes give the ith object of a release; each object makes two operations.
var shapes = []struct {
	name string
	doc  func(i int) string
}{
	{"wide", func(i int) string {
		if i%2 == 0 {
			return doc(fmt.Sprint("ConfigMap/c", i), "data: {key: value}")
		}
		return doc(fmt.Sprint("Deployment/d", i), mounts(fmt.Sprint("c", i-1)))
	}},
	{"deep", func(i int) string {
		if i == 0 {
			return doc("ConfigMap/c0")
		}
		return doc(fmt.Sprint("ConfigMap/c", i), after(fmt.Sprint("ConfigMap/c", i-1)))
	}},
	{"barriers", func(i int) string {
		if i%2 == 0 {
			return doc(fmt.Sprint("NetworkPolicy/p", i), wave(i/100))
		}
		return doc(fmt.Sprint("Deployment/d", i), wave(i/100), pods("x", ""))
	}},
	{"tangled", func(i int) string {
		if i%2 == 0 {
			return doc(fmt.Sprint("ConfigMap/c", i), after(fmt.Sprint("Deployment/d", i+1)))
		}
		return doc(fmt.Sprint("Deployment/d", i), mounts(fmt.Sprint("c", i-1)))
	}},
}

func shaped(b *testing.B, shape, objects int) []resource.Resource {
	docs := make([]string, objects)
	for i := range docs {
		docs[i] = shapes[shape].doc(i)
	}
	return newWorld(b).resolve(load(b, docs...))
}

func measure(b *testing.B, build func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := build(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkInstall(b *testing.B) {
	for shape := range shapes {
		for _, operations := range []int{5_000, 50_000} {
			b.Run(fmt.Sprintf("%s/%d", shapes[shape].name, operations), func(b *testing.B) {
				in := builder.Input{Name: "app", Namespace: "shop", Resources: shaped(b, shape, operations/2)}
				measure(b, func() error { _, err := builder.Deploy(in); return err })
			})
		}
	}
}

func BenchmarkThousandObjects(b *testing.B) {
	w, app := newWorld(b), shaped(b, 0, 1000)
	install := w.input(app, nil)
	w.deploy(app)
	repeat, uninstall := w.input(app, nil), w.input(w.stored(w.newest()), nil)
	b.Run("install", func(b *testing.B) { measure(b, func() error { _, err := builder.Deploy(install); return err }) })
	b.Run("no-op", func(b *testing.B) { measure(b, func() error { _, err := builder.Deploy(repeat); return err }) })
	b.Run("uninstall", func(b *testing.B) { measure(b, func() error { _, err := builder.Uninstall(uninstall); return err }) })
}
