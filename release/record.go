// Package release holds a release's history: the record of each revision, the
// store that keeps them, and their encoding as Helm's Secrets. It makes no request.
package release

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/resource"
)

// Status is the state of a revision, in Helm's words.
type Status string

// The statuses.
const (
	Deployed        Status = "deployed"
	Superseded      Status = "superseded"
	Failed          Status = "failed"
	PendingInstall  Status = "pending-install"
	PendingUpgrade  Status = "pending-upgrade"
	PendingRollback Status = "pending-rollback"
	Uninstalling    Status = "uninstalling"
	Uninstalled     Status = "uninstalled"
	Unknown         Status = "unknown"
)

// Pending reports whether an install, upgrade or rollback began and has not ended.
func (s Status) Pending() bool {
	return s == PendingInstall || s == PendingUpgrade || s == PendingRollback
}

// Key names one revision of a release.
type Key struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Revision  int    `json:"revision"`
}

// Summary is what a store can tell of a revision without decoding it.
type Summary struct {
	Key
	Status Status `json:"status"`
	// Token changes with each write of the revision. See [Store].
	Token string `json:"-"`
}

// Record is one revision. Its JSON form is Helm's, and fields of that form that
// are not modelled here survive decoding and encoding.
type Record struct {
	Summary
	Description   string
	FirstDeployed time.Time
	LastDeployed  time.Time
	Deleted       time.Time
	Chart         Chart
	// Manifest holds the ordinary resources as YAML documents.
	Manifest string
	Hooks    []Hook
	// State is what planrun adds. It is nil on a record that Helm made or rewrote.
	State *State
	// Labels are those of Helm's --labels. A store keeps them beside the JSON form.
	Labels map[string]string

	// Notes is a chart's rendered NOTES.txt.
	Notes string

	// values is the JSON of the user's values for the chart, or empty.
	values         string
	rendering      rendering
	rest, infoRest unmodelled
}

// New returns an empty revision with the placeholder chart.
func New(key Key) *Record {
	return &Record{
		Summary: Summary{Key: key, Status: Unknown},
		Chart:   Chart{Name: "planrun", Version: "0.0.0", Placeholder: true},
		rest:    `{"apply_method":"ssa"}`,
	}
}

// Clone returns a copy that shares nothing changeable with r; nil gives nil.
func (r *Record) Clone() *Record {
	if r == nil {
		return nil
	}
	c := *r
	c.Labels = maps.Clone(r.Labels)
	c.Hooks = slices.Clone(r.Hooks)
	for i := range c.Hooks {
		h := &c.Hooks[i]
		h.Events, h.DeletePolicies = slices.Clone(h.Events), slices.Clone(h.DeletePolicies)
	}
	if r.State != nil {
		s := *r.State
		s.HookRuns, s.Objects, s.Leftovers = slices.Clone(s.HookRuns), slices.Clone(s.Objects), slices.Clone(s.Leftovers)
		s.Applies, s.Gaps, s.Outdated = maps.Clone(s.Applies), slices.Clone(s.Gaps), slices.Clone(s.Outdated)
		s.Only, s.Behind = slices.Clone(s.Only), slices.Clone(s.Behind)
		c.State = &s
	}
	return &c
}

// Chart names the chart of a revision.
type Chart struct {
	Name, Version, AppVersion string
	// Placeholder marks the empty chart of a revision made from plain manifests.
	Placeholder bool

	// The templates and values of a real chart travel with its name.
	rest, metadataRest unmodelled
}

// Hook is a hook as Helm stores it.
type Hook struct {
	Name, Kind, Path, Manifest string
	Events                     []string
	Weight                     int
	DeletePolicies             []string
	// Phase, Started and Completed describe its last run.
	Phase              HookPhase
	Started, Completed time.Time

	rest, runRest unmodelled
}

// HookPhase is how far a hook's run has come.
type HookPhase string

