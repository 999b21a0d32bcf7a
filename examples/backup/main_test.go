package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestTheBackupRunsBetweenDatabaseAndMigration(t *testing.T) {
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	invariant.Watch(t, c, ns, "app")

	// The "backup" notes the revision, the database's ready replicas, and any Job.
	notes := filepath.Join(t.TempDir(), "notes")
	const script = `echo "$REVISION:$("$1" --kubeconfig "$2" --cache-dir "$4.cache" -n "$3" get statefulsets,jobs \
		-o 'jsonpath={range .items[*]}{.kind}={.status.readyReplicas}{end}')" >> "$4"; echo disk full; exit "$5"`
	run := func(exitCode string) (*deploy.Result, error) {
		return apply(t.Context(), c.Config(), ns, "manifests", "sh", "-c", script, "sh", filepath.Join(c.Dir, "bin", "kubectl"), c.Kubeconfig, ns, notes, exitCode)
	}

	result, err := run("1")
	if !errors.Is(err, deploy.ErrFailed) || result.Release.Status != release.Failed {
		t.Fatalf("want a failed revision, got: %v", err)
	}
	for _, want := range []string{"back up the database failed: exit status 1: disk full", "not started because of it: Job " + ns + "/migrate"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from:\n%v", want, err)
		}
	}
	for _, changed := range []bool{true, false} {
		if result, err = run("0"); err != nil {
			t.Fatal(err)
		}
		if result.Release.Status != release.Deployed || result.Changed != changed {
			t.Errorf("got %+v, changed: %t; want it deployed, changed: %t", result.Release, result.Changed, changed)
		}
	}
	const want = "1:StatefulSet=1\n2:StatefulSet=1\n"
	if got, err := os.ReadFile(notes); err != nil || string(got) != want {
		t.Errorf("the backups saw %q (%v), want %q", got, err, want)
	}
}
