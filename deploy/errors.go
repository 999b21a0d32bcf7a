package deploy

import (
	"errors"

	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// The kinds of error, to be tested with [errors.Is]. A run that its caller
// cancelled matches [context.Canceled], and a missing release [release.ErrNotFound].
var (
	// ErrInvalid means that the input or the request is wrong, and nothing was
	// written. [errors.As] finds the [resource.Problems].
	ErrInvalid = resource.ErrInvalid
	// ErrLocked means that another run has the release, or took it from this one.
	ErrLocked = kube.ErrLocked
	// ErrStale means that what a plan was built from has changed since.
	ErrStale = kube.ErrStale
	// ErrFailed means that an operation failed. [errors.As] finds the [*RunError].
	ErrFailed = errors.New("deploy failed")
	// ErrTimedOut means that the time-out ended the run. [errors.As] finds the [*RunError].
	ErrTimedOut = errors.New("timed out")
)

// RunError is the error of a run that failed, timed out or was interrupted.
// Its text is the whole report for a person, root cause first.
type RunError struct {
	// Evidence holds what failed or, if nothing did, what was not ready.
	Evidence []*plan.Evidence
	// NotStarted lists the objects that were skipped because of it.
	NotStarted []resource.ID
	// Skipped lists the releases of a [Joint] that never started.
	Skipped []operation.Target
	// Cleanup holds what went wrong afterwards, in the failure plan or the rollback.
	Cleanup []error

	// headline says what ended the run, unless a failed operation did.
	headline string
	// subjects introduces each entry of Evidence.
	subjects []string
	// quota lists the outgoing objects that fill a quota which the run has exceeded.
	quota    []resource.ID
	epilogue string
	causes   []error
	// parts holds the reports on the releases of a joint run, whose evidence is that above.
	parts []errorPart
}

// Unwrap returns the kind of the error, and the errors of the operations.
func (e *RunError) Unwrap() []error { return e.causes }

// cleaned is an error whose text has been made fit to show.
type cleaned struct {
	text  string
	cause error
}

func (c cleaned) Error() string { return c.text }
func (c cleaned) Unwrap() error { return c.cause }
