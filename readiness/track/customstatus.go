package track

import (
	"reflect"
	"slices"
	"time"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
)

const (
	// statusGrace is how long a controller gets to give a new object a status.
	statusGrace = 5 * time.Second
	// answerGrace is how long a controller that names no generation gets to show that it has seen a new spec.
	answerGrace = 12 * time.Second
)

// customStatus believes a custom object's status only if something shows that it is about the present spec.
func (t *Tracker) customStatus(l *look, v readiness.Verdict) readiness.Verdict {
	silent := len(fields.Map(l.Object.Object).Map("status")) == 0
	unknown := v.State == readiness.Unknown && t.ownRule(l.kind) == nil
	runsWorkloads := slices.ContainsFunc(l.owned, func(o ownedProgress) bool { return !o.finishes && !o.Presumed })
	t.answered = t.answered || t.showsAnswer(l)
	switch {
	case unknown && silent && t.opts.NoStatus && !runsWorkloads:
		return readiness.Verdict{State: readiness.Ready, Reason: "exists; its kind has no status"}
	case unknown && t.opts.Written && l.OperatorStarting:
		return progressing("waiting for its operator to start")
	case unknown && t.opts.Written && l.wake(t.graceFrom.Add(statusGrace)),
		unknown && runsWorkloads && !t.answered && t.mayYetAnswer(l, answerGrace):
		return progressing("waiting for a status")
	case unknown && runsWorkloads && t.answered:
		return readiness.Verdict{State: readiness.Ready, Reason: "the workloads that it owns are ready"}
	case silent || t.answered:
	case v.State == readiness.Ready && t.mayYetAnswer(l, answerGrace), v.State == readiness.Failed && t.mayYetAnswer(l, recoveryTime):
		return progressing("waiting for its controller to react; before this change: " + v.Reason)
	case v.State == readiness.Ready:
		return unverified("its status is older than its spec, and says: " + v.Reason)
	}
	return v
}

// showsAnswer looks for evidence that the controller has seen the present spec.
func (t *Tracker) showsAnswer(l *look) bool {
	o := fields.Map(l.Object.Object)
	if l.Object.GetGeneration() <= 1 || namesGeneration(o) {
		return true
	}
	asked := t.askedAt(l)
	if slices.ContainsFunc(l.owned, func(w ownedProgress) bool {
		return !asked.IsZero() && !w.Presumed && t.follows(asked, writeTimes(w.Object).spec, w.Object)
	}) {
		return true
	}
	if t.specChanged() {
		return !reflect.DeepEqual(o["status"], t.opts.Reply.Object["status"])
	}
	// The first look settled whether a status of the same second as the write came after it.
	at := writeTimes(l.Object).status
	return asked.IsZero() || at.After(asked) || at.Equal(asked) && !t.again
}

// mayYetAnswer reports whether the controller's time to react to the present spec is still running.
func (t *Tracker) mayYetAnswer(l *look, grace time.Duration) bool {
	from := t.graceFrom
	if !t.specChanged() {
		from = earliest(from, t.askedAt(l))
	}
	return !t.opts.Once && !t.again && l.wake(from.Add(grace))
}

func namesGeneration(o fields.Map) bool {
	if _, ok := o.ObservedGeneration(); ok {
		return true
	}
	conditions := o.Conditions()
	for _, part := range slices.Concat(o.Maps("status", "parents"), o.Maps("status", "ancestors")) {
		conditions = append(conditions, o.ConditionsOf(part)...)
	}
	return slices.ContainsFunc(conditions, func(c fields.Condition) bool { return c.Generation > 0 })
}

func unverified(reason string) readiness.Verdict {
	return readiness.Verdict{State: readiness.Unknown, Reason: "unverified: " + reason}
}
