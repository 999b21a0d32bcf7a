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

// longestJournal bounds the notes on hooks that the lock holds before they move into the record.
const longestJournal = 100

// hookRun is the mark that ties a live hook to this run; it is empty for no event.
func (l *Ledger) hookRun(event resource.Event) string {
	if event == "" || l.run == "" {
		return ""
	}
	return marks.HookRunValue(l.run, string(event))
}

func (l *Ledger) ranHooks() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hooksRan
}

// noteHook stores how far a hook has come, so that the run that follows a kill
// neither repeats nor abandons it. The note goes on the lock, which is small where
// the record may be megabytes. Should the write fail, a later one carries the note.
func (l *Ledger) noteHook(ctx context.Context, op operation.Operation, phase release.HookPhase, uid types.UID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.begun || l.record.State == nil {
		return nil
	}
	l.hooksRan = true
	run := release.HookRun{ID: op.Resource, Event: op.Hook, Phase: phase, UID: uid}
	if slices.Contains(l.record.State.HookRuns, run) && !l.unsaved {
		return nil
	}
	l.record.State.HookRuns, l.journal = run.Into(l.record.State.HookRuns), run.Into(l.journal)
	for i := range l.record.Hooks {
		if hook := &l.record.Hooks[i]; hook.Kind == run.Kind && hook.Name == run.Name {
			advance(hook, phase)
		}
	}
	var err error
	if len(l.journal) > longestJournal {
		err = l.save(ctx, l.record.Status)
	} else {
		err = l.Journal(ctx, release.Journal{Run: l.run, HookRuns: l.journal})
	}
	l.unsaved = err != nil
	return err
}

// flush moves the notes on hooks into the record. A hook that is about to be
// deleted has no other trace, and people delete a lock to break it.
func (l *Ledger) flush(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.journal) == 0 || !l.begun {
		return nil
	}
	return l.save(ctx, l.record.Status)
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
