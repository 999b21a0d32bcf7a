// Package plan holds the graph of a run: operations, the edges that order them
// and why, what they would change, and how they ended.
package plan

import (
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Plan is a directed acyclic graph of operations. It is plain data: to extend
// it, call [Plan.Insert], or append to Operations and Edges.
type Plan struct {
	Action resource.Action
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
	// Warnings are things that a person should know before or after the run.
	Warnings []string

	// FailureHooks are the hooks that the failure plan runs.
	FailureHooks []resource.Resource
	// AllowDelete is the consent with which the plan was built.
	AllowDelete []resource.Selector
	// KeepHistory makes an uninstall leave the records.
	KeepHistory bool
	// CreateNamespace is set when the release's Namespace is created before all else.
	CreateNamespace bool
	// Basis is what the plan assumes; it is nil for a plan built offline.
	Basis *Basis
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
}
