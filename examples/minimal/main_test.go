package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestItDeploysAndThenChangesNothing(t *testing.T) {
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	for _, changed := range []bool{true, false} {
		result, err := apply(t.Context(), c.Config(), ns, filepath.Join("..", "shop", "v1"))
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Release; got.Revision != 1 || got.Status != release.Deployed || result.Changed != changed {
			t.Errorf("got %+v, changed: %t; want revision 1 deployed, changed: %t", got, result.Changed, changed)
		}
	}
}

func TestTheManualShowsThisCode(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	code := regexp.MustCompile(`(?ms)^func apply.*?^}`).FindString(read("main.go"))
	if code == "" || !strings.Contains(read("../../docs/embedding.md"), code) {
		t.Errorf("docs/embedding.md lacks:\n%s", code)
	}
}
