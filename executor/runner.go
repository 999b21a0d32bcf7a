// Package executor runs a plan as fast as its edges allow. It knows nothing of
// Kubernetes: a [Runner] does the work.
package executor

import (
	"context"

	"github.com/planrun/planrun/operation"
)

// Runner performs operations. Run is called from many goroutines, and must
// return soon after its context ends. It may return an [*operation.Again].
type Runner interface {
	Run(ctx context.Context, op operation.Operation) error
}

// RunnerFunc makes a function a [Runner].
type RunnerFunc func(ctx context.Context, op operation.Operation) error

// Run calls f.
func (f RunnerFunc) Run(ctx context.Context, op operation.Operation) error { return f(ctx, op) }
