package plan

import "time"

// Outcome is how an operation ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	// Cancelled operations had started when a failure elsewhere, the time-out or
	// a signal ended the run.
	Cancelled Outcome = "cancelled"
	// Skipped operations never started.
	Skipped Outcome = "skipped"
)

// Result is how a plan ran.
type Result struct {
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Steps has one entry for each of the plan's operations, in their order.
	Steps []Step `json:"steps"`
}

// Step is how one operation ran.
type Step struct {
	Operation string  `json:"operation"`
	Outcome   Outcome `json:"outcome"`
	// Queued is when the operation's last dependency ended.
	Queued   time.Time `json:"queued,omitzero"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Attempts int       `json:"attempts,omitempty"`
	// Unneeded marks a conditional operation that succeeded without doing anything.
	Unneeded bool `json:"unneeded,omitempty"`
	// BlockedBy is the failed or cancelled operation that a skipped one depends
	// on, directly or not; a failed one is preferred.
	BlockedBy string `json:"blockedBy,omitempty"`
	// Error is the text of Err.
	Error string `json:"error,omitempty"`
	Err   error  `json:"-"`
	// Evidence is the one found in Err, if any.
	Evidence *Evidence `json:"evidence,omitempty"`
}

// Report is everything about one run.
type Report struct {
	Plan   *Plan   `json:"plan"`
	Result *Result `json:"result"`
	// FailurePlan and FailureResult are set when a failure plan ran.
	FailurePlan   *Plan   `json:"failurePlan,omitempty"`
	FailureResult *Result `json:"failureResult,omitempty"`
	// Rollback is the run that undid this one after its failure.
	Rollback *Report `json:"rollback,omitempty"`
}
