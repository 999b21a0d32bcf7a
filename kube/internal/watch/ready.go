package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
	"github.com/planrun/planrun/readiness/track"
)

// Ready waits until a deploy may go on past the object. Its error holds a
// *plan.Evidence, and the cause of ctx's end if that cut the wait short.
func (wr *Waiter) Ready(ctx context.Context, t Target) (readiness.Verdict, error) {
	if !t.Op.Background && (len(track.PodSelectors(manifestOf(t))) > 0 || t.Op.Resource.RunsOnce()) {
		defer wr.operators.enter(t.Op.Resource)()
	}
	return wr.await(ctx, t, (*wait).decided)
}

// Placed is [Waiter.Ready], but also ends when no node has the host ports free for one of the new pods.
func (wr *Waiter) Placed(ctx context.Context, t Target) (crowdedOut bool, err error) {
	_, err = wr.await(ctx, t, func(w *wait) bool {
		crowdedOut = !w.decided() && slices.ContainsFunc(w.progress.Pods, podstate.LacksPorts)
		return crowdedOut || w.decided()
	})
	return crowdedOut, err
}

// StillReady is [Waiter.Ready] for an object that has been ready. It also lets each
// container without a probe that this run started show that it stays up. It is silent
// while the object is ready, and reports whether it had to wait.
func (wr *Waiter) StillReady(ctx context.Context, t Target) (waited bool, err error) {
	t.again, t.Written, t.Deadline = true, false, DeadlineOf(t.Policy, time.Now())
	relapsed := false
	_, err = wr.await(ctx, t, func(w *wait) bool {
		passes := w.progress.State.Passes()
		if relapsed = relapsed || !passes; !relapsed {
			w.shown = w.verdict()
		}
		w.steadying = passes && time.Now().Before(w.progress.SteadyAt)
		waited = waited || relapsed || w.steadying
		return w.decided() && !w.steadying
	})
	return waited, err
}

// Settled waits until a Job or Pod is not running, however it ended. One that
// cannot start counts as settled, or it would block the deploy that mends it.
func (wr *Waiter) Settled(ctx context.Context, t Target) error {
	t.Policy.Tracking.FailMode, t.Deadline = "", time.Time{}
	_, err := wr.await(ctx, t, func(w *wait) bool {
		object, gone := t.Cell.State(t.UID)
		if gone || w.progress.State.Passes() {
			return true
		}
		if object.GetDeletionTimestamp() != nil {
			return false
		}
		running := slices.ContainsFunc(w.progress.Pods, func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning })
		return !running && (w.progress.State == readiness.Failed || stuck(w.object, w.progress.Pods))
	})
	// The hook's own failure is an end like any other.
	if _, failed := errors.AsType[*plan.Evidence](err); failed && ctx.Err() == nil {
		return nil
	}
	return err
}

// stuck reports whether a Job is suspended, or has a pod that cannot be placed or started.
func stuck(job api.Object, pods []*corev1.Pod) bool {
	return fields.Map(job.Object).True("spec", "suspend") || slices.ContainsFunc(pods, podstate.Stuck)
}

// Glance judges an object once, its pods and owned workloads included if they can be
// read. The evidence is nil unless a container is at fault.
func (wr *Waiter) Glance(ctx context.Context, t Target, object api.Object) (readiness.Verdict, *plan.Evidence, error) {
	w, err := wr.newWait(ctx, t, true)
	if err != nil {
		return readiness.Verdict{}, nil, err
	}
	defer w.close()
	_ = t.Children.Open(ctx)
	w.observe(ctx, object)
	w.object, w.shown = object, w.verdict()
	// Objects that are merely slow must not use up the inquiries that a crashing container needs.
	crowdsOut := w.progress.Container == "" && wr.inquiries.Load() >= mostInquiries/2
	if w.shown.State.Passes() || crowdsOut || wr.inquiries.Add(1) > mostInquiries {
		return w.shown, nil, nil
	}
	evidence := w.investigate(ctx)
	return w.shown, lo.Ternary(len(evidence.Containers)+len(evidence.Events) > 0, evidence, nil), nil
}
