package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/resource"
)

// judge sets w.progress from the present state.
func (w *wait) judge(ctx context.Context) {
	object, gone := w.Cell.State(w.UID)
	if gone && w.UID != "" && w.Op.Resource.RunsOnce() && !w.Op.Settle && w.Cell.Recall(ctx, w.UID, w.Op.ResourceVersion) {
		object, _ = w.Cell.State(w.UID)
	}
	if object != nil {
		w.object = object
	}
	switch {
	case !gone && object.GetDeletionTimestamp() == nil:
		if track.Finishes(object) {
			// Its outcome must be found again after it has gone.
			w.UID = object.GetUID()
		}
		w.observe(ctx, object)
	case object != nil && w.finishedFirst(ctx, object):
	case w.UID != "":
		w.progress = track.Progress{Verdict: readiness.Verdict{State: readiness.Failed, Reason: w.deletion(object)}}
	case gone:
		w.progress = track.Progress{Verdict: readiness.Verdict{State: readiness.Absent, Reason: "does not exist"}}
	default:
		w.progress = track.Progress{Verdict: readiness.Verdict{State: readiness.Terminating, Reason: "is being deleted"}}
	}
	if !w.decided() {
		w.progress.Verdict = w.limited(w.progress.Verdict)
	}
}

// finishedFirst reports whether a Job or Pod had its outcome when its deletion
// began, and if so makes that the verdict. A later one does not count: a
// container that is told to stop may well exit 0.
func (w *wait) finishedFirst(ctx context.Context, object api.Object) bool {
	if !track.Finishes(object) {
		return false
	}
	if first := w.Cell.WhenDeleted(object.GetUID()); first != nil {
		object = first
	}
	w.observe(ctx, track.Undeleted(object))
	return w.progress.State == readiness.Ready || w.progress.State == readiness.Failed
}

func (w *wait) deletion(last api.Object) string {
	if successor, gone := w.Cell.State(""); !gone && successor.GetUID() != w.UID {
		return "it was deleted during the deploy, and something else created it again"
	}
	if last != nil && track.Finishes(last) {
		return "it was deleted before it was seen to finish"
	}
	return "it was deleted during the deploy"
}

// limited turns the verdict of a wait that is past its deadline into a failure.
func (t Target) limited(v readiness.Verdict) readiness.Verdict {
	if t.Deadline.IsZero() || time.Now().Before(t.Deadline) {
		return v
	}
	return readiness.Verdict{State: readiness.Failed, Reason: fmt.Sprintf("not ready within its time-out of %s: %s", t.Policy.Tracking.Timeout, v.Reason)}
}

// remaining is how long a wait may sleep before it has to look at its deadline.
func (t Target) remaining() time.Duration {
	if t.Deadline.IsZero() {
		return time.Hour
	}
	return max(time.Until(t.Deadline), time.Millisecond)
}

func (w *wait) observe(ctx context.Context, object api.Object) {
	seen := w.observation(object, w.Children)
	seen.WaitsForConsumer = w.waitsForConsumer(ctx, object, seen.Events)
	w.related.observe(ctx, &seen)
	seen.Now, seen.LastLog = time.Now(), w.logs.lastLine()
	seen.HoldErrors = w.Policy.Tracking.FailMode == resource.FailAtEnd && w.Busy()
	w.operatorPending, seen.OperatorStarting = w.operators.awaited(w.Kind.GroupKind())
	w.progress = w.tracker.Observe(seen)
	// An owned workload's pods are evidence only while that workload is in trouble.
	if len(w.progress.Pods) > 0 || len(seen.Owned) > 0 {
		w.pods = w.progress.Pods
	}
}

// observation gathers an object, its pods and their events.
func (w *wait) observation(object api.Object, children Children) track.Observation {
	seen := track.Observation{Object: object, Pods: children.Pods(), ReplicaSets: children.ReplicaSets()}
	seen.Events = w.events.about(object, seen.ReplicaSets, seen.Pods)
	return seen
}
