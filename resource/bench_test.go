package resource_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/planrun/planrun/resource"
)

const (
	benchYAML = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c%d\n  labels:\n    app: shop\n  annotations:\n    planrun.dev/after: Job/migrate\ndata:\n  url: postgres://db:5432/shop\n  level: info\n"
	benchJSON = "---\n" + `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d","labels":{"app":"shop"},"annotations":{"planrun.dev/after":"Job/migrate"}},"data":{"url":"postgres://db:5432/shop","level":"info"}}` + "\n"
)

func many(form string, from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, form, i)
	}
	return text.String()
}

func BenchmarkLoad(b *testing.B) {
	for _, shape := range []struct {
		name, form string
		perFile    int
	}{{"yaml", benchYAML, 50_000}, {"files", benchYAML, 10}, {"json", benchJSON, 50_000}} {
		for _, n := range []int{5_000, 50_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, n), func(b *testing.B) {
				files := fstest.MapFS{}
				for i := 0; i < n; i += shape.perFile {
					files[fmt.Sprintf("%d.yaml", i)] = &fstest.MapFile{Data: []byte(many(shape.form, i, min(i+shape.perFile, n)))}
				}
				b.ReportAllocs()
				for b.Loop() {
					if set, err := resource.LoadFS(files); err != nil || len(set.Resources) != n {
						b.Fatal(len(set.Resources), err)
					}
				}
			})
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	for _, n := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			resources := mustRead(b, many(benchJSON, 0, n))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := resource.Resolve(resources, "shop", nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkRefuse shows, in B/op, an upper bound on the memory that refusing an input needs.
func BenchmarkRefuse(b *testing.B) {
	for name, text := range map[string]string{
		"flow list of 4 MiB":    yamlB + "a: [" + strings.Repeat("1,", 2<<20) + "]",
		"too many documents":    many(benchYAML, 0, 200_001),
		"too many List items":   "kind: List\nitems:\n" + strings.Repeat("- "+jsonB+"\n", 200_001),
		"too many JSON objects": strings.Repeat(jsonB+"\n", 200_001),
		"too many bytes":        strings.Repeat("#", 257<<20),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := read(text); err == nil || !strings.Contains(err.Error(), "the limit of") {
					b.Fatal(err)
				}
			}
		})
	}
}
