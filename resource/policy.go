package resource

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Policy is what an object's annotations ask for, whichever tool they were
// written for. The zero value is an ordinary resource.
type Policy struct {
	// Skip marks an object that no deploy writes or deletes, such as a Helm test.
	Skip bool `json:"skip,omitempty"`
	// AwaitOnly marks an object that is waited for instead of being applied.
	AwaitOnly bool `json:"awaitOnly,omitempty"`
	// Hooks lists the events at which the object runs as a hook.
	Hooks []Event `json:"hooks,omitempty"`
	// On lists the actions in whose main phase the object is an ordinary
	// resource. Empty means all of them, or none for an object with Hooks.
	On []Action `json:"on,omitempty"`
	// Weight orders objects within a phase, lowest first.
	Weight int `json:"weight,omitempty"`
	// Unweighted frees the object from the order of weights: only its
	// dependencies place it within its phase, as in werf.
	Unweighted bool `json:"unweighted,omitempty"`
	// Serial makes a hook run alone, by weight and then name, as Helm's do.
	Serial bool `json:"serial,omitempty"`

	// After lists what must be ready or present before the object is written.
	After []Dependency `json:"after,omitempty"`
	// DeleteAfter lists what must be gone before the object is deleted.
	DeleteAfter []Dependency `json:"deleteAfter,omitempty"`
	// Groups names the change groups that the object belongs to.
	Groups []string `json:"groups,omitempty"`
	// GroupRules order the object against change groups.
	GroupRules []GroupRule `json:"groupRules,omitempty"`

	// Cleanup deletes the object although it is in the manifests.
	Cleanup Cleanup `json:"cleanup,omitzero"`
	// Keep spares the object deletions.
	Keep Keep `json:"keep,omitzero"`
	// Recreate says when a change is made by deleting the object first.
	Recreate Recreate `json:"recreate,omitempty"`
	// CreateOnly leaves an existing object as it is.
	CreateOnly bool `json:"createOnly,omitempty"`
	// UpdateOnly leaves a missing object missing.
	UpdateOnly bool `json:"updateOnly,omitempty"`
	// KeepDrift spares changes made in the cluster while the manifest stays the same.
	KeepDrift bool `json:"keepDrift,omitempty"`
	// Shared lets the release write an object that belongs to no release, or that
	// is itself shared, without adopting it. Keep.Always is set too.
	Shared bool `json:"shared,omitempty"`
	// Unowned marks an object of a chart's crds/. It comes before all else, belongs
	// to no release, and is in no revision, so nothing deletes it or rolls it back.
	Unowned bool `json:"unowned,omitempty"`
	// ReplicasOnCreation is the replica count with which the object is created.
	// Once it exists, its count is left as it is.
	ReplicasOnCreation *int `json:"replicasOnCreation,omitempty"`
	// RestartOnChange rolls a workload when a ConfigMap or Secret of the release that it uses changes.
	RestartOnChange bool `json:"restartOnChange,omitempty"`
	// Propagation is how a delete treats dependants; empty means in the background.
	Propagation metav1.DeletionPropagation `json:"propagation,omitempty"`
	// IgnorePaths are fields that keep their live value once the object exists.
	IgnorePaths []string `json:"ignorePaths,omitempty"`
	// Sensitive hides all of the object's values; SensitivePaths hides some.
	Sensitive      bool     `json:"sensitive,omitempty"`
	SensitivePaths []string `json:"sensitivePaths,omitempty"`

	// Tracking says how the object is waited for.
	Tracking Tracking `json:"tracking,omitzero"`
}

// Hidden says which values no output may show, beside those of a Secret: all of
// the object's, or those at some paths.
func (p Policy) Hidden() (all bool, paths []string) { return p.Sensitive, p.SensitivePaths }

// Action is what a run does to a release.
type Action string

// The actions.
const (
	Install   Action = "install"
	Upgrade   Action = "upgrade"
	Rollback  Action = "rollback"
	Uninstall Action = "uninstall"
	Test      Action = "test"
)

// Event is a moment at which hooks run.
type Event string

// The hook events. Sync hooks run within the main phase of an install, upgrade
// or rollback; OnFailure hooks run in the failure plan. Only [Resource.AsTest] gives OnTest.
const (
	PreInstall   Event = "pre-install"
	PostInstall  Event = "post-install"
	PreUpgrade   Event = "pre-upgrade"
	PostUpgrade  Event = "post-upgrade"
	PreRollback  Event = "pre-rollback"
	PostRollback Event = "post-rollback"
	PreDelete    Event = "pre-delete"
	PostDelete   Event = "post-delete"
	Sync         Event = "sync"
	OnFailure    Event = "failure"
	OnTest       Event = "test"
)

