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
	"github.com/planrun/planrun/kube/internal/follow"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Options configure a [Runner].
type Options struct {
	// Follow configures the waits; New fills its Hub and Busy.
	Follow follow.Options
	// Seen is the observation that the plan was built from.
	Seen *observe.Observation
	// Ledger keeps the release's records.
	Ledger *Ledger
	// Unlock gives up the lock, which must not be in a Namespace when that is deleted.
	Unlock func(context.Context)
}

// Runner runs one plan, and then its failure plan.
type Runner struct {
	client   *api.Client
	seen     *observe.Observation
	ledger   *Ledger
	unlock   func(context.Context)
	writer   write.Writer
	guard    guard.Guard
	hub      *watch.Hub
	follower *follow.Follower
	activity activity
	stage    *stage

	mu       sync.Mutex
	objects  map[resource.ID]object
	backoffs map[string]*api.Backoff
	// passed holds the waits to look at again before the release counts as deployed.
	passed map[resource.ID]follow.Target
	// deleted holds the UIDs that this run has deleted.
	deleted map[types.UID]bool
	kept    []plan.Change
	// crdWritten is when a CRD last changed.
	crdWritten time.Time
}

// object is what the run has done to one identity.
type object struct {
	// uid is that of the object that the run wrote, tracked or deleted.
	uid     types.UID
	written bool
	// fields is the hash of what the write left planrun owning.
	fields string
	// settled is set once a delete has left nothing to wait for.
	settled bool
	// replaced is set once an update has deleted the object to create it anew.
	replaced bool
}

// New returns a runner for p. Call [Runner.Begin] before each plan, and
// [Runner.Close] at the end.
func New(ctx context.Context, p *plan.Plan, opts Options) *Runner {
	label := ""
	if p.Release.Name != "" {
		label = observe.Label(p.Release.Name)
	}
	client := opts.Follow.Client
	r := &Runner{
		client: client, seen: opts.Seen, ledger: opts.Ledger, unlock: opts.Unlock,
		writer:  write.Writer{Client: client, Seen: opts.Seen, Release: p.Release},
		guard:   guard.Guard{Name: p.Release.Name, Namespace: p.Release.Namespace, Allow: p.AllowDelete},
		hub:     watch.NewHub(ctx, client, label),
		objects: map[resource.ID]object{}, backoffs: map[string]*api.Backoff{},
		passed: map[resource.ID]follow.Target{}, deleted: map[types.UID]bool{},
	}
	opts.Follow.Hub, opts.Follow.Busy = r.hub, r.activity.busy
	r.follower = follow.New(opts.Follow)
	return r
}

// Close ends the watches.
func (r *Runner) Close() { r.hub.Close() }

// Handles reports whether the kind is one of the runner's.
func Handles(kind operation.Kind) bool {
	return kind.Waits() || kind == operation.Create || kind == operation.Update || kind == operation.Delete || kind == operation.RecordRelease
}

// Run performs one operation. The text of its error is fit to show.
func (r *Runner) Run(ctx context.Context, op operation.Operation) error {
	if !op.Kind.Waits() || policyOf(op).Tracking.FailMode != resource.FailAtEnd {
		defer r.Active()()
	}
	if r.stage.takesTime(op) {
		defer r.stage.waitsEnded.Add(1)
	}
	var err error
	switch op.Kind {
	case operation.Create, operation.Update:
		err = r.apply(ctx, op)
	case operation.Delete:
		err = r.delete(ctx, op)
	case operation.TrackReadiness:
		err = r.trackReadiness(ctx, op)
	case operation.TrackPresence:
		err = r.trackPresence(ctx, op)
	case operation.TrackAbsence:
		err = r.trackAbsence(ctx, op)
	case operation.RecordRelease:
		err = r.record(ctx, op)
	default:
		err = fmt.Errorf("no runner for operations of kind %q", op.Kind)
	}
	return r.fit(op, err)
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
	if err == nil {
		return nil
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
	return &failure{&plan.Evidence{Resource: op.Resource, Source: sourceOf(op), Reason: r.follower.Clean(reason)}, cause}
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
