// Package track follows one object through a deploy. It adds to the verdicts of
// package readiness what takes pods, events and time to tell: which failures
// belong to the new revision, and when there have been enough of them. It has no
// clock, goroutine or connection of its own.
package track

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
	"github.com/planrun/planrun/resource"
)

// Options says how an object is tracked.
type Options struct {
	Policy resource.Policy
	Rules  readiness.Rules
	// Hook says that the object runs as a hook, so that a suspended one does not pass.
	Hook bool
	// Manifest is what was asked for; nil if the object is somebody else's.
	Manifest *unstructured.Unstructured
	// Started is when the run began; what happened earlier is history. Time
	// limits run from the first observation instead.
	Started time.Time
	// Written says that this run wrote the object.
	Written bool
	// Before is the object as the run found it, and Reply the server's answer to
	// the write. Either is nil if it is not known.
	Before, Reply *unstructured.Unstructured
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
	// Events are about the object, its ReplicaSets and its pods. They may come again on each call.
	Events []*corev1.Event
	// LastLog is the time of the newest log line.
	LastLog time.Time
	// HoldErrors says that errors do not count yet.
	HoldErrors bool
	// WaitsForConsumer marks a claim whose StorageClass binds on first consumer.
	WaitsForConsumer bool
	// Owned are the workloads below a custom object; see [MayOwn].
	Owned []Owned
	// Copies are the objects that [Promotions] names.
	Copies []Copy
	// OperatorStarting says that the run is still bringing up the object's controller.
	OperatorStarting bool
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
	// SteadyAt is when each new container without a probe will have been up for
	// long enough to be believed; zero if there is none.
	SteadyAt time.Time
}

// Tracker follows one object. It is not safe for concurrent use.
type Tracker struct {
	opts     Options
	tracking resource.Tracking
	// readyRule and failedRule are the object's own expressions, compiled once.
	readyRule, failedRule readiness.Rule

	*memory
	// again marks the second look at an object that has passed: its controller has had its time.
	again bool

	began time.Time
	// graceFrom is the moment from which the object's controller could answer.
	graceFrom time.Time
	owned     map[types.UID]*Tracker
	// countFrom is the moment before which a crash that is over does not count.
	countFrom time.Time
	revision  string
	ledger    map[podID]*podRecord
	// since holds when each trouble that is still there was first seen.
	since    map[string]time.Time
	activity activity
	// withinDeadline is set once a Deployment's current generation was seen before its progress deadline.
	withinDeadline bool
	// lastTrouble is what was wrong with a Job's pods when it last had any.
	lastTrouble string
	final       *Progress
}

// memory is what a second look at an object takes over from the first. The workloads that it owns share it.
type memory struct {
	// firstLook is when the object was first looked at in this run.
	firstLook time.Time
	// writtenAt is when this run wrote the object, by the server's clock; zero if it did not.
	writtenAt time.Time
	// starts holds when containers started, by our clock; zero for those from before the run.
	starts map[containerRun]time.Time
	// replaced holds, for a bare Pod's containers, the restarts up to the one that a new image caused.
	replaced map[string]int
	// answered is set once a custom object's controller is known to have seen its spec.
	answered bool
}

