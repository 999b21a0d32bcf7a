package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// M is the part of [testing.M] that this package, goleak and testscript use.
type M interface{ Run() int }

// process is what the tests of one binary share; it is nil outside Main.
var process *session

type session struct {
	scratch string
	cluster func() (*Cluster, error)
	binary  func() (string, error)
	// started is the cluster to stop at the end, if this process started one.
	started *Cluster
}

// Main is the body of TestMain in a package that uses a cluster or [Binary].
func Main(m M) { os.Exit(Wrap(m).Run()) }

// Wrap is [Main] for a TestMain that hands m on, as in testscript.Main(testbed.Wrap(m), nil).
func Wrap(m M) M { return wrapped{m} }

type wrapped struct{ tests M }

func (w wrapped) Run() int {
	s, err := newSession()
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		return 1
	}
	process = s
	code := w.tests.Run()
	if err := s.close(); err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		return 1
	}
	return code
}

func newSession() (*session, error) {
	scratch, err := os.MkdirTemp("", "planrun-test-")
	if err != nil {
		return nil, err
	}
	s := &session{scratch: scratch}
	s.binary = sync.OnceValues(func() (string, error) { return buildBinary(scratch) })
	s.cluster = sync.OnceValues(func() (*Cluster, error) {
		if dir := os.Getenv("PLANRUN_TESTBED"); dir != "" {
			return Open(dir)
		}
		c, err := Start(filepath.Join(scratch, "cluster"), Sim)
		s.started = c
		return c, err
	})
	return s, forgetCallersCluster(scratch)
}

func (s *session) close() error {
	var err error
	if s.started != nil {
		err = s.started.Stop()
	}
	return errors.Join(err, os.RemoveAll(s.scratch))
}

// forgetCallersCluster makes a test that names no cluster fail. The kubeconfig
// names a missing context, because an empty one falls back to localhost:8080.
func forgetCallersCluster(scratch string) error {
	path := filepath.Join(scratch, "no-cluster")
	errs := []error{
		os.WriteFile(path, []byte("apiVersion: v1\nkind: Config\ncurrent-context: tests-must-name-their-cluster\n"), 0o600),
		os.Setenv("KUBECONFIG", path),
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); choosesCluster(variable) {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	return errors.Join(errs...)
}

// choosesCluster reports whether a NAME=value would override a kubeconfig.
func choosesCluster(setting string) bool {
	variable, _, _ := strings.Cut(setting, "=")
	switch variable {
	case "PLANRUN_KUBECONFIG", "PLANRUN_CONTEXT", "PLANRUN_SERVER", "PLANRUN_NAMESPACE", "HELM_NAMESPACE", "HELM_DRIVER":
		return true
	}
	return strings.HasPrefix(variable, "KUBERNETES_") || strings.HasPrefix(variable, "HELM_KUBE")
}

func current(t testing.TB) *session {
	t.Helper()
	if process == nil {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testbed.Main(m) }")
	}
	return process
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a cluster, and -short is set")
	}
}

// Shared returns the cluster that tests have in common.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	skipIfShort(t)
	c, err := current(t).cluster()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Private starts a cluster for this test alone. [Bare] is the quickest.
func Private(t testing.TB, mode Mode) *Cluster {
	t.Helper()
	skipIfShort(t)
	c, err := Start(filepath.Join(current(t).scratch, Unique("cluster")), mode)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}