// Dependency is an order that an annotation declares.
type Dependency struct {
	Target Selector `json:"target"`
	// Present is satisfied by an object that exists, ready or not.
	Present bool `json:"present,omitempty"`
	// External marks a target outside the release; it has a kind and a name.
	External bool `json:"external,omitempty"`
	// ReleaseWide says that a Target without a namespace does not prefer the
	// object's own: it matches in all of the release's namespaces or, if
	// External, is in the release's namespace.
	ReleaseWide bool `json:"releaseWide,omitempty"`
	// Annotation and Source say where the dependency was declared.
	Annotation string `json:"annotation"`
	Source     Source `json:"source,omitzero"`
}

// GroupRule orders an object against a change group, as in "upsert after upserting GROUP".
type GroupRule struct {
	// Delete makes the rule about the object's deletion instead of its write.
	Delete bool `json:"delete,omitempty"`
	// Before puts the object ahead of the group instead of after it.
	Before bool `json:"before,omitempty"`
	// GroupDelete makes the rule about the group's deletions instead of its writes.
	GroupDelete bool   `json:"groupDelete,omitempty"`
	Group       string `json:"group"`
	Annotation  string `json:"annotation"`
	Source      Source `json:"source,omitzero"`
}

// Cleanup says when an object is deleted although it is still in the manifests.
type Cleanup struct {
	// BeforeCreation deletes what an earlier run of a hook left.
	BeforeCreation bool `json:"beforeCreation,omitempty"`
	Succeeded      bool `json:"succeeded,omitempty"`
	Failed         bool `json:"failed,omitempty"`
	// AtEnd makes Succeeded and Failed act when the whole run ends, as in Argo CD.
	AtEnd bool `json:"atEnd,omitempty"`
}

// Keep says which deletions an object is spared.
type Keep struct {
	// Always spares it on every path, recreation and cleanup included.
	Always      bool `json:"always,omitempty"`
	OnPrune     bool `json:"onPrune,omitempty"`
	OnUninstall bool `json:"onUninstall,omitempty"`
}

// Recreate says when an object is deleted and created instead of updated.
// The zero value is never.
type Recreate string

// The moments to recreate: when the server refuses an update of an immutable
// field; in place of any update, which spares an unchanged object; and in every
// new revision.
const (
	RecreateIfImmutable Recreate = "if-immutable"
	RecreateOnChange    Recreate = "on-change"
	RecreateAlways      Recreate = "always"
)

// FailMode says what a resource's failure does to the deploy. The zero value
// fails the deploy at once.
type FailMode string

// The other fail modes.
const (
	// FailAtEnd starts to count errors only when nothing else is active.
	FailAtEnd FailMode = "at-end"
	// FailIgnore reports the failure and lets the deploy go on.
	FailIgnore FailMode = "ignore"
)

// Tracking says how an object is waited for. Zero values select the defaults.
type Tracking struct {
	// Disabled skips the wait altogether.
	Disabled bool `json:"disabled,omitempty"`
	// NonBlocking shows the object while something else is waited for.
	NonBlocking bool     `json:"nonBlocking,omitempty"`
	FailMode    FailMode `json:"failMode,omitempty"`
	// FailuresPerReplica is how many errors each replica is allowed.
	FailuresPerReplica *int `json:"failuresPerReplica,omitempty"`
	// FailureThreshold is how long errors must last before they fail the object.
	FailureThreshold time.Duration `json:"failureThreshold,omitempty"`
	// Timeout bounds the wait for this object.
	Timeout           time.Duration `json:"timeout,omitempty"`
	NoActivityTimeout time.Duration `json:"noActivityTimeout,omitempty"`
	// IgnoreProbeFailures is, by container, how long failing probes do not count.
	IgnoreProbeFailures map[string]time.Duration `json:"ignoreProbeFailures,omitempty"`
	// ReadyWhen and FailedWhen are CEL expressions that replace the built-in rule.
	ReadyWhen  string `json:"readyWhen,omitempty"`
	FailedWhen string `json:"failedWhen,omitempty"`
	// ShowEvents shows all of the object's events, not only the warnings.
	ShowEvents bool `json:"showEvents,omitempty"`
	Logs       Logs `json:"logs,omitzero"`
}

// Logs says which container log lines are shown during a deploy.
type Logs struct {
	Skip           bool     `json:"skip,omitempty"`
	SkipContainers []string `json:"skipContainers,omitempty"`
	OnlyContainers []string `json:"onlyContainers,omitempty"`
	// Replicas is how many pods' lines are shown; nil means one.
	Replicas *int `json:"replicas,omitempty"`
	// Match and Exclude are regular expressions by container name; the key ""
	// serves every container that has no entry of its own.
	Match   map[string]string `json:"match,omitempty"`
	Exclude map[string]string `json:"exclude,omitempty"`
}
