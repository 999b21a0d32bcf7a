package deploy

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Result is what a run did. It is returned beside the error whenever a plan
// began to run, and its JSON holds no secret value.
type Result struct {
	plan.Report
	// Release is the revision that the run made or worked on, with its status now.
	Release release.Summary `json:"release,omitzero"`
	// Changed is false when the run wrote nothing.
	Changed bool `json:"changed"`
	// Kept lists what was spared from deletion, each with the reason.
	Kept     []plan.Change `json:"kept,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	// Notes are those of the chart that was deployed, with secret values hidden.
	Notes string `json:"notes,omitempty"`
	// Rollback is the run that [Options.RollbackOnFailure] started.
	Rollback *Result `json:"rollback,omitempty"`
	// Releases holds the result of each part of a [Joint]'s plan. That of a release
	// that never started has no times.
	Releases []*Result `json:"-"`
	// Diagnostics is set by [Options.Diagnose].
	Diagnostics []Diagnostic `json:"-"`
}

// Diagnostic is the state of an object that failed or was not ready, taken
// before any cleanup. Secret values are hidden.
type Diagnostic struct {
	Resource resource.ID
	// Objects holds the object itself, its children and their events.
	Objects []*unstructured.Unstructured
	// Logs holds container logs by "pod/container", or "pod/container.previous".
	Logs map[string][]string
}

// Status is the state of a release now.
type Status struct {
	Release   Revision         `json:"release"`
	Resources []ResourceStatus `json:"resources"`
}

// ResourceStatus is the verdict on one object.
type ResourceStatus struct {
	resource.ID
	readiness.Verdict
	// Evidence is set if a pod or an event says more of why the object is not ready.
	Evidence *plan.Evidence `json:"evidence,omitempty"`
}

// Report gives the lines in which a failed deploy would tell of the [ResourceStatus.Evidence]; none without it.
func (r ResourceStatus) Report() []string {
	if r.Evidence == nil {
		return nil
	}
	return describe(r.String(), r.Evidence)
}

// Revision describes one revision for a listing.
type Revision struct {
	release.Summary
	Updated time.Time `json:"updated,omitzero"`
	// User is who made the revision, as the API server knew them. Helm records none.
	User        string            `json:"user,omitempty"`
	Description string            `json:"description"`
	Labels      map[string]string `json:"labels"`
	// Chart is "name-version" for a revision that was made from a chart.
	Chart      string `json:"chart,omitempty"`
	AppVersion string `json:"appVersion,omitempty"`
	// Only names the objects that a partial deploy changed.
	Only []string `json:"only,omitempty"`
	// Error says why the record could not be read; only Summary is then set.
	Error string `json:"error,omitempty"`
}
