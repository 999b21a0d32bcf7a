package watch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
)

// Present waits until the object exists, and is not on its way out.
func (wr *Waiter) Present(ctx context.Context, t Target) error {
	return wr.until(ctx, t, func(object api.Object, gone bool) (readiness.Verdict, bool) {
		if gone || object.GetDeletionTimestamp() != nil {
			return readiness.Verdict{State: readiness.Absent, Reason: "does not exist"}, false
		}
		return readiness.Verdict{State: readiness.Ready, Reason: "exists"}, true
	})
}

// Appeared is [Waiter.Present] as the first step of a wait for readiness.
func (wr *Waiter) Appeared(ctx context.Context, t Target) error {
	return wr.until(ctx, t, func(_ api.Object, gone bool) (readiness.Verdict, bool) {
		if gone {
			return readiness.Verdict{State: readiness.Absent, Reason: "does not exist"}, false
		}
		return readiness.Verdict{}, true
	})
}

// Absent waits until the object is gone. Finalizers are named, never removed.
func (wr *Waiter) Absent(ctx context.Context, t Target) error {
	t.Deadline = time.Time{}
	return wr.until(ctx, t, func(object api.Object, gone bool) (readiness.Verdict, bool) {
		switch {
		case gone:
			return readiness.Verdict{State: readiness.Absent, Reason: "is gone"}, true
		case object.GetDeletionTimestamp() == nil:
			return readiness.Verdict{State: readiness.Progressing, Reason: "still exists"}, false
		case len(object.GetFinalizers()) > 0:
			reason := "is being deleted, and held by the finalizers " + strings.Join(object.GetFinalizers(), ", ")
			return readiness.Verdict{State: readiness.Terminating, Reason: reason}, false
		}
		return readiness.Verdict{State: readiness.Terminating, Reason: "is being deleted" + remainingContent(object)}, false
	})
}

// remainingContent says what a Namespace's deletion waits for.
func remainingContent(object api.Object) string {
	text := ""
	for _, condition := range fields.Map(object.Object).Maps("status", "conditions") {
		if object.GetKind() == "Namespace" && condition["status"] == "True" {
			text += fmt.Sprint("; ", condition["message"])
		}
	}
	return text
}

func (wr *Waiter) until(ctx context.Context, t Target, judge func(object api.Object, gone bool) (readiness.Verdict, bool)) error {
	signal := newSignal()
	defer t.Cell.Notify(signal)()
	if err := t.Cell.Load(ctx); err != nil {
		return err
	}
	for shown := (readiness.Verdict{}); ; {
		verdict, done := judge(t.Cell.State(t.UID))
		if !done {
			verdict = t.limited(verdict)
		}
		if verdict.Reason = wr.Clean(verdict.Reason); verdict != shown && verdict.State != "" {
			shown = verdict
			wr.Listener.Status(t.Op, verdict)
		}
		if done {
			return nil
		}
		evidence := &plan.Evidence{Resource: t.Op.Resource, Source: t.Source, Reason: shown.Reason}
		if verdict.State == readiness.Failed {
			return evidence
		}
		select {
		case <-signal:
		case <-time.After(t.remaining()):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), evidence)
		}
	}
}