// New returns a tracker. It fails if the policy's expressions do not compile.
func New(opts Options) (*Tracker, error) {
	t := newTracker(opts, &memory{starts: map[containerRun]time.Time{}})
	var err error
	switch {
	case t.tracking.ReadyWhen != "":
		t.readyRule, err = readiness.CEL(t.tracking.ReadyWhen, t.tracking.FailedWhen)
	case t.tracking.FailedWhen != "":
		t.failedRule, err = readiness.CEL("true", t.tracking.FailedWhen)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func newTracker(opts Options, m *memory) *Tracker {
	return &Tracker{opts: opts, tracking: opts.Policy.Tracking, memory: m}
}

// Again returns a tracker for a later look at the object, once this one is done with.
func (t *Tracker) Again() *Tracker {
	opts := t.opts
	opts.Started, opts.Written, opts.Reply = time.Time{}, false, nil
	next := newTracker(opts, t.memory)
	next.readyRule, next.failedRule, next.again = t.readyRule, t.failedRule, true
	return next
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
	steadyAt time.Time
	owned    []ownedProgress
	// unnoticed names a bare Pod's containers whose status is from before their image was changed.
	unnoticed []string
	// queued marks a Job that something else, such as a queue, has suspended.
	queued bool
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
		t.begin(o)
	}
	if o.OperatorStarting {
		t.graceFrom = o.Now
	}
	if o.HoldErrors {
		t.countFrom = o.Now
	}
	l := &look{Observation: o, kind: o.Object.GroupVersionKind().GroupKind(), events: indexEvents(o.Events)}
	t.findRevision(l)
	t.observeOwned(l)
	v := t.distrustPause(l, t.judge(l))
	v = t.distrustOldContainers(l, v)
	t.inspectPods(l)
	t.inspectCreation(l)
	v = t.distrustOldStatus(l, v)

	t.awaitUnseenPods(l, v)
	p := t.weighOwned(l, t.conclude(l, v))
	p.SteadyAt = l.steadyAt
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

func (t *Tracker) begin(o Observation) {
	t.began, t.graceFrom, t.ledger = o.Now, o.Now, map[podID]*podRecord{}
	if t.opts.Started.IsZero() {
		t.opts.Started = o.Now
	}
	// The cluster's timestamps have whole seconds.
	t.countFrom = t.opts.Started.Truncate(time.Second)
	if t.firstLook.IsZero() {
		t.firstLook = t.countFrom
	}
	if t.opts.Written {
		if t.opts.Reply == nil {
			t.opts.Reply = o.Object
		}
		t.writtenAt = writeTimes(t.opts.Reply).spec
	}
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
	rule := t.ownRule(l.kind)
	v := judgeBy(rule, l.Object)
	if t.failedRule != nil {
		if f := judgeBy(t.failedRule, l.Object); f.State == readiness.Failed || f.State == readiness.Progressing && v.State.Passes() {
			return f
		}
	}
	switch {
	case v.State == readiness.Terminating && l.kind == jobKind:
		// A Job's outcome stands although its TTL is already removing it.
		if outcome := judgeBy(rule, Undeleted(l.Object)); outcome.State == readiness.Ready || outcome.State == readiness.Failed {
			return outcome
		}
	case v.State == readiness.Suspended && t.opts.Hook:
		return progressing("the hook has not run: " + v.Reason)
	case rule != nil:
	case v.State == readiness.Failed && l.kind == podKind && len(l.revision.pods) == 1 && l.revision.pods[0].Status.Phase != corev1.PodFailed:
		// The rule for Pods assumes the default allowance of crashes, and the object may have another.
		return progressing(v.Reason)
	case v.State == readiness.Progressing && l.kind == claimKind && l.WaitsForConsumer:
		return readiness.Verdict{State: readiness.Ready, Reason: "will be bound when a pod uses it"}
	}
	return v
}

// judgeBy applies a rule, or the built-in one if it is nil.
func judgeBy(rule readiness.Rule, object *unstructured.Unstructured) readiness.Verdict {
	if rule == nil {
		return readiness.Judge(resource.Resource{Object: object}, nil)
	}
	return readiness.Judge(resource.Resource{Object: object}, readiness.Rules{object.GroupVersionKind().GroupKind(): rule})
}

// Undeleted returns a copy of the object without its deletion timestamp.
func Undeleted(object *unstructured.Unstructured) *unstructured.Unstructured {
	undeleted := object.DeepCopy()
	undeleted.SetDeletionTimestamp(nil)
	return undeleted
}

func progressing(reason string) readiness.Verdict {
	return readiness.Verdict{State: readiness.Progressing, Reason: reason}
}

func failed(reason string) readiness.Verdict {
	return readiness.Verdict{State: readiness.Failed, Reason: reason}
}
