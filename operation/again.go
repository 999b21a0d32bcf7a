package operation

import (
	"context"
	"errors"
)

// ErrUnneeded is what a runner returns for a conditional operation whose
// condition does not hold. The operation counts as succeeded.
var ErrUnneeded = errors.New("the operation was not needed")

// Again is the error by which a runner asks to run an operation once more. The
// executor frees the operation's slot, calls Wait, and queues the operation again.
type Again struct {
	// Wait blocks until the next attempt is worth making. Its error ends the operation.
	Wait func(context.Context) error
	// Cause is why this attempt did not finish. It is reported if the run ends first.
	Cause error
}

// Error gives the cause.
func (a *Again) Error() string {
	if a.Cause == nil {
		return "not finished yet"
	}
	return a.Cause.Error()
}

// Unwrap returns the cause.
func (a *Again) Unwrap() error { return a.Cause }
