package kube

import (
	"context"
	"time"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/runner"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Runner performs the operations of one release's plan, and then those of its
// failure plan. It is an [executor.Runner].
type Runner struct {
	session *Session
	runner  *runner.Runner
	ledger  *runner.Ledger
}

// Start returns the runner of a plan that was built from the survey. If the plan
// creates the Namespace that holds the lock, the runner takes the lock once it has.
// Call [Runner.Begin] before each plan, and [Runner.Close] at the end.
func (v *Survey) Start(ctx context.Context, p *plan.Plan, locking LockOptions) *Runner {
	s := v.session
	ledger := runner.NewLedger(p, runner.LedgerOptions{
		Store: s.store, History: v.History, Known: v.Records, MayWrite: s.client.MayWrite, User: func() string { return s.user },
		Journal: func(ctx context.Context, journal release.Journal) error { return s.lock.Note(ctx, journal) },
	})
	return &Runner{session: s, ledger: ledger, runner: runner.New(ctx, p, runner.Options{
		Await: s.awaitOptions(), Seen: v.seen, Coming: s.shared.coming, Ledger: ledger, Recall: s.opts.Secrets.Recall,
		Lock: func(ctx context.Context) error {
			if s.lock != nil {
				return nil
			}
			return s.Lock(ctx, v, p, locking)
		},
		Unlock: func(ctx context.Context) {
			s.history = ledger.Revisions()
			s.Unlock(ctx)
			s.client.SetFence(func(context.Context) error { return nil })
		},
	})}
}

// StartWaits returns the runner of a plan that only waits, for objects of any
// owner. With live set, their own annotations say how they are tracked.
func (s *Session) StartWaits(ctx context.Context, p *plan.Plan, live bool) (*Runner, error) {
	seen, err := observe.KindsOnly(ctx, s.client, p.Manifests())
	if err != nil {
		return nil, err
	}
	opts := runner.Options{Await: s.awaitOptions(), Seen: seen, Ledger: runner.NewLedger(p, runner.LedgerOptions{}), Recall: s.opts.Secrets.Recall}
	if live {
		opts.Await.TrackingOf = liveTracking
	}
	return &Runner{session: s, ledger: opts.Ledger, runner: runner.New(ctx, p, opts)}, nil
}

func liveTracking(object api.Object) resource.Tracking {
	set, err := resource.FromObjects(object)
	if err != nil || len(set.Resources) != 1 {
		return resource.Tracking{}
	}
	return set.Resources[0].Policy.Tracking
}

// Begin starts the watches that a plan needs. absenceTimeout, unless it is 0,
// bounds each wait for an object to be gone. Call end when the plan has run.
func (r *Runner) Begin(ctx context.Context, p *plan.Plan, absenceTimeout time.Duration) (end func()) {
	stop := r.runner.Begin(ctx, p, absenceTimeout)
	return func() {
		stop()
		r.session.history = r.ledger.Revisions()
	}
}

// Run performs one operation of a built-in kind. The text of its error is fit to show.
func (r *Runner) Run(ctx context.Context, op operation.Operation) error { return r.runner.Run(ctx, op) }

// Active counts an embedder's operation as work under way, until done is called.
// Objects in fail mode at-end count no errors meanwhile.
func (r *Runner) Active() (done func()) { return r.runner.Active() }

// SetFailure says what the failure plan is to record.
func (r *Runner) SetFailure(description string, interrupted bool) {
	r.ledger.SetFailure(description, interrupted)
}

// Kept lists the deletions that the guard refused while the plans ran.
func (r *Runner) Kept() []plan.Change { return r.runner.Kept() }

// Close ends the watches.
func (r *Runner) Close() { r.runner.Close() }
