package runner

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// hookRun is the mark that ties a live hook to this run; it is empty for no event.
func (l *Ledger) hookRun(event resource.Event) string {
	if event == "" || l.record == nil || l.record.State == nil {
		return ""
	}
	return marks.HookRunValue(l.record.State.Run, string(event))
}

func (l *Ledger) ranHooks() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hooksRan
}

// noteHook records how far a hook has come, so that the run that follows a kill
// neither repeats nor abandons it. Should the write fail, a later one carries the note.
func (l *Ledger) noteHook(ctx context.Context, op operation.Operation, phase release.HookPhase, uid types.UID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.begun || l.record.State == nil {
		return nil
	}
	l.hooksRan = true
	state := l.record.State
	run := release.HookRun{ID: op.Resource, Event: op.Hook, Phase: phase, UID: uid}
	switch i := slices.IndexFunc(state.HookRuns, func(h release.HookRun) bool { return h.ID == run.ID && h.Event == run.Event }); {
	case i < 0:
		state.HookRuns = append(state.HookRuns, run)
	case state.HookRuns[i] == run && !l.unsaved:
		return nil
	default:
		state.HookRuns[i] = run
	}
	for i := range l.record.Hooks {
		if hook := &l.record.Hooks[i]; hook.Kind == run.Kind && hook.Name == run.Name {
			advance(hook, phase)
		}
	}
	err := l.save(ctx, l.record.Status)
	l.unsaved = err != nil
	return err
}

// advance keeps Helm's own account of a hook's last run.
func advance(hook *release.Hook, phase release.HookPhase) {
	now := time.Now()
	if hook.Phase != release.HookRunning {
		hook.Started, hook.Completed = now, time.Time{}
	}
	if hook.Phase = phase; phase != release.HookRunning {
		hook.Completed = now
	}
}