// The phases of a hook's run.
const (
	HookRunning   HookPhase = "Running"
	HookSucceeded HookPhase = "Succeeded"
	HookFailed    HookPhase = "Failed"
)

// State is planrun's part of a record.
type State struct {
	// Digest covers all of the revision's manifests, hooks included.
	Digest string `json:"digest"`
	// Applies holds, for an install and an upgrade, a digest of those manifests
	// alone that such a run applies. Test and delete hooks are not among them.
	Applies map[resource.Action]string `json:"applies,omitempty"`
	// Run names the attempt whose hooks HookRuns describes. A revision that takes
	// up an interrupted one inherits both.
	Run      string    `json:"run"`
	HookRuns []HookRun `json:"hookRuns,omitempty"`
	// Interrupted marks a failed revision that a signal or the time-out cut short.
	Interrupted bool `json:"interrupted,omitempty"`
	// Unseen marks a revision that was made while part of the release's history
	// was missing or out of sight. It is cleared once the revision is deployed.
	Unseen bool `json:"unseen,omitempty"`
	// Gaps are the [resource.Gaps.Paths] of the revision's input.
	Gaps []string `json:"gaps,omitempty"`
	// Outdated lists the Jobs that were there when the run began, and that may not be
	// from its manifests. It is cleared once the revision is deployed.
	Outdated []types.UID `json:"outdated,omitempty"`
	// User is who ran the deploy, by the API server's account, and Description what they said of it.
	User        string `json:"user,omitempty"`
	Description string `json:"description,omitempty"`
	// Only names the objects that a partial deploy changed.
	Only []resource.Selector `json:"only,omitempty"`
	// Owed is the action, install or upgrade, whose hooks a partial deploy has passed over.
	Owed resource.Action `json:"owed,omitempty"`
	// Behind lists the workloads that ask for restart-on-change, and that a partial deploy did not roll.
	Behind []resource.ID `json:"behind,omitempty"`
	// Objects lists the revision's resources and hooks.
	Objects []Entry `json:"objects"`
	// Leftovers lists objects of earlier revisions that are not in the manifests
	// and may still exist, so that trimming the history cannot orphan them.
	Leftovers []Entry `json:"leftovers,omitempty"`

	rest unmodelled
}

// Of reports whether the state is that of a run of this action; nil is of none.
func (s *State) Of(action resource.Action) bool {
	return s != nil && strings.HasPrefix(s.Run, string(action)+"-")
}

// Entry is what is remembered of one object.
type Entry struct {
	resource.ID
	Version string `json:"version"`
	// Digest is that of the object's manifest.
	Digest string `json:"digest,omitempty"`
	// UID and Fields are those of [resource.Live], as planrun last wrote the object.
	UID    types.UID `json:"uid,omitempty"`
	Fields string    `json:"fields,omitempty"`
	// Stamp is the generation that this write gave the object or, for a Service, its
	// resourceVersion. While it is the same, nobody has reordered a list.
	Stamp string `json:"stamp,omitempty"`
	// Keep is a leftover's stored keep policy.
	Keep resource.Keep `json:"keep,omitzero"`
	// Held marks a leftover that a later run may delete, with consent or once
	// nothing needs it. Only these stay listed once the revision is deployed.
	Held bool `json:"held,omitempty"`
	// Found marks an object that was there before the release first wrote it. It
	// is the release's to delete only once a revision that has it is deployed.
	Found bool `json:"found,omitempty"`
}

// Stub stands for an object of which only the entry is left.
func (e Entry) Stub() resource.Resource {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(e.GroupKind().WithVersion(e.Version))
	object.SetNamespace(e.Namespace)
	object.SetName(e.Name)
	return resource.Resource{ID: e.ID, Object: object, Policy: resource.Policy{Keep: e.Keep}}
}

// HookRun is one run of a hook for one event.
type HookRun struct {
	resource.ID
	Event resource.Event `json:"event"`
	Phase HookPhase      `json:"phase"`
	UID   types.UID      `json:"uid,omitempty"`
}
