package release

import "slices"

// Journal is what a run has noted about its hooks since it last wrote its record.
// It is kept on the release's lock.
type Journal struct {
	// Run is [State.Run].
	Run      string    `json:"run"`
	HookRuns []HookRun `json:"hookRuns"`
}

// Into returns runs with this one in place of that of the same hook and event, or at the end.
func (h HookRun) Into(runs []HookRun) []HookRun {
	if i := slices.IndexFunc(runs, func(old HookRun) bool { return old.ID == h.ID && old.Event == h.Event }); i >= 0 {
		runs[i] = h
		return runs
	}
	return append(runs, h)
}

// Replay adds to a record what its run had noted when it was killed. A journal
// of another run, or of one that has recorded its end, changes nothing.
func (j Journal) Replay(r *Record) {
	if r.State == nil || r.State.Run != j.Run || !r.Status.Pending() && r.Status != Uninstalling {
		return
	}
	for _, run := range j.HookRuns {
		// The record may have been written since, and a hook's end is never undone by its start.
		ended := slices.ContainsFunc(r.State.HookRuns, func(old HookRun) bool {
			return old.ID == run.ID && old.Event == run.Event && old.Phase == HookSucceeded
		})
		if !ended {
			r.State.HookRuns = run.Into(r.State.HookRuns)
		}
	}
}
