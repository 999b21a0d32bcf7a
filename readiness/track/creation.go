package track

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness/podstate"
)

// inspectCreation explains why new pods do not appear.
func (t *Tracker) inspectCreation(l *look) {
	r := l.revision
	if _, hasPods := workloads[l.kind]; !hasPods {
		if e := l.events.newest(l.Object.GetUID(), func(e *corev1.Event) bool { return !LastSeen(e).Before(t.countFrom) }); e != nil && l.kind != podKind {
			l.findings = append(l.findings, finding{rank: rankNote, reason: fields.Explain(e.Reason, e.Message)})
		}
		return
	}
	// While a new pod is starting, the rollout waits for that pod and not for the next.
	if slices.ContainsFunc(r.pods, func(pod *corev1.Pod) bool { return !settled(pod) && pod.Status.Phase != corev1.PodFailed }) {
		return
	}
	// Each new pod is progress, and starts the clock again.
	count := max(len(r.pods), r.created)
	if message, refused := t.refusal(l); refused && (count < r.want || l.kind == jobKind) {
		// The start of the message names the refused pod, whose name is new at each attempt.
		if _, cause, found := strings.Cut(message, `" is forbidden: `); found {
			message = cause
		}
		l.findings = append(l.findings, finding{
			rank: rankBlocked, reason: fields.Explain("cannot create pods", message),
			fatal: t.lasted(l, fmt.Sprint("create/", count), t.patience(defaultPatience)),
		})
	}
	for _, pod := range r.outdated {
		for _, c := range podstate.Containers(pod) {
			obstacle, reason := c.Obstacle()
			if c.Down() {
				reason = c.Crash()
			} else if obstacle == podstate.None {
				continue
			}
			l.findings = append(l.findings, finding{
				rank: rankBlocked, pod: pod,
				reason: fmt.Sprintf("pod %s of an earlier revision is broken, and is not replaced until it is deleted: %s", pod.Name, reason),
				fatal:  t.lasted(l, "outdated/"+string(pod.UID), t.patience(defaultPatience)),
			})
		}
	}
}

// refusal returns the API server's answer to the last attempt to create a pod, if it was no.
func (t *Tracker) refusal(l *look) (message string, refused bool) {
	m := fields.Map(l.Object.Object)
	e := l.events.newest(l.revision.creator, func(e *corev1.Event) bool {
		at := LastSeen(e)
		return e.Reason == "FailedCreate" && (!t.opts.Written || !at.Before(t.opts.Started.Truncate(time.Second))) &&
			!slices.ContainsFunc(l.revision.pods, func(pod *corev1.Pod) bool { return !pod.CreationTimestamp.Time.Before(at) })
	})
	c := m.Conditions().Get("ReplicaFailure")
	switch {
	case m.Stale():
	case c.True() && c.Reason != "FailedDelete":
		return c.Message, true
	case e != nil && m.Int("status", "active") == 0:
		return e.Message, true
	}
	return "", false
}
