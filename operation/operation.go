// Package operation describes the steps of a plan as plain, serialisable data.
package operation

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Kind is what an operation does. An embedder may add kinds of its own.
type Kind string

// The built-in kinds.
const (
	Create         Kind = "create"
	Update         Kind = "update"
	Delete         Kind = "delete"
	TrackReadiness Kind = "track-readiness"
	TrackPresence  Kind = "track-presence"
	TrackAbsence   Kind = "track-absence"
	RecordRelease  Kind = "record-release"
	Barrier        Kind = "barrier"
)

// Waits reports whether operations of this kind only wait. They take no slot of
// the executor's parallelism; every other kind, an embedder's too, takes one.
func (k Kind) Waits() bool {
	return k == TrackReadiness || k == TrackPresence || k == TrackAbsence || k == Barrier
}

// Phase is the part of a run that an operation belongs to. It groups operations
// for people; only edges order them.
type Phase string

// The phases, in the order in which they run.
const (
	PhaseBegin   Phase = "begin"
	PhasePre     Phase = "pre"
	PhaseMain    Phase = "main"
	PhasePost    Phase = "post"
	PhasePrune   Phase = "prune"
	PhaseCleanup Phase = "cleanup"
	PhaseEnd     Phase = "end"
)

// Cause is why an object is deleted.
type Cause string

// The causes of a deletion.
const (
	// CausePrune deletes what left the manifests.
	CausePrune Cause = "prune"
	// CauseUninstall deletes with the release.
	CauseUninstall Cause = "uninstall"
	// CauseRecreate makes room for a new object of the same name.
	CauseRecreate Cause = "recreate"
	// CauseCleanup follows a hook's or a resource's cleanup policy.
	CauseCleanup Cause = "cleanup"
)

// Operation is one step of a plan.
type Operation struct {
	// ID is unique within a plan, and the same each time the plan is built.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Resource is the object acted on; it is zero for barriers and records.
	Resource resource.ID `json:"resource"`
	Phase    Phase       `json:"phase,omitempty"`
	// Title names, for people, an operation that has no Resource.
	Title string `json:"title,omitempty"`
	// Hook is the event for which the object runs as a hook.
	Hook resource.Event `json:"hook,omitempty"`
	// Manifest is the object as the release record stores it, with its policy and
	// source. It is nil for an external object. It may hold a Secret's values, so
	// only a saved plan serialises it.
	Manifest *resource.Resource `json:"-"`

	// UID and ResourceVersion are those of the object as it was observed, for an
	// operation on that very object. Without them the operation means the object
	// that an earlier operation of the run wrote.
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`

	// Adopt lets an update take the object from another owner.
	Adopt bool `json:"adopt,omitempty"`
	// External marks a wait for an object outside the release. Resource holds its
	// kind as the annotation spelt it.
	External bool `json:"external,omitempty"`
	// Background makes a track-readiness end at once, and the object be shown for
	// as long as the run lasts.
	Background bool `json:"background,omitempty"`
	// Settle makes a track-readiness wait until a hook that an earlier run left is
	// no longer running, whatever its outcome.
	Settle bool `json:"settle,omitempty"`
	// Cause is set on a delete and on its track-absence.
	Cause Cause `json:"cause,omitempty"`
	// Status is what a record-release sets the plan's revision to.
	Status release.Status `json:"status,omitempty"`
	// Params is free for an embedder's own kinds.
	Params json.RawMessage `json:"params,omitempty"`
}

// String gives the form used in messages: "create Deployment shop/api".
func (o Operation) String() string {
	switch {
	case o.Resource.Kind != "":
		return string(o.Kind) + " " + o.Resource.String()
	case o.Title != "":
		return o.Title
	}
	return o.ID
}
