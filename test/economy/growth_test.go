package economy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// cost runs the program, and reports its time and peak memory.
func cost(b *testing.B, c *testbed.Cluster, succeeds bool, stdin string, args ...string) {
	b.Helper()
	measure, path := filepath.Join(testbed.Root(b), "bin", "measure"), filepath.Join(b.TempDir(), "figures")
	if _, err := os.Stat(measure); err != nil {
		b.Skip("bin/measure is built by make bench")
	}
	cmd := c.Command(b.Context(), measure, append([]string{path, "10m", testbed.Binary(b)}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	var figures struct {
		Seconds, CPU, MiB float64
		OK                bool
	}
	if data, _ := os.ReadFile(path); err != nil || json.Unmarshal(data, &figures) != nil || figures.OK != succeeds {
		b.Fatalf("%v: %s", err, out[max(0, len(out)-2000):])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figures.Seconds, "s")
	b.ReportMetric(figures.CPU, "cpu-s")
	b.ReportMetric(figures.MiB, "MiB")
}

// bulk is 9 MB of ConfigMaps that compress as CRDs do, to about a tenth.
func bulk(version int) string {
	var text strings.Builder
	for i := range 18 {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: bulk%d}, data: {version: v%d", i, version)
		for j := range 50 {
			fmt.Fprintf(&text, ", k%d: %q", j, strings.Repeat(noise(100*i+j, 1000), 10))
		}
		text.WriteString("}}\n")
	}
	return text.String()
}

func succeed(b *testing.B, c *testbed.Cluster, stdin string, args ...string) {
	b.Helper()
	if out := c.Run(b, stdin, testbed.Binary(b), args...); out.Code != 0 {
		b.Fatal(out.Stderr)
	}
}

func BenchmarkHooks(b *testing.B) {
	c := testbed.Shared(b)
	for _, run := range []struct{ name, manifests string }{
		{"50", hooks(50)}, {"500", hooks(500)}, {"0-beside-9MB", bulk(1)}, {"20-beside-9MB", bulk(1) + hooks(20)},
	} {
		b.Run(run.name, func(b *testing.B) {
			for b.Loop() {
				cost(b, c, true, run.manifests, "apply", "-", "-r", "app", "-n", c.Namespace(b))
			}
		})
	}
}

func BenchmarkHistoryOf9MBRevisions(b *testing.B) {
	c := testbed.Shared(b)
	release := []string{"-r", "app", "-n", c.Namespace(b)}
	for revision := 1; revision <= 7; revision++ {
		if succeed(b, c, bulk(revision), append([]string{"apply", "-"}, release...)...); revision == 1 || revision == 7 {
			b.Run(fmt.Sprint(revision), func(b *testing.B) {
				for b.Loop() {
					cost(b, c, true, "", append([]string{"history"}, release...)...)
				}
			})
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	c := testbed.Shared(b)
	object := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: " + strings.Repeat("x", 1000) + "}}\n"
	for _, run := range []struct{ name, input string }{
		{"300MB", strings.Repeat(object, 300e6/len(object))},
		{"4MiB-flow-list", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: [" + strings.Repeat("a,", 2<<20-100) + "]}"},
	} {
		b.Run(run.name, func(b *testing.B) {
			for b.Loop() {
				cost(b, c, false, run.input, "graph", "-")
			}
		})
	}
}

// BenchmarkDeletingNamespaces counts the requests of an uninstall, in a cluster with 100 CRDs.
func BenchmarkDeletingNamespaces(b *testing.B) {
	c := testbed.Private(b, testbed.Sim)
	var crds strings.Builder
	for i := range 100 {
		fmt.Fprintf(&crds, "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.g%[1]d.test}, spec: {group: g%[1]d.test, "+
			"scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}\n", i)
	}
	succeed(b, c, crds.String(), "apply", "-", "-r", "crds")
	for _, count := range []int{3, 30} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				var manifests strings.Builder
				for range count {
					fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", testbed.Unique("doomed"))
				}
				succeed(b, c, manifests.String(), "apply", "-", "-r", "app")
				p := proxy.Start(b, c, proxy.Options{})
				succeed(b, p.Cluster, "", "uninstall", "-r", "app", "--allow-delete", "Namespace")
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(len(p.Requests())), "requests")
			}
		})
	}
}
