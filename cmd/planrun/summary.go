package main

import (
	"fmt"
	"strings"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

// summary says in a few lines where a run has left the release. Why it failed is the error's to say.
func summary(r *deploy.Result, err error) []string {
	if r.Plan == nil || r.Result == nil {
		return nil
	}
	if r.Releases != nil {
		return stackSummary(r, err)
	}
	if r.Plan.Release.Name == "" {
		return waitSummary(r, err)
	}
	if r.Plan.Action == resource.Test {
		return []string{redact.Text(testOutcome(r, err == nil))}
	}
	lines := []string{redact.Text(outcome(r, err == nil))}
	if counts := effectCounts(r); err == nil && len(counts) > 0 {
		lines = append(lines, "  "+countText(counts))
	}
	for _, kept := range r.Kept {
		lines = append(lines, "  kept "+redact.Text(kept.Resource.String()+": "+kept.Reason))
	}
	if back := r.Rollback; back != nil && back.Plan != nil && back.Result != nil {
		lines = append(lines, redact.Text(outcome(back, succeeded(back.Result))))
	}
	if path := render.CriticalPath(r.Plan, r.Result); err == nil && r.Changed && path != "" {
		for _, line := range text.Lines(path) {
			lines = append(lines, "  "+line)
		}
	}
	switch {
	case err == nil && !r.Changed && r.Plan.Action == resource.Upgrade && !r.Plan.Record.Chart.Placeholder:
		lines = append(lines, "  --rerun-hooks renders the chart anew, with new random values, and runs its hooks")
	case r.Changed && strings.TrimSpace(r.Notes) != "":
		lines = append(append(lines, "", "NOTES:"), text.Lines(strings.Trim(r.Notes, "\n"))...)
	}
	return lines
}

func outcome(r *deploy.Result, ok bool) string {
	key := r.Plan.Release
	name := "Release " + r.Plan.Target().String()
	took := text.Duration(r.Result.Ended.Sub(r.Result.Started))
	switch {
	case !ok && r.Plan.Action == resource.Uninstall:
		return fmt.Sprintf("%s was not uninstalled: stopped after %s", name, took)
	case !ok && r.Release.Status == release.Deployed:
		return fmt.Sprintf("%s is not ready: revision %d, after %s", name, r.Release.Revision, took)
	case !ok:
		return fmt.Sprintf("%s failed: revision %d, after %s", name, key.Revision, took)
	case r.Plan.Action == resource.Uninstall:
		return fmt.Sprintf("%s uninstalled in %s", name, took)
	case !r.Changed:
		return fmt.Sprintf("%s is up to date: revision %d, nothing changed", name, key.Revision)
	case r.Plan.Action == resource.Rollback:
		return fmt.Sprintf("%s rolled back: revision %d, in %s", name, key.Revision, took)
	}
	return fmt.Sprintf("%s deployed: revision %d, in %s", name, key.Revision, took)
}

func succeeded(r *plan.Result) bool {
	for _, step := range r.Steps {
		if step.Outcome != plan.Succeeded {
			return false
		}
	}
	return true
}

// effectCounts counts a planned deletion as kept if the guard spared it during the run.
func effectCounts(r *deploy.Result) map[plan.Effect]int {
	counts := map[plan.Effect]int{}
	spared := map[resource.ID]bool{}
	for _, kept := range r.Kept {
		spared[kept.Resource] = true
	}
	for _, change := range r.Plan.Changes {
		if change.Effect == plan.Deleted && spared[change.Resource] {
			change.Effect = plan.Kept
		}
		counts[change.Effect]++
	}
	return counts
}

func countText(counts map[plan.Effect]int) string {
	var parts []string
	for _, e := range []struct {
		effect plan.Effect
		word   string
	}{
		{plan.Created, "created"}, {plan.Updated, "updated"}, {plan.Repaired, "repaired"}, {plan.Recreated, "recreated"},
		{plan.Adopted, "adopted"}, {plan.Deleted, "deleted"}, {plan.Kept, "kept"}, {plan.Unchanged, "unchanged"},
	} {
		if n := counts[e.effect]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, e.word))
		}
	}
	if n := counts[plan.HookRun]; n > 0 {
		parts = append(parts, text.Count(n, "hook")+" run")
	}
	return strings.Join(parts, ", ")
}

func waitSummary(r *deploy.Result, err error) []string {
	if err != nil {
		return nil
	}
	objects, state := map[resource.ID]bool{}, "ready"
	for _, op := range r.Plan.Operations {
		if op.Resource.Kind != "" {
			objects[op.Resource] = true
		}
		if op.Kind == operation.TrackAbsence {
			state = "absent"
		}
	}
	return []string{fmt.Sprintf("%s %s after %s", text.Count(len(objects), "object"), state, text.Duration(r.Result.Ended.Sub(r.Result.Started)))}
}
