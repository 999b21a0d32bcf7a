package track

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
)

// defaultPatience is how long a trouble that may pass by itself is borne.
const defaultPatience = time.Minute

// rank orders findings: the highest gives the object's reason.
type rank int

const (
	rankNote rank = iota
	rankStarting
	rankProbe
	rankRestarted
	rankBlocked
	rankCrashed
	rankHopeless
)

// finding is one thing wrong with the new revision.
type finding struct {
	rank      rank
	reason    string
	pod       *corev1.Pod
	container string
	// failures is how many of them the finding stands for.
	failures int
	// fatal fails the object, unless it is ready nevertheless.
	fatal bool
	// holds keeps the object back although its own status says ready.
	holds bool
}

// lasted reports whether the trouble called key has been there, on every look, for the given time.
func (t *Tracker) lasted(l *look, key string, patience time.Duration) bool {
	if l.HoldErrors {
		return false
	}
	first, seen := t.since[key]
	if !seen {
		first = l.Now
	}
	if l.since == nil {
		l.since = map[string]time.Time{}
	}
	l.since[key] = first
	return !l.wake(first.Add(patience))
}

// patience returns the object's failure threshold, or else the given default.
func (t *Tracker) patience(otherwise time.Duration) time.Duration {
	return cmp.Or(t.tracking.FailureThreshold, otherwise)
}

// conclude weighs what the object says of itself against the findings.
func (t *Tracker) conclude(l *look, v readiness.Verdict) Progress {
	findings := l.findings
	if v.State.Passes() {
		findings = slices.DeleteFunc(findings, func(f finding) bool { return !f.holds || v.State != readiness.Ready })
	}
	p := Progress{Verdict: v, Pods: l.revision.pods}
	var top finding
	if len(findings) > 0 {
		top = slices.MinFunc(findings, func(a, b finding) int {
			return cmp.Or(trueFirst(a.fatal, b.fatal), cmp.Compare(b.rank, a.rank), cmp.Compare(b.failures, a.failures),
				cmp.Compare(podName(a.pod), podName(b.pod)))
		})
		if slices.Contains(p.Pods, top.pod) {
			p.Container = top.container
		}
		switch {
		case v.State == readiness.Terminating || v.Reason == top.reason:
			if top.fatal && v.State == readiness.Progressing {
				p.State = readiness.Failed
			}
		case top.rank == rankNote, top.rank == rankStarting && v.State == readiness.Failed:
			p.Reason += "; " + top.reason
		case v.State == readiness.Failed:
			p.Reason = top.reason + "; " + v.Reason
		case top.fatal:
			p.Verdict = failed(strings.TrimSuffix(top.reason, restartedNote))
		default:
			p.Verdict = progressing(top.reason)
		}
	}
	switch {
	case l.kind != jobKind:
	case len(p.Pods) > 0 || len(findings) > 0:
		t.lastTrouble = top.reason
	case v.State == readiness.Failed && t.lastTrouble != "":
		// A Job that gives up deletes its running pods, and with them the cause.
		p.Reason = t.lastTrouble + "; " + v.Reason
	}
	if p.State == readiness.Failed && l.HoldErrors {
		p.State = readiness.Progressing
	}
	slices.SortFunc(p.Pods, func(a, b *corev1.Pod) int {
		return cmp.Or(trueFirst(!podstate.Disrupted(a), !podstate.Disrupted(b)), trueFirst(a == top.pod, b == top.pod),
			trueFirst(!settled(a), !settled(b)), cmp.Compare(a.Name, b.Name))
	})
	return p
}

// settled reports whether the pod has succeeded, or is ready and meant to keep running.
func settled(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || podstate.Ready(pod) && !podstate.RunsOnce(pod)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func podName(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	return pod.Name
}
