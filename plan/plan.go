// Package plan holds the graph of a run: operations, the edges that order them
// and why, what they would change, and how they ended.
package plan

import (
	"encoding/json"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Plan is a directed acyclic graph of operations. It is plain data: to extend
// it, call [Plan.Insert], or append to Operations and Edges.
type Plan struct {
	Action resource.Action
	// Cluster is the name that a stack gives the release's cluster.
	Cluster string
	// Release names the release and the revision that the plan makes or, when
	// NewRevision is false, works on.
	Release release.Key
	// NewRevision is set when the plan adds a revision to the history.
	NewRevision bool
	// Record is the revision as the plan's first record-release stores it.
	Record *release.Record

	Operations []operation.Operation
	Edges      []Edge
	// Changes says, object by object, what the operations amount to.
	Changes []Change
	// Cause says why the plan writes the release's record, if it changes no object.
	Cause string
	// Warnings are things that a person should know before or after the run.
	Warnings []string

	// FailureHooks are the hooks that the failure plan runs.
	FailureHooks []resource.Resource
	// FailureDiffs holds the diff of each, in a plan that was made to be read. See [Plan.OnFailure].
	FailureDiffs [][]FieldDiff
	// Shape holds the options with which the plan was built.
	Shape Shape
	// History is the release's revisions before the run.
	History release.History
	// Basis is what the plan assumes; it is nil for a plan built offline.
	Basis *Basis

	// Parts is set on a plan for many releases, which has only operations, edges,
	// changes and warnings of its own. Each part has the other fields for one
	// release. See [Join] and [Plan.Split].
	Parts []*Plan
	// Provisional marks a part that is planned again once the releases that it needs are deployed.
	Provisional bool
	// Stack is what the package stack needs to run a plan with Parts. It may hold secrets.
	Stack json.RawMessage
}

// Shape is the options that decide what a plan holds. The plan carries them
// whole, into its saved form and into the rollback that follows its failure.
// The zero value works.
type Shape struct {
	// CreateNamespace creates the release's namespace if it is missing.
	CreateNamespace bool `json:"createNamespace,omitempty"`
	// Adopt takes over existing objects, and lets plain manifests replace a chart.
	Adopt bool `json:"adopt,omitempty"`
	// TakeOverPending goes on although Helm left the newest revision pending.
	TakeOverPending bool `json:"takeOverPending,omitempty"`
	// AllowEmpty accepts an input that lacks what the release has, and prunes that.
	AllowEmpty bool `json:"allowEmpty,omitempty"`
	// AllowDelete is consent to delete what the guard spares for its data or its
	// use: Namespaces, CRDs, claims, volumes, Jobs under way and the like.
	AllowDelete []resource.Selector `json:"allowDelete,omitempty"`
	// SkipWait names resources whose readiness is not waited for.
	SkipWait []resource.Selector `json:"skipWait,omitempty"`
	// RerunHooks makes a new revision and runs its hooks even if nothing changed.
	RerunHooks bool `json:"rerunHooks,omitempty"`
	// Policy sets annotations on the input of a deploy. The revision stores them
	// in its manifests, so that a rollback and an uninstall obey them.
	Policy []resource.PolicyRule `json:"policy,omitempty"`
	// NoHooks runs no hook. The revision still stores them.
	NoHooks bool `json:"noHooks,omitempty"`
	// Only limits a deploy to the objects that it names. The revision has the others
	// as they are deployed, and nothing is pruned; the next whole deploy catches up.
	Only []resource.Selector `json:"only,omitempty"`
	// Description and Labels are kept with a new revision, and alone make none. As in
	// Helm, an upgrade inherits the labels, and the value "null" removes one.
	Description string            `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	// KeepHistory makes an uninstall leave the records.
	KeepHistory bool `json:"keepHistory,omitempty"`
	// HistoryLimit is how many revisions are kept: 0 means 10, and a negative value all.
	HistoryLimit int `json:"historyLimit,omitempty"`
}

// Edge makes From end before To starts.
type Edge struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Reason string `json:"reason"`
	Origin Origin `json:"origin,omitempty"`
	// Source is the line that asks for a declared or inferred edge.
	Source resource.Source `json:"source,omitzero"`
}

// Origin is where an edge comes from.
type Origin string

// The origins of an edge.
const (
	// Structural edges are the run's own order: a write before its wait, the phases.
	Structural Origin = "structural"
	// Declared edges come from an annotation.
	Declared Origin = "declared"
	// Inferred edges come from what one object says of another.
	Inferred Origin = "inferred"
)

// Basis holds opaque fingerprints of what a plan was built from. A plan whose
// basis no longer holds is stale.
type Basis struct {
	Cluster string        `json:"cluster"`
	History string        `json:"history"`
	Objects []ObjectBasis `json:"objects"`
}

// ObjectBasis is the fingerprint of one object; it is empty for one that did not exist.
type ObjectBasis struct {
	Resource    resource.ID `json:"resource"`
	Version     string      `json:"version"`
	Fingerprint string      `json:"fingerprint,omitempty"`
	// Fields has a fingerprint of each field that bears on the plan, by its path. Without
	// it, as in a plan of format 1, any change of Fingerprint makes the plan stale.
	Fields map[string]string `json:"fields,omitempty"`
	// Autoscaled is set if the plan leaves the count of replicas to an autoscaler, and ToZero if that works at zero too.
	Autoscaled bool `json:"autoscaled,omitempty"`
	ToZero     bool `json:"toZero,omitempty"`
	// Parked is set if the plan leaves the workload at the zero where a canary's controller keeps it.
	Parked bool `json:"parked,omitempty"`
}

// Target names the plan's release and cluster. It is zero for a plan with Parts.
func (p *Plan) Target() operation.Target {
	return operation.Target{Cluster: p.Cluster, Namespace: p.Release.Namespace, Release: p.Release.Name}
}

// HasChanges reports whether running the plan would write anything.
func (p *Plan) HasChanges() bool {
	return slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return !op.Kind.Waits() })
}

// CreatesNamespace reports whether the plan begins by creating its release's Namespace.
func (p *Plan) CreatesNamespace() bool {
	return slices.ContainsFunc(p.Operations, operation.Operation.CreatesHome)
}

// Manifests lists, once each, the objects that the plan's operations and failure hooks are about.
func (p *Plan) Manifests() []resource.Resource {
	all := lo.FilterMap(p.Operations, func(op operation.Operation, _ int) (resource.Resource, bool) {
		return lo.FromPtr(op.Manifest), op.Manifest != nil
	})
	return lo.UniqBy(append(all, p.FailureHooks...), func(r resource.Resource) resource.ID { return r.ID })
}
