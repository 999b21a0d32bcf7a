package watch

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/resource"
)

// Listener hears what happens during waits. It is called from many goroutines,
// with text that is fit to show.
type Listener interface {
	// Status is called when an object's verdict changes.
	Status(op operation.Operation, verdict readiness.Verdict)
	// Log is called for each line of a container's log that is to be shown.
	Log(op operation.Operation, pod, container, line string)
	// ClusterEvent is called once for each Event about the object or, if pod is set, about that pod.
	ClusterEvent(op operation.Operation, pod, text string)
	// Warning is called for what the user should know, and does not fail the run.
	Warning(text string)
}

// WaiterOptions configure a [Waiter].
type WaiterOptions struct {
	Client   *api.Client
	Hub      *Hub
	Rules    readiness.Rules
	Listener Listener
	// Clean makes text from the cluster fit to show.
	Clean func(string) string
	// Busy reports whether anything is active that fail mode at-end waits for.
	Busy func() bool
	// Since is the moment from which logs and events are shown.
	Since    time.Time
	SkipLogs bool
	// Diagnose receives the state of each object whose wait ends badly; it may be nil.
	Diagnose func(Diagnostic)
	// TrackingOf, if set, reads how an object is tracked from the object itself.
	TrackingOf func(api.Object) resource.Tracking
}

// Waiter runs the waits of one run.
type Waiter struct {
	WaiterOptions
	// streams bounds the open logs of running containers, and fetches those of
	// containers that have ended, which must not queue behind the others.
	streams, fetches chan struct{}
	// shownLines counts by container instance, and shownEvents holds by UID, what
	// a second wait for the same object must not show again.
	shownLines, shownEvents sync.Map
	// inquiries counts the objects whose logs were fetched for a time-out or a status.
	inquiries atomic.Int32
	// lateBinding remembers, by storage class, whether it binds on first use.
	lateBinding sync.Map
	// ownedPods holds the watch.Children of each workload that a custom object owns, by UID.
	ownedPods sync.Map
	// passed holds the *track.Tracker for the next look at each object that has passed, by UID.
	passed    sync.Map
	operators operators
	// unverified holds, by resource.ID, the reasons that [Waiter.Summarise] has yet to tell.
	unverified sync.Map
}

// NewWaiter returns a waiter.
func NewWaiter(opts WaiterOptions) *Waiter {
	return &Waiter{WaiterOptions: opts, streams: make(chan struct{}, logStreams), fetches: make(chan struct{}, logFetches)}
}

// Target is one object to wait for.
type Target struct {
	Op     operation.Operation
	Kind   api.Kind
	Policy resource.Policy
	Source resource.Source
	Cell   *Cell
	// UID is the only object that counts. If empty, whichever has the name does,
	// and the wait goes on while there is none.
	UID types.UID
	// Written is set if this run changed the object.
	Written  bool
	Children Children
	// Deadline is when the object's own time-out ends, whether it exists or not; zero if never.
	Deadline time.Time

	// again marks the wait of [Waiter.StillReady].
	again bool
}

// DeadlineOf is the [Target.Deadline] of a wait that began at that moment.
func DeadlineOf(policy resource.Policy, began time.Time) time.Time {
	if policy.Tracking.Timeout <= 0 {
		return time.Time{}
	}
	return began.Add(policy.Tracking.Timeout)
}

// FamilyOf says where a workload's pods are, from its manifest or its live state.
func FamilyOf(id resource.ID, object api.Object) Family {
	return Family{Namespace: id.Namespace, Selectors: track.PodSelectors(object), ReplicaSets: id.Group == "apps" && id.Kind == "Deployment"}
}
