// Package operation describes the steps of a plan as plain, serialisable data.
package operation

import (
	"encoding/json"
	"path"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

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

// Target names a release and the cluster that it is on.
type Target struct {
	// Cluster is the name that a stack gives the cluster. It is empty for the
	// one cluster of a plan that has no other.
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace"`
	Release   string `json:"release"`
}

// String gives "namespace/release", after "cluster/" if the cluster has a name.
func (t Target) String() string { return path.Join(t.Cluster, t.Namespace, t.Release) }

// Short gives the release's name, after "cluster/" if the cluster has a name.
func (t Target) Short() string { return path.Join(t.Cluster, t.Release) }

// Operation is one step of a plan.
type Operation struct {
	// ID is unique within a plan, and the same each time the plan is built.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Target is the release, and its cluster, for which the operation runs.
	Target Target `json:"target,omitzero"`
	// If makes the operation conditional: it does nothing unless the condition
	// holds when its turn comes.
	If Condition `json:"if,omitempty"`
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
	// Earlier holds, for an update, the manifests that the revisions since the last good one
	// have for the object, newest first. One that equals Manifest is the same pointer.
	Earlier []*resource.Resource `json:"-"`
	// For names the object that needs a port or a host which this one lets go of or,
	// in an attach, the object that takes this one along.
	For resource.ID `json:"for,omitzero"`

	// UID and ResourceVersion are those of the object as it was observed, for an
	// operation on that very object. Without them the operation means the object
	// that an earlier operation of the run wrote.
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`

	// Adopt lets a write, or the delete of a recreation, take the object from another owner.
	Adopt bool `json:"adopt,omitempty"`
	// External marks a wait for an object outside the release. Resource holds its
	// kind as the annotation spelt it.
	External bool `json:"external,omitempty"`
	// Background makes a track-readiness end at once, and the object be shown for
	// as long as the run lasts.
	Background bool `json:"background,omitempty"`
	// Settle makes a track-readiness wait until a Job or Pod that an earlier run
	// left is no longer running, whatever its outcome.
	Settle bool `json:"settle,omitempty"`
	// Cause is set on a delete and on its track-absence.
	Cause Cause `json:"cause,omitempty"`
	// Status is what a record-release or a mark-record sets its revision to.
	Status release.Status `json:"status,omitempty"`
	// Revision is the earlier revision that a mark-record or a delete-record is about.
	Revision int `json:"revision,omitempty"`
	// Tidy marks housekeeping after the outcome is recorded. Once its dependencies
	// have succeeded it runs even if the run has been stopped, and its error is a warning.
	Tidy bool `json:"tidy,omitempty"`
	// Params is free for an embedder's own kinds.
	Params json.RawMessage `json:"params,omitempty"`
}

// Writes reports whether the operation sends its manifest to the cluster.
func (o Operation) Writes() bool { return (o.Kind == Create || o.Kind == Update) && o.Manifest != nil }

// Begins reports whether the operation records that a run has begun. Any other
// record-release records how it ended.
func (o Operation) Begins() bool {
	return o.Kind == RecordRelease && (o.Status.Pending() || o.Status == release.Uninstalling)
}

// CreatesHome reports whether the operation creates the Namespace that holds the
// release's records and lock. It is the one write that comes before the lock.
func (o Operation) CreatesHome() bool { return o.Kind == Create && o.Phase == PhaseBegin }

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
