package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/history"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// LedgerOptions configure a [Ledger].
type LedgerOptions struct {
	Store release.Store
	// History is the release's revisions when the lock was taken, and Known those
	// of their records that have been read.
	History []release.Summary
	Known   []*release.Record
	// Limit is how many revisions are kept; 0 keeps all.
	Limit int
	// MayWrite is asked before each write, since an embedder's store knows no lock.
	MayWrite func(context.Context) error
	Warn     func(string)
}

// Ledger keeps a release's history true while one plan and its failure plan run.
type Ledger struct {
	LedgerOptions
	action      resource.Action
	keepHistory bool

	// mu is held across a write, so that the record's writes are in order.
	mu     sync.Mutex
	record *release.Record
	// stored is set once the revision exists, and begun once this run has written it.
	stored, begun bool
	hooksRan      bool
	// unsaved is set while the store lacks a note about a hook.
	unsaved     bool
	failure     string
	interrupted bool
}

// NewLedger returns the ledger for p, which it does not change.
func NewLedger(p *plan.Plan, opts LedgerOptions) *Ledger {
	l := &Ledger{LedgerOptions: opts, action: p.Action, keepHistory: p.KeepHistory}
	l.History = slices.Clone(opts.History)
	if p.Record != nil {
		l.record = p.Record.Clone()
		var current release.Summary
		current, l.stored = l.find(l.record.Revision)
		l.record.Token, l.stored = current.Token, l.stored && !p.NewRevision
	}
	return l
}

// SetFailure says what the failure plan is to record.
func (l *Ledger) SetFailure(description string, interrupted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure, l.interrupted = description, interrupted
}

// Revisions returns the history as it is now.
func (l *Ledger) Revisions() []release.Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.History)
}

func (l *Ledger) begin(ctx context.Context, status release.Status) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status.Pending() {
		l.record.LastDeployed = time.Now()
	}
	if err := l.save(ctx, status); err != nil {
		return err
	}
	l.begun = true
	// An uninstall that did not end has not made a good revision a bad one.
	if good, _ := history.LastGood(l.History); good.Status == release.Uninstalling {
		if err := l.demote(ctx, release.Superseded, func(s release.Status) bool { return s == release.Uninstalling }); err != nil {
			return err
		}
	}
	return l.demote(ctx, release.Failed, func(s release.Status) bool { return s.Pending() || s == release.Uninstalling })
}

// succeed marks the new revision before it supersedes the old: after a kill in
// between the newest tells the truth, and the next run finishes the rest.
func (l *Ledger) succeed(ctx context.Context, remember func(*release.State)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.record.State != nil {
		remember(l.record.State)
	}
	if l.begun && l.action != resource.Rollback {
		l.record.Description = lo.Capitalize(string(l.action)) + " complete"
	}
	if err := l.save(ctx, release.Deployed); err != nil {
		return err
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	l.tidy(errors.Join(l.supersede(ctx), l.trim(ctx)))
	return nil
}

// Trim applies the history's limit, for a run that records nothing: the one
// before it may have been killed just short of that.
func (l *Ledger) Trim(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	l.tidy(l.trim(ctx))
}

func (l *Ledger) fail(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A write that was cut short may have landed, so the store is asked.
	stored, err := l.Store.Get(ctx, l.record.Key)
	if errors.Is(err, release.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if !stored.Status.Pending() || stored.State == nil || l.record.State == nil || stored.State.Run != l.record.State.Run {
		l.note(stored.Summary)
		return nil
	}
	l.stored, l.record.Token = true, stored.Token
	l.record.Description, l.record.State.Interrupted = l.failure, l.interrupted
	if err := l.save(ctx, release.Failed); err != nil {
		return err
	}
	l.tidy(l.trim(ctx))
	return nil
}

func (l *Ledger) uninstall(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keepHistory {
		if err := l.supersede(ctx); err != nil {
			return err
		}
		l.record.Description, l.record.Deleted = "Uninstallation complete", time.Now()
		return l.save(ctx, release.Uninstalled)
	}
	// The newest goes last: while it is there, the same command finishes the job.
	l.begun = false
	return l.drop(ctx, lo.Map(l.History, func(s release.Summary, _ int) release.Key { return s.Key }))
}

func (l *Ledger) save(ctx context.Context, status release.Status) error {
	if err := l.MayWrite(ctx); err != nil {
		return err
	}
	before := l.record.Status
	l.record.Status = status
	if err := lo.Ternary(l.stored, l.Store.Update, l.Store.Create)(ctx, l.record); err != nil {
		l.record.Status = before
		return err
	}
	l.stored = true
	l.note(l.record.Summary)
	return nil
}

func (l *Ledger) supersede(ctx context.Context) error {
	return l.demote(ctx, release.Superseded, func(s release.Status) bool { return s == release.Deployed })
}

// demote gives a new status to the other revisions that have a matching one.
func (l *Ledger) demote(ctx context.Context, to release.Status, matches func(release.Status) bool) error {
	for _, other := range slices.Clone(l.History) {
		if other.Revision == l.record.Revision || !matches(other.Status) {
			continue
		}
		record, err := l.load(ctx, other)
		if err == nil {
			err = l.MayWrite(ctx)
		}
		if err == nil {
			if record.Status = to; to == release.Failed {
				record.Description = fmt.Sprintf("Interrupted; revision %d took over", l.record.Revision)
			}
			err = l.Store.Update(ctx, record)
		}
		if err != nil {
			return fmt.Errorf("mark revision %d %s: %w", other.Revision, to, err)
		}
		l.note(record.Summary)
	}
	return nil
}

func (l *Ledger) load(ctx context.Context, s release.Summary) (*release.Record, error) {
	if known, ok := lo.Find(l.Known, func(r *release.Record) bool { return r.Key == s.Key && r.Token == s.Token }); ok {
		return known.Clone(), nil
	}
	return l.Store.Get(ctx, s.Key)
}

func (l *Ledger) trim(ctx context.Context) error {
	if l.Limit <= 0 {
		return nil
	}
	return l.drop(ctx, history.Trim(l.History, l.Limit))
}

func (l *Ledger) drop(ctx context.Context, keys []release.Key) error {
	for _, key := range keys {
		if err := l.MayWrite(ctx); err != nil {
			return err
		}
		if err := l.Store.Delete(ctx, key); err != nil {
			return fmt.Errorf("delete revision %d: %w", key.Revision, err)
		}
		l.History = slices.DeleteFunc(l.History, func(s release.Summary) bool { return s.Key == key })
	}
	return nil
}

// tidy reports housekeeping that failed. The outcome is recorded by then, and stands.
func (l *Ledger) tidy(err error) {
	if err != nil {
		l.Warn("older revisions were not tidied up: " + err.Error())
	}
}

func (l *Ledger) find(revision int) (release.Summary, bool) {
	return lo.Find(l.History, func(s release.Summary) bool { return s.Revision == revision })
}

func (l *Ledger) note(summary release.Summary) {
	if i := slices.IndexFunc(l.History, func(s release.Summary) bool { return s.Key == summary.Key }); i >= 0 {
		l.History[i] = summary
	} else {
		l.History = append(l.History, summary)
	}
}

// bookkeepingTime bounds the writes that go on after a run's context has ended.
const bookkeepingTime = 30 * time.Second

// uninterrupted returns a context for recording what has happened already.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), bookkeepingTime)
}
