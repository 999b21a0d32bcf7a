package watch

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/resource"
)

const (
	// eventsAfter is how long a wait lasts before the namespace's events are worth a watch.
	eventsAfter = 500 * time.Millisecond
	// holdInterval is how often fail mode at-end asks whether it is alone now, and a custom object whether its operator is up.
	holdInterval = 250 * time.Millisecond
)

// wait is the state of one wait for readiness.
type wait struct {
	*Waiter
	Target
	started time.Time
	signal  signal
	tracker *track.Tracker
	events  *eventFeed
	logs    *logFeed
	related relatives
	// steadying is set while only the first seconds of a container without a probe are waited out.
	steadying bool
	// once is set for a single look.
	once bool
	// operatorPending is set while the plan has yet to bring up the object's operator.
	operatorPending bool

	object   api.Object
	progress track.Progress
	// pods are the last new pods that were seen. They are kept, since they may be deleted before the evidence is taken.
	pods  []*corev1.Pod
	shown readiness.Verdict
}

func (w *wait) decided() bool {
	return w.progress.State.Passes() || w.progress.State == readiness.Failed
}

func (w *wait) finishes() bool { return w.object != nil && track.Finishes(w.object) }

func (w *wait) verdict() readiness.Verdict {
	return readiness.Verdict{State: w.progress.State, Reason: w.Clean(w.progress.Reason)}
}

func (wr *Waiter) newWait(ctx context.Context, t Target, once bool) (*wait, error) {
	w := &wait{Waiter: wr, Target: t, started: time.Now(), signal: newSignal(), once: once}
	opts := track.Options{
		Policy: t.Policy, Rules: wr.Rules, Hook: t.Op.Hook != "", Started: w.started, Written: t.Written,
		NoStatus: !t.Kind.HasStatus, Once: once,
	}
	if manifest := manifestOf(t); manifest.Object["spec"] != nil {
		opts.Manifest = manifest
	}
	if t.Written {
		opts.Before, opts.Reply = t.Cell.Write(t.UID)
	}
	var err error
	if earlier, passed := wr.passed.Load(t.UID); passed && t.again {
		w.tracker = earlier.(*track.Tracker).Again()
	} else if w.tracker, err = track.New(opts); err != nil {
		return nil, err
	}
	w.events, w.logs, w.related.w = newEventFeed(w), newLogFeed(ctx, w), w
	return w, nil
}

// manifestOf returns what was asked for, or an empty object.
func manifestOf(t Target) api.Object {
	if t.Op.Manifest == nil || t.Op.Manifest.Object == nil {
		return &unstructured.Unstructured{}
	}
	return t.Op.Manifest.Object
}

func (w *wait) close() {
	w.logs.close()
	w.events.close()
	w.related.close()
}

func (wr *Waiter) await(ctx context.Context, t Target, ended func(*wait) bool) (readiness.Verdict, error) {
	w, err := wr.newWait(ctx, t, false)
	if err != nil {
		return readiness.Verdict{}, err
	}
	defer w.close()
	defer t.Cell.Notify(w.signal)()
	defer t.Children.Notify(w.signal)()

	t.Children.Start()
	if err := t.Cell.Load(ctx); err != nil {
		return readiness.Verdict{}, err
	}
	if err := t.Children.Open(ctx); err != nil && ctx.Err() == nil {
		wr.Listener.Warning("pods cannot be watched in namespace " + t.Op.Resource.Namespace +
			", so a failure is noticed late and explained less: " + wr.Clean(err.Error()))
	}

	timer := time.NewTimer(0)
	defer timer.Stop()
	for w.judge(ctx); !ended(w); w.judge(ctx) {
		w.show()
		timer.Reset(w.patience())
		select {
		case <-w.signal:
		case <-timer.C:
		case <-ctx.Done():
			return w.shown, w.cutShort(ctx)
		}
	}
	if w.finishes() && (t.Written || w.shown.State != "") {
		w.logs.drain()
	}
	if w.progress.State == readiness.Failed && t.Op.Settle {
		return w.shown, nil
	}
	w.showStatus()
	if w.progress.State == readiness.Failed {
		return w.shown, w.investigate(ctx)
	}
	if t.UID != "" {
		wr.passed.Store(t.UID, w.tracker.Again())
	}
	return w.shown, nil
}

func (w *wait) show() {
	w.showStatus()
	if w.steadying {
		return
	}
	if time.Since(w.started) >= eventsAfter {
		w.events.start()
	}
	w.events.show()
	w.logs.follow(false)
}

func (w *wait) showStatus() {
	if verdict := w.verdict(); verdict != w.shown {
		w.shown = verdict
		w.Listener.Status(w.Op, verdict)
	}
}

// patience is how long nothing needs doing if nothing changes.
func (w *wait) patience() time.Duration {
	patience := w.remaining()
	if !w.progress.Recheck.IsZero() {
		patience = min(patience, max(time.Until(w.progress.Recheck), time.Millisecond))
	}
	if !w.events.started && !w.steadying {
		patience = min(patience, eventsAfter)
	}
	if w.steadying {
		patience = min(patience, time.Until(w.progress.SteadyAt))
	}
	if widenAt := w.related.widenAt; !widenAt.IsZero() {
		patience = min(patience, max(time.Until(widenAt), holdInterval))
	}
	if w.Policy.Tracking.FailMode == resource.FailAtEnd || w.operatorPending {
		patience = min(patience, holdInterval)
	}
	return min(patience, cmp.Or(w.logs.due(), patience))
}
