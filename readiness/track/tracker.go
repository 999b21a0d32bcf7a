// Package track follows one object through a deploy. It adds to the verdicts of
// package readiness what takes pods, events and time to tell: which failures
// belong to the new revision, and when there have been enough of them. It has no
// clock, goroutine or connection of its own.
package track

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
	"github.com/planrun/planrun/resource"
)

// Options says how an object is tracked.
type Options struct {
	Policy resource.Policy
	Rules  readiness.Rules
	Hook   bool
	// Started is when the run began; what happened earlier is history. Time
	// limits run from the first observation instead.
	Started time.Time
	// Written says that this run changed the object.
	Written bool
	// NoStatus says that the object's CRD has no status subresource.
	NoStatus bool
	// Once says that there will be one observation, so an old failure is not given time to pass.
	Once bool
}

// Observation is what is known of an object at one moment. The tracker changes none of it.
type Observation struct {
	Now time.Time
	// Object is live and never nil. The caller checks its UID and generation.
	Object *unstructured.Unstructured
	// Pods are candidates by selector, old and foreign ones included.
	Pods        []*corev1.Pod
	ReplicaSets []*metav1.PartialObjectMetadata
	// Events are warnings about the object, its ReplicaSets and its pods. They may come again on each call.
	Events []*corev1.Event
	// LastLog is the time of the newest log line.
	LastLog time.Time
	// HoldErrors says that errors do not count yet.
	HoldErrors bool
	// WaitsForConsumer marks a claim whose StorageClass binds on first consumer.
	WaitsForConsumer bool
}

// Progress is the outcome of an observation. Failed is final, and a state that passes ends the wait.
type Progress struct {
	readiness.Verdict
	// Pods are the new revision's pods, the most telling first.
	Pods []*corev1.Pod
	// Container is the container at fault in Pods[0], if any.
	Container string
	// Recheck is when to call again even if nothing changes; zero if time alone changes nothing.
	Recheck time.Time
}

// Tracker follows one object. It is not safe for concurrent use.
type Tracker struct {
	opts     Options
	tracking resource.Tracking
	// readyRule and failedRule are the object's own expressions, compiled once.
	readyRule, failedRule readiness.Rule

	began time.Time
	// countFrom is the moment before which a crash that is over does not count.
	countFrom time.Time
	revision  string
	ledger    map[podID]*podRecord
	// since holds when each trouble that is still there was first seen.
	since    map[string]time.Time
	history  statusHistory
	activity activity
	// lastTrouble is what was wrong with a Job's pods when it last had any.
	lastTrouble string
	final       *Progress
}

// New returns a tracker. It fails if the policy's expressions do not compile.
func New(opts Options) (*Tracker, error) {
	t := &Tracker{opts: opts, tracking: opts.Policy.Tracking, ledger: map[podID]*podRecord{}}
	var err error
	switch {
	case t.tracking.ReadyWhen != "":
		t.readyRule, err = readiness.CEL(t.tracking.ReadyWhen, t.tracking.FailedWhen)
	case t.tracking.FailedWhen != "":
		t.failedRule, err = readiness.CEL("false", t.tracking.FailedWhen)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// look is the work of one call to Observe.
type look struct {
	Observation
	kind     schema.GroupKind
	revision revision
	events   eventIndex
	findings []finding
	since    map[string]time.Time
	recheck  time.Time
}

// wake asks for another look at a moment to come, and reports whether that moment is still ahead.
func (l *look) wake(at time.Time) (ahead bool) {
	if !at.After(l.Now) {
		return false
	}
	if l.recheck.IsZero() || at.Before(l.recheck) {
		l.recheck = at
	}
	return true
}

// Observe judges the object in the light of all observations so far.
func (t *Tracker) Observe(o Observation) Progress {
	if t.final != nil {
		return *t.final
	}
	if t.began.IsZero() {
		t.began = o.Now
		if t.opts.Started.IsZero() {
			t.opts.Started = o.Now
		}
		// The cluster's timestamps have whole seconds.
		t.countFrom = t.opts.Started.Truncate(time.Second)
	}
	if o.HoldErrors {
		t.countFrom = o.Now
	}
	l := &look{Observation: o, kind: o.Object.GroupVersionKind().GroupKind(), events: indexEvents(o.Events)}
	t.findRevision(l)
	v := t.judge(l)
	t.inspectPods(l)
	t.inspectCreation(l)
	v = t.distrustOldStatus(l, v)

	p := t.conclude(l, v)
	t.since = l.since
	if p.State != readiness.Failed && !p.State.Passes() {
		p.Verdict = t.limit(l, p.Verdict)
	}
	switch {
	case p.State == readiness.Failed:
		t.final = &p
	case !p.State.Passes():
		p.Recheck = l.recheck
	}
	return p
}

func (t *Tracker) findRevision(l *look) {
	if w, ok := workloads[l.kind]; ok {
		l.revision = w.revision(l.Observation)
	} else if l.kind == podKind {
		if pod, err := podstate.From(l.Object.Object); err == nil {
			l.revision = revision{pods: []*corev1.Pod{pod}, want: 1}
		}
	}
	if name := l.revision.name; name != "" && name != t.revision {
		t.revision = name
		clear(t.ledger)
	}
}

// ownRule returns the user's rule for when the object is ready, or nil.
func (t *Tracker) ownRule(kind schema.GroupKind) readiness.Rule {
	if t.readyRule != nil {
		return t.readyRule
	}
	return t.opts.Rules[kind]
}

// judge returns what the object says of itself.
func (t *Tracker) judge(l *look) readiness.Verdict {
	by := func(rule readiness.Rule, object *unstructured.Unstructured) readiness.Verdict {
		if rule == nil {
			return readiness.Judge(resource.Resource{Object: object}, nil)
		}
		return readiness.Judge(resource.Resource{Object: object}, readiness.Rules{l.kind: rule})
	}
	if t.failedRule != nil {
		if v := by(t.failedRule, l.Object); v.State == readiness.Failed {
			return v
		}
	}
	rule := t.ownRule(l.kind)
	v := by(rule, l.Object)
	switch {
	case v.State == readiness.Terminating && l.kind == jobKind:
		// A Job's outcome stands although its TTL is already removing it.
		if outcome := by(rule, Undeleted(l.Object)); outcome.State == readiness.Ready || outcome.State == readiness.Failed {
			return outcome
		}
	case v.State == readiness.Suspended && t.opts.Hook:
		return progressing("the hook has not run: " + v.Reason)
	case rule != nil:
	case v.State == readiness.Failed && l.kind == podKind && len(l.revision.pods) == 1 && l.revision.pods[0].Status.Phase != corev1.PodFailed:
		// One look has to assume the default allowance; here the policy decides.
		return progressing(v.Reason)
	case v.State == readiness.Progressing && l.kind == claimKind && l.WaitsForConsumer:
		return readiness.Verdict{State: readiness.Ready, Reason: "will be bound when a pod uses it"}
	}
	return v
}

// Undeleted returns a copy of the object without its deletion timestamp.
func Undeleted(object *unstructured.Unstructured) *unstructured.Unstructured {
	top := maps.Clone(object.Object)
	metadata, _ := top["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "deletionTimestamp")
	top["metadata"] = metadata
	return &unstructured.Unstructured{Object: top}
}

func progressing(reason string) readiness.Verdict {
	return readiness.Verdict{State: readiness.Progressing, Reason: reason}
}

func failed(reason string) readiness.Verdict {
	return readiness.Verdict{State: readiness.Failed, Reason: reason}
}
