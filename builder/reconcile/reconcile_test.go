package reconcile_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func job(t *testing.T, rest string) *resource.Resource {
	t.Helper()
	set, err := resource.Read("job.yaml", strings.NewReader("{apiVersion: batch/v1, kind: Job, metadata: {name: j}, "+rest+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return &set.Resources[0]
}

// state is the three sides of a Job that is deployed, intact and unchanged.
type state struct {
	previous reconcile.Previous
	desired  reconcile.Desired
	live     reconcile.Live
}

func TestObject(t *testing.T) {
	edit := func(s *state) { s.desired.Digest = "new" }
	ended := func(live string, succeeded int64, wanted string) func(*state) {
		return func(s *state) {
			s.desired, s.live.Ended, s.live.Object = reconcile.Desired{Resource: job(t, wanted), Digest: "new"}, true, job(t, live).Object
			s.live.Object.Object["status"] = map[string]any{"succeeded": succeeded}
		}
	}
	for name, c := range map[string]struct {
		change  func(*state)
		step    reconcile.Step
		effect  plan.Effect
		refusal string
	}{
		"nothing":                   {func(*state) {}, reconcile.Leave, plan.Unchanged, ""},
		"a new manifest":            {edit, reconcile.Update, plan.Updated, ""},
		"drift":                     {func(s *state) { s.live.Fields = "fewer" }, reconcile.Update, plan.Repaired, ""},
		"drift that is to stay":     {func(s *state) { s.live.Fields, s.desired.Policy.KeepDrift = "fewer", true }, reconcile.Leave, plan.Unchanged, ""},
		"gone":                      {func(s *state) { s.live.Exists, s.previous.Repeat = false, true }, reconcile.Create, plan.Repaired, ""},
		"gone, and never created":   {func(s *state) { s.live.Exists, s.desired.Policy.UpdateOnly = false, true }, reconcile.Nothing, plan.Unchanged, ""},
		"on its way out":            {func(s *state) { s.live.Deleting = true }, reconcile.Recreate, plan.Recreated, ""},
		"done before a failure":     {func(s *state) { s.previous.Trusted = false }, reconcile.Leave, plan.Unchanged, ""},
		"immutable":                 {func(s *state) { edit(s); s.live.Immutable = "no" }, reconcile.Recreate, plan.Recreated, ""},
		"immutable and kept":        {func(s *state) { edit(s); s.live.Immutable, s.live.Pinned = "no", "kept" }, reconcile.Leave, "", "cannot be recreated: kept"},
		"narrowing":                 {func(s *state) { edit(s); s.live.Narrows = "drops" }, reconcile.Leave, "", "drops"},
		"narrowing, in a rollback":  {func(s *state) { edit(s); s.live.Narrows, s.desired.Restore = "drops", true }, reconcile.Leave, plan.Kept, ""},
		"more work":                 {ended("spec: {completions: 2}", 2, "spec: {completions: 4}"), reconcile.Recreate, plan.Recreated, ""},
		"more attempts":             {ended("spec: {backoffLimit: 0}", 0, "spec: {}"), reconcile.Recreate, plan.Recreated, ""},
		"more time":                 {ended("spec: {activeDeadlineSeconds: 1}", 0, "spec: {activeDeadlineSeconds: 60}"), reconcile.Recreate, plan.Recreated, ""},
		"more attempts than needed": {ended("spec: {backoffLimit: 0}", 1, "spec: {backoffLimit: 3}"), reconcile.Update, plan.Updated, ""},
	} {
		s := state{
			reconcile.Previous{Entry: &release.Entry{Digest: "d", UID: "u", Fields: "f"}, Trusted: true},
			reconcile.Desired{Resource: job(t, "spec: {}"), Digest: "d"},
			reconcile.Live{Live: resource.Live{UID: "u", Fields: "f"}, Exists: true},
		}
		c.change(&s)
		got := reconcile.Object(s.previous, s.desired, s.live)
		if got.Step != c.step || got.Effect != c.effect || (got.Refusal == "") != (c.refusal == "") || !strings.Contains(got.Refusal, c.refusal) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
