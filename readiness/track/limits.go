package track

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
)

const defaultNoActivity = 4 * time.Minute

// activity is when the object, its new pods or their events last changed.
type activity struct {
	fingerprint uint64
	at          time.Time
}

// limit fails an object that has had its time, or has been silent for too long.
func (t *Tracker) limit(l *look, v readiness.Verdict) readiness.Verdict {
	if timeout := t.tracking.Timeout; timeout > 0 && !l.wake(t.began.Add(timeout)) {
		return failed(fmt.Sprintf("not ready within its time-out of %s: %s", timeout, v.Reason))
	}
	// A migration may work for long without a word, and a Job may wait for long in a queue.
	excused := l.HoldErrors || l.OperatorStarting ||
		t.tracking.NoActivityTimeout == 0 && (l.queued || (l.kind == jobKind || l.kind == podKind) && working(l))
	if sum := fingerprint(l, v); excused || sum != t.activity.fingerprint || t.activity.at.IsZero() {
		t.activity = activity{sum, l.Now}
	}
	if l.LastLog.After(t.activity.at) {
		t.activity.at = l.LastLog
	}
	silence := cmp.Or(t.tracking.NoActivityTimeout, defaultNoActivity)
	if !excused && silence > 0 && !l.wake(t.activity.at.Add(silence)) {
		return failed(fmt.Sprintf("no activity for %s: %s", silence, v.Reason))
	}
	return v
}

func working(l *look) bool {
	if len(l.revision.pods) == 0 {
		// The pods may be hidden from us, and then the Job's own count has to do.
		return fields.Map(l.Object.Object).Get("status", "active") != nil
	}
	return slices.ContainsFunc(l.revision.pods, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(podstate.Containers(pod), func(c podstate.Container) bool { return c.State.Running != nil })
	})
}

// fingerprint changes when the object, its pods or their Events do. It is a sum, so that their order does not matter.
func fingerprint(l *look, v readiness.Verdict) uint64 {
	var sum uint64
	hash := fnv.New64a()
	add := func(text string, events []*corev1.Event) {
		hash.Reset()
		_, _ = hash.Write([]byte(text)) // A hash's Write never fails.
		sum += hash.Sum64()
		for _, e := range events {
			sum += uint64(occurrences(e)) + uint64(LastSeen(e).Unix())
		}
	}
	add(l.Object.GetResourceVersion(), l.events[l.Object.GetUID()])
	add(v.Reason, l.events[l.revision.creator])
	for _, pod := range l.revision.pods {
		add(pod.Name+"/"+pod.ResourceVersion, l.events[pod.UID])
	}
	for _, owned := range l.owned {
		sum += owned.activity
	}
	return sum
}
