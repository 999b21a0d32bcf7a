package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// startDir is read before any test can change directory.
var startDir, _ = os.Getwd()

func findRoot() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "hack", "testbed", "cluster")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the testbed works only inside a checkout of planrun")
}

// Root returns the top directory of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// Corpus returns a path within the corpus of third-party manifests, which lies
// outside the repository. It skips the test if there is no corpus.
func Corpus(t testing.TB, path ...string) string {
	t.Helper()
	dir := filepath.Join(Root(t), "..", "shared", "corpus")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("no corpus at %s", dir)
	}
	return filepath.Join(dir, filepath.Join(path...))
}

// Binary returns the path of the planrun program: PLANRUN_TEST_BINARY if that is
// set, and otherwise one that is built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := current(t).binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func buildBinary(dir string) (string, error) {
	if path := os.Getenv("PLANRUN_TEST_BINARY"); path != "" {
		if !filepath.IsAbs(path) {
			return "", fmt.Errorf("PLANRUN_TEST_BINARY=%s must be absolute: each package's tests run in their own directory", path)
		}
		return exec.LookPath(path)
	}
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "planrun")
	if out, err := exec.Command("go", "build", "-C", root, "-o", path, "./cmd/planrun").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build planrun: %w\n%s", err, out)
	}
	return path, nil
}
