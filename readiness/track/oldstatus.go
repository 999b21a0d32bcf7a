package track

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
)

const (
	// reactionTime is how long a Deployment that timed out before this run is watched for a sign of progress.
	reactionTime = 2 * time.Second
	// recoveryTime is how long a failure from before this run gets to be mended by it.
	recoveryTime = 30 * time.Second
)

// distrustOldStatus holds back a verdict that may have been true only before this run.
func (t *Tracker) distrustOldStatus(l *look, v readiness.Verdict) readiness.Verdict {
	switch {
	case l.kind == deploymentKind && t.ownRule(l.kind) == nil:
		return t.progressDeadline(l, v)
	case l.kind == canaryKind && t.ownRule(l.kind) == nil && v.State != readiness.Terminating:
		return t.promotion(l, v)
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
		t.withinDeadline = t.withinDeadline || m.Observed()
		return v
	}
	rest, byDeadline := strings.CutPrefix(v.Reason, "the progress deadline passed: ")
	if !byDeadline {
		return v
	}
	name := l.revision.name
	aboutAnother := name != "" && strings.HasPrefix(c.Message, "ReplicaSet ") && !strings.Contains(c.Message, strconv.Quote(name))
	if !aboutAnother && (t.opts.Once || t.withinDeadline || c.Updated().After(t.opts.Started)) {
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
