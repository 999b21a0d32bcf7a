// Package runner performs a plan's operations on a cluster.
package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Options configure a [Runner].
type Options struct {
	// Await configures the waits; New fills its Busy, and its Hub unless that is shared with other runners.
	Await watch.WaiterOptions
	// Seen is the observation that the plan was built from.
	Seen *observe.Observation
	// Coming is what the other releases of a stack make.
	Coming observe.Coming
	// Ledger keeps the release's records.
	Ledger *Ledger
	// Recall makes Await.Clean hide the secret values of earlier revisions too.
	Recall func()
	// Lock takes the lock, if the run has had to create the Namespace for it first.
	Lock func(context.Context) error
	// Unlock gives up the lock, which must not be in a Namespace when that is deleted.
	Unlock func(context.Context)
}

// Runner runs one plan, and then its failure plan.
type Runner struct {
	client   *api.Client
	seen     *observe.Observation
	ledger   *Ledger
	recall   func()
	lock     func(context.Context) error
	unlock   func(context.Context)
	writer   write.Writer
	guard    guard.Guard
	hub      *watch.Hub
	ownsHub  bool
	coming   observe.Coming
	waiter   *watch.Waiter
	activity activity
	stage    *stage

	unlocking sync.Once

	mu       sync.Mutex
	objects  map[resource.ID]object
	backoffs map[string]*api.Backoff
	// passed holds the waits to look at again before the release counts as deployed.
	passed map[resource.ID]watch.Target
	// deleted holds the UIDs that this run has deleted.
	deleted map[types.UID]bool
	kept    []plan.Change
	// unanswered lists the custom objects that the run has created, and whose waits ended without a controller's answer.
	unanswered []resource.ID
	// crdWritten is when a CRD last changed.
	crdWritten time.Time
}

// object is what the run has done to one identity.
type object struct {
	// uid is that of the object that the run wrote, tracked or deleted.
	uid types.UID
	// version is the resourceVersion at which the run last knew that it may write the object.
	version          string
	written, created bool
	// fields is the hash of what the write left planrun owning.
	fields string
	// stamp is [release.Entry.Stamp].
	stamp string
	// attached is set once the garbage collector will delete it with another object.
	attached bool
	// finished marks a Job that has succeeded.
	finished bool
	// immutable is the server's refusal of the update, which makes the operations that recreate it needed.
	immutable string
	// settled is set once a delete has left nothing to wait for, and held if a later run may delete what this one kept.
	settled, held bool
	// crowdedOut marks a workload with a pod for which no node has the host ports free.
	crowdedOut bool
	// replaced is set once the object that a write was meant for is known to be gone.
	replaced bool
}

// New returns a runner for p. Call [Runner.Begin] before each plan, and
// [Runner.Close] at the end.
func New(ctx context.Context, p *plan.Plan, opts Options) *Runner {
	label := ""
	if p.Release.Name != "" {
		label = observe.Label(p.Release.Name)
	}
	client := opts.Await.Client
	r := &Runner{
		client: client, seen: opts.Seen, ledger: opts.Ledger, recall: opts.Recall, lock: opts.Lock, unlock: opts.Unlock,
		writer: write.Writer{Client: client, Seen: opts.Seen, Release: p.Release},
		guard:  guard.For(p),
		hub:    opts.Await.Hub, coming: opts.Coming,
		objects: map[resource.ID]object{}, backoffs: map[string]*api.Backoff{},
		passed: map[resource.ID]watch.Target{}, deleted: map[types.UID]bool{},
	}
	if r.hub == nil {
		r.hub, r.ownsHub = watch.NewHub(ctx, client, label), true
	}
	r.writer.Warn = func(text string) { r.waiter.Listener.Warning(r.waiter.Clean(text)) }
	opts.Await.Hub, opts.Await.Busy = r.hub, r.activity.busy
	r.waiter = watch.NewWaiter(opts.Await)
	return r
}

// Close ends the watches, unless they are shared.
func (r *Runner) Close() {
	if r.ownsHub {
		r.hub.Close()
	}
}

// Run performs one operation. The text of its error is fit to show.
func (r *Runner) Run(ctx context.Context, op operation.Operation) error {
	if op.If == operation.IfImmutable && r.object(op.Resource).immutable == "" {
		return operation.ErrUnneeded
	}
	// An object in fail mode at-end fails only once nothing else is active, so neither its wait nor Verify counts as active.
	if !op.Kind.Waits() || policyOf(op).Tracking.FailMode != resource.FailAtEnd && op.Kind != operation.Verify {
		defer r.Active()()
	}
	return r.fit(op, r.performer(op)(ctx, op))
}

func (r *Runner) performer(op operation.Operation) func(context.Context, operation.Operation) error {
	switch {
	case op.CreatesHome():
		return r.createHome
	case op.If == operation.IfVanished:
		return r.restart
	case op.Kind == operation.Attach:
		return r.attach
	case op.For != resource.ID{}:
		return r.letGo
	}
	switch op.Kind {
	case operation.Create, operation.Update:
		return r.apply
	case operation.Delete:
		return r.delete
	case operation.TakeOver:
		return r.takeOver
	case operation.Unblock:
		return r.unblock
	case operation.TrackReadiness:
		return r.trackReadiness
	case operation.TrackPlacement:
		return r.trackPlacement
	case operation.TrackPresence:
		return r.trackPresence
	case operation.TrackAbsence:
		return r.trackAbsence
	case operation.Verify:
		return r.verify
	case operation.RecordRelease:
		return r.record
	case operation.MarkRecord, operation.DeleteRecord:
		return r.housekeep
	}
	return func(context.Context, operation.Operation) error {
		return fmt.Errorf("no runner for operations of kind %q", op.Kind)
	}
}

// Active counts something as active for fail mode at-end, until done is called.
func (r *Runner) Active() (done func()) { return r.activity.enter() }

// Kept lists the deletions that the guard refused while the plan ran.
func (r *Runner) Kept() []plan.Change {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kept
}

// failure is an error with text that is fit to show, and evidence.
type failure struct {
	evidence *plan.Evidence
	cause    error
}

func (f *failure) Error() string   { return f.evidence.Reason }
func (f *failure) Unwrap() []error { return []error{f.evidence, f.cause} }

// fit is the one way out for errors: the server may quote a Secret in any of them.
func (r *Runner) fit(op operation.Operation, err error) error {
	if err == nil || errors.Is(err, operation.ErrUnneeded) {
		return err
	}
	if again, ok := err.(*operation.Again); ok { //nolint:errorlint // never wrapped
		return &operation.Again{
			Cause: r.fit(op, again.Cause),
			Wait:  func(ctx context.Context) error { return r.fit(op, again.Wait(ctx)) },
		}
	}
	if _, ok := errors.AsType[*plan.Evidence](err); ok {
		return err
	}
	return r.fail(op, err, err.Error())
}

func (r *Runner) fail(op operation.Operation, cause error, reason string) error {
	r.recall()
	return &failure{&plan.Evidence{Resource: op.Resource, Source: sourceOf(op), Reason: r.waiter.Clean(reason)}, cause}
}

func (r *Runner) object(id resource.ID) object {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.objects[id]
}

func (r *Runner) update(id resource.ID, change func(*object)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.objects[id]
	change(&state)
	r.objects[id] = state
}

func policyOf(op operation.Operation) resource.Policy {
	if op.Manifest == nil {
		return resource.Policy{}
	}
	return op.Manifest.Policy
}

func sourceOf(op operation.Operation) resource.Source {
	if op.Manifest == nil {
		return resource.Source{}
	}
	return op.Manifest.Source
}
