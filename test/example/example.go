// Package example runs the Examples that need a cluster. They have no output
// comment, so that go test never runs them against the caller's kubeconfig.
package example

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/planrun/planrun/test/testbed"
)

// Check runs an Example with KUBECONFIG and NAMESPACE set, and compares what it
// prints. The test must not be parallel.
func Check(t *testing.T, c *testbed.Cluster, namespace string, example func(), want string) {
	t.Helper()
	t.Setenv("KUBECONFIG", c.Kubeconfig)
	t.Setenv("NAMESPACE", namespace)
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = file
	example()
	os.Stdout = stdout
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(file.Name()); err != nil || string(got) != want {
		t.Errorf("the example printed %q (%v), want %q", got, err, want)
	}
}
