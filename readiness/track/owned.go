package track

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
)

// MayOwn reports whether objects of the kind are judged by the workloads that they
// own as well: it is a custom kind that does not make its pods itself.
func MayOwn(kind schema.GroupKind) bool {
	_, hasPods := workloads[kind]
	return !hasPods && !fields.Builtin(kind.Group)
}

// Passes reports whether the object's own status lets a deploy go on, by the built-in rules.
func Passes(object *unstructured.Unstructured) bool { return judgeBy(nil, object).State.Passes() }

// Owned is a workload that a custom object owns, with its pods and their events.
type Owned struct {
	Observation
	// Indirect says that other custom objects stand between the two.
	Indirect bool
	// Presumed says that only a name ties the two together, so that the workload can explain the object and not overrule it.
	Presumed bool
}

type ownedProgress struct {
	Progress
	Object             *unstructured.Unstructured
	Indirect, Presumed bool
	// finishes marks a Job, or a Pod that is meant to end.
	finishes bool
	// activity is the fingerprint of the workload and its pods.
	activity uint64
}

// observeOwned judges each owned workload as one of the release would be.
func (t *Tracker) observeOwned(l *look) {
	if len(l.Owned) == 0 {
		return
	}
	opts := Options{Rules: t.opts.Rules, Started: t.opts.Started, Once: t.opts.Once}
	opts.Policy.Tracking = t.tracking
	// The time limits are the owner's.
	opts.Policy.Tracking.Timeout, opts.Policy.Tracking.NoActivityTimeout = 0, -1
	earlier := t.owned
	t.owned = make(map[types.UID]*Tracker, len(l.Owned))
	for _, w := range l.Owned {
		tracker := earlier[w.Object.GetUID()]
		if tracker == nil {
			tracker = newTracker(opts, t.memory)
		}
		// A failure that did not fail the owner is not final: the operator may mend it.
		t.owned[w.Object.GetUID()], tracker.final = tracker, nil
		w.Now, w.HoldErrors = l.Now, l.HoldErrors
		p := tracker.Observe(w.Observation)
		l.wake(p.Recheck)
		l.steadyAt = latest(l.steadyAt, p.SteadyAt)
		l.owned = append(l.owned, ownedProgress{p, w.Object, w.Indirect, w.Presumed, Finishes(w.Object), tracker.activity.fingerprint})
	}
	slices.SortFunc(l.owned, func(a, b ownedProgress) int {
		return cmp.Or(trueFirst(a.State == readiness.Failed, b.State == readiness.Failed), trueFirst(a.Container != "", b.Container != ""),
			cmp.Compare(a.Object.GetKind(), b.Object.GetKind()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
}

// weighOwned holds an object back while a workload of its own is not ready, and fails it with that workload.
func (t *Tracker) weighOwned(l *look, p Progress) Progress {
	if p.State == readiness.Suspended || p.State == readiness.Terminating || p.State.Passes() && t.ownRule(l.kind) != nil {
		return p
	}
	troubled := slices.DeleteFunc(slices.Clone(l.owned), func(w ownedProgress) bool {
		return w.State.Passes() || !t.bearsOn(l, w, p.State)
	})
	if len(troubled) == 0 {
		return p
	}
	fatal := slices.IndexFunc(troubled, func(w ownedProgress) bool { return t.failsOwner(l, w) })
	w := troubled[max(fatal, 0)]
	reason := "its " + w.Object.GetKind() + " " + w.Object.GetName() + ": " + w.Reason
	switch {
	case fatal >= 0:
		p.Verdict = failed(reason)
	case p.State.Passes():
		p.Verdict = progressing(reason)
	default:
		p.Reason += "; " + reason
	}
	p.Pods, p.Container = w.Pods, w.Container
	return p
}

// bearsOn reports whether a workload that is not ready says anything about its owner.
func (t *Tracker) bearsOn(l *look, w ownedProgress, owner readiness.State) bool {
	created := w.Object.GetCreationTimestamp().Time
	switch {
	case w.finishes:
		// A backup or a past migration does not decide whether a database is ready.
		return !owner.Passes() && !created.Before(t.askedAt(l))
	case w.Presumed:
		return !owner.Passes()
	case w.Indirect && owner == readiness.Ready && namesGeneration(l.Object.Object):
		// An object in between may be an earlier revision, which its controller has left behind.
		return !created.Before(t.askedAt(l))
	}
	return true
}

func (t *Tracker) failsOwner(l *look, w ownedProgress) bool {
	switch {
	case w.State != readiness.Failed:
		return false
	case w.finishes || w.Object.GetKind() == podKind.Kind && len(w.Pods) == 1 && podstate.Disrupted(w.Pods[0]):
		// An operator starts such work again itself, so one failed attempt is not the end.
		return fields.Map(w.Object.Object).Int("status", "failed") > int64(t.allowance())
	case t.opts.Once || t.again:
		return true
	}
	// What was broken before the spec or the operator changed may be what the change mends.
	asked, newOperator := t.askedAt(l), t.graceFrom.After(t.began)
	if len(w.Pods) > 0 {
		pod := w.Pods[0]
		if t.follows(asked, pod.CreationTimestamp.Time, pod) && (t.specChanged() || !newOperator) {
			return true
		}
	}
	if newOperator {
		return !l.wake(t.graceFrom.Add(recoveryTime))
	}
	return !t.mayYetAnswer(l, recoveryTime)
}
