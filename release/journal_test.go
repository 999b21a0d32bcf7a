package release_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func TestReplay(t *testing.T) {
	run := func(name string, phase release.HookPhase) release.HookRun {
		return release.HookRun{ID: resource.ID{Kind: "Job", Name: name}, Event: resource.PreInstall, Phase: phase}
	}
	stored := []release.HookRun{run("a", release.HookSucceeded), run("b", release.HookRunning)}
	journal := release.Journal{Run: "r", HookRuns: []release.HookRun{run("a", release.HookRunning), run("b", release.HookSucceeded), run("c", release.HookRunning)}}
	for _, c := range []struct {
		status release.Status
		run    string
		want   []release.HookRun
	}{
		{release.PendingInstall, "r", []release.HookRun{stored[0], journal.HookRuns[1], journal.HookRuns[2]}},
		{release.PendingInstall, "another", stored},
		{release.Failed, "r", stored},
	} {
		record := &release.Record{Summary: release.Summary{Status: c.status}, State: &release.State{Run: c.run, HookRuns: slices.Clone(stored)}}
		if journal.Replay(record); !slices.Equal(record.State.HookRuns, c.want) {
			t.Errorf("%s of run %q: got %v", c.status, c.run, record.State.HookRuns)
		}
	}
}

func TestOpensJournalVersion1(t *testing.T) {
	text, err := os.ReadFile("../testdata/formats/journal-v1.json")
	var got release.Journal
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	want := release.HookRun{ID: resource.ID{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"}, Event: resource.PreUpgrade, Phase: release.HookSucceeded, UID: "u"}
	if err != nil || got.Run != "upgrade-2-x" || !slices.Equal(got.HookRuns, []release.HookRun{want}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
