package main

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func TestExitCode(t *testing.T) {
	problems := resource.Problems{{Message: "no kind"}}
	for name, tt := range map[string]struct {
		err         error
		interrupted bool
		want        int
	}{
		"done":                      {nil, false, 0},
		"done just before a signal": {nil, true, 0},
		"unreachable":               {errors.New("connection refused"), false, 1},
		"failed":                    {&deploy.RunError{}, false, 1},
		"refused after writing":     {errors.Join(&deploy.RunError{}, problems), false, 1},
		"flag":                      {usage("bad flag"), false, 2},
		"input":                     {problems, false, 2},
		"no such release":           {fmt.Errorf("shop: %w", release.ErrNotFound), false, 2},
		"changes":                   {errChanges, false, 3},
		"locked":                    {deploy.ErrLocked, false, 4},
		"lock lost in a run":        {errors.Join(&deploy.RunError{}, deploy.ErrLocked), false, 4},
		"stale":                     {deploy.ErrStale, false, 4},
		"interrupted":               {context.Canceled, true, 130},
	} {
		if got := exitCode(tt.err, tt.interrupted); got != tt.want {
			t.Errorf("%s: exit code %d, want %d", name, got, tt.want)
		}
	}
}

func TestZeroMeansNoneOnTheCommandLine(t *testing.T) {
	got := new(flags).runOptions()
	if got.LockTimeout >= 0 || got.HistoryLimit >= 0 {
		t.Errorf("lock time-out %s and history limit %d would select the library's defaults", got.LockTimeout, got.HistoryLimit)
	}
}
