package deploy

import (
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
)

// Config is what a [Deployer] keeps for all of its runs. The zero value works.
type Config struct {
	// Logger gets a debug line for each decision, operation, request and step of the lock; nil discards them.
	Logger *zap.Logger
	// TracerProvider receives a span for each run and each operation.
	TracerProvider trace.TracerProvider
	// Store keeps the history; nil keeps it in Secrets, as Helm does.
	Store release.Store
	// Rules replace the built-in readiness rules of their kinds.
	Rules readiness.Rules
	// Runners run the operation kinds that an embedder adds to a plan.
	Runners map[operation.Kind]executor.Runner
	// FieldManager names planrun in server-side apply. The default is "helm",
	// which lets Helm take a turn on the release without conflicts.
	FieldManager string
	// QPS limits requests a second; 0 leaves throttling to the server.
	QPS float32
}

// Release names a release.
type Release struct {
	Name string
	// Namespace holds the history, and the objects that name none. Empty means "default".
	Namespace string
}

// What the zero values of the [Options] of the same names stand for.
const (
	DefaultTimeout        = 5 * time.Minute
	DefaultParallelism    = executor.DefaultParallelism
	DefaultCleanupTimeout = 30 * time.Second
	DefaultLockTimeout    = 30 * time.Second
	DefaultLockDuration   = 15 * time.Second
)

// Options steer one run. The zero value works.
type Options struct {
	// Shape decides what the plan holds, and the other fields how it runs.
	plan.Shape

	// Timeout bounds the run, not counting the wait for the lock; 0 means five minutes.
	Timeout time.Duration
	// Parallelism bounds concurrent writes; 0 means 64.
	Parallelism int
	// CleanupTimeout bounds each deletion of the failure plan; 0 means 30 seconds.
	CleanupTimeout time.Duration
	// LockTimeout is how long to wait for another run: 0 means 30 seconds, and a
	// negative value not at all.
	LockTimeout time.Duration
	// LockDuration is how long the lock outlives a killed run; 0 means 15 seconds.
	LockDuration time.Duration

	// Validate dry-runs on the server all that can be checked before the first write.
	Validate bool
	// RollbackOnFailure returns to the last good revision after a failed deploy,
	// or uninstalls if there is none.
	RollbackOnFailure bool

	// LogsSince shows container logs from this long before the run's start.
	LogsSince time.Duration
	// SkipLogs streams no container logs; a failure's evidence still has them.
	SkipLogs bool
	// Diagnose collects [Result.Diagnostics] when the run fails.
	Diagnose bool
	// OnEvent receives the run's events in order, on a goroutine of its own, so a
	// slow callback never holds the run up. See [Event].
	OnEvent func(Event)
}

// WaitOptions steer [Deployer.Wait]. The zero value waits for readiness.
type WaitOptions struct {
	// Namespace is that of the objects that name none. Empty means "default".
	Namespace string
	// Absent waits for the objects to be gone instead of ready.
	Absent bool
	// ReportAll goes on after a failure, to report every one.
	ReportAll bool
	// The remaining fields are those of [Options].
	Timeout   time.Duration
	LogsSince time.Duration
	SkipLogs  bool
	Diagnose  bool
	OnEvent   func(Event)
}
