package track

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
)

const (
	// statusGrace is how long a controller gets to answer a write.
	statusGrace = 5 * time.Second
	// reactionTime is how long an earlier success, or the absence of pods, is not taken at its word.
	reactionTime = 2 * time.Second
	// recoveryTime is how long a rollout that had timed out gets to profit from the rest of this deploy.
	recoveryTime = 30 * time.Second
)

// statusHistory is what the tracker remembers of earlier statuses.
type statusHistory struct {
	first   fields.Map
	seen    bool
	changed bool
	// withinDeadline is set once the current generation was seen before its progress deadline.
	withinDeadline bool
}

// distrustOldStatus holds back a verdict that may have been true only before this run.
func (t *Tracker) distrustOldStatus(l *look, v readiness.Verdict) readiness.Verdict {
	switch {
	case l.kind == deploymentKind && t.ownRule(l.kind) == nil:
		return t.progressDeadline(l, v)
	case !fields.Builtin(l.kind.Group) && v.State != readiness.Terminating:
		return t.customStatus(l, v)
	}
	return v
}

// progressDeadline deals with the controller's habit of keeping a passed
// deadline on the Deployment until some pod makes progress.
func (t *Tracker) progressDeadline(l *look, v readiness.Verdict) readiness.Verdict {
	m := fields.Map(l.Object.Object)
	c := m.Conditions().Get("Progressing")
	if c.Reason != "ProgressDeadlineExceeded" {
		t.history.withinDeadline = t.history.withinDeadline || m.Observed()
		return v
	}
	rest, byDeadline := strings.CutPrefix(v.Reason, "the progress deadline passed: ")
	if !byDeadline {
		return v
	}
	name := l.revision.name
	aboutAnother := name != "" && strings.HasPrefix(c.Message, "ReplicaSet ") && !strings.Contains(c.Message, strconv.Quote(name))
	if !aboutAnother && (t.opts.Once || t.history.withinDeadline || c.Updated().After(t.opts.Started)) {
		return v
	}
	// The controller will not time this attempt, so the tracker does.
	deadline := 600 * time.Second
	if seconds, ok := m.Number("spec", "progressDeadlineSeconds"); ok {
		deadline = time.Duration(seconds) * time.Second
	}
	switch {
	case aboutAnother || t.opts.Written && name == "":
	case t.opts.Written || slices.ContainsFunc(l.findings, func(f finding) bool { return f.rank == rankBlocked || f.rank == rankRestarted }):
		deadline = min(deadline, recoveryTime)
	default:
		deadline = reactionTime
	}
	if t.opts.Once || l.wake(t.began.Add(deadline)) {
		return progressing(rest)
	}
	return v
}

func (t *Tracker) customStatus(l *look, v readiness.Verdict) readiness.Verdict {
	m := fields.Map(l.Object.Object)
	status, h := m.Map("status"), &t.history
	if !h.seen {
		h.first, h.seen = status, true
	}
	h.changed = h.changed || !reflect.DeepEqual(h.first, status)
	builtin := t.ownRule(l.kind) == nil
	if len(status) == 0 && t.opts.NoStatus {
		if builtin && v.State == readiness.Unknown {
			return readiness.Verdict{State: readiness.Ready, Reason: "exists; its kind has no status"}
		}
		return v
	}
	if builtin && !t.opts.Once && l.kind == canaryKind && v.State == readiness.Failed && l.wake(t.canaryNoticed(m)) {
		return progressing("waiting for a new analysis; before this run: " + v.Reason)
	}
	if !t.opts.Written {
		return v
	}
	// A status that names no generation may be the answer to the previous manifest.
	doubtful := len(status) > 0 && !h.changed && l.Object.GetGeneration() > 1 && !namesGeneration(m)
	switch {
	case builtin && v.State == readiness.Unknown && l.wake(t.began.Add(statusGrace)):
		return progressing("waiting for a status")
	case doubtful && v.State == readiness.Ready && l.wake(t.began.Add(reactionTime)),
		doubtful && v.State == readiness.Failed && l.wake(t.began.Add(recoveryTime)):
		return progressing("waiting for its controller to react; before this change: " + v.Reason)
	}
	return v
}

// canaryNoticed returns when Flagger will have seen a change to the target of a
// canary that failed before this run. Such a fix leaves the Canary itself as it is.
func (t *Tracker) canaryNoticed(m fields.Map) time.Time {
	failedAt, err := time.Parse(time.RFC3339, m.Text("status", "lastTransitionTime"))
	if err != nil || !failedAt.Before(t.opts.Started.Truncate(time.Second)) {
		return time.Time{}
	}
	interval, err := time.ParseDuration(m.Text("spec", "analysis", "interval"))
	if err != nil {
		interval = time.Minute
	}
	return t.began.Add(2 * interval)
}

func namesGeneration(m fields.Map) bool {
	if _, ok := m.Number("status", "observedGeneration"); ok {
		return true
	}
	conditions := m.Conditions()
	for _, part := range slices.Concat(m.Maps("status", "parents"), m.Maps("status", "ancestors")) {
		conditions = append(conditions, m.ConditionsOf(part)...)
	}
	return slices.ContainsFunc(conditions, func(c fields.Condition) bool { return c.Generation > 0 })
}
