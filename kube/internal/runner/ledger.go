package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// LedgerOptions configure a [Ledger].
type LedgerOptions struct {
	Store release.Store
	// History is the release's revisions when the lock was taken, and Known those
	// of their records that have been read.
	History release.History
	Known   []*release.Record
	// User gives the name of whoever runs the plan, once the lock is held.
	User func() string
	// MayWrite is asked before each write, since an embedder's store knows no lock.
	MayWrite func(context.Context) error
	// Journal stores notes about hooks on the lock.
	Journal func(context.Context, release.Journal) error
}

// Ledger writes a release's records while one plan and its failure plan run.
type Ledger struct {
	LedgerOptions
	key release.Key
	// run is [release.State.Run].
	run         string
	action      resource.Action
	keepHistory bool
	// listing guards History.
	listing sync.Mutex

	// mu is held across a write of the plan's own record, so that those writes are in order.
	mu     sync.Mutex
	record *release.Record
	// stored is set once the revision exists, and begun once this run has written it.
	stored, begun bool
	hooksRan      bool
	// journal holds the notes about hooks that the stored record lacks, and unsaved is set while the lock lacks one too.
	journal     []release.HookRun
	unsaved     bool
	failure     string
	interrupted bool
}

// NewLedger returns the ledger for p, which it does not change.
func NewLedger(p *plan.Plan, opts LedgerOptions) *Ledger {
	l := &Ledger{LedgerOptions: opts, key: p.Release, action: p.Action, keepHistory: p.Shape.KeepHistory}
	if p.Record != nil {
		current, exists := l.History.Find(p.Record.Revision)
		l.record, l.stored = p.Record.Clone(), exists && !p.NewRevision
		l.record.Token, l.run = current.Token, lo.FromPtr(p.Record.State).Run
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
func (l *Ledger) Revisions() release.History {
	l.listing.Lock()
	defer l.listing.Unlock()
	return l.History
}

func (l *Ledger) note(summary release.Summary) {
	l.listing.Lock()
	defer l.listing.Unlock()
	l.History = l.History.With(summary)
}

func (l *Ledger) begin(ctx context.Context, status release.Status) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status.Pending() {
		l.record.LastDeployed = time.Now()
		if l.record.State != nil {
			l.record.State.User = l.User()
		}
	}
	err := l.save(ctx, status)
	l.begun = err == nil
	return err
}

// arrives reports whether the object is known to be new since the last good
// revision, although it may be an earlier attempt that created it.
func (l *Ledger) arrives(id resource.ID) bool {
	good := lo.LastOrEmpty(l.Known)
	return good != nil && good.State != nil && good.Status == release.Deployed && len(l.Known) > 1 &&
		!slices.ContainsFunc(good.State.Objects, func(e release.Entry) bool { return e.ID == id })
}

// amend stores a change to the entries of the revision that is under way.
func (l *Ledger) amend(ctx context.Context, change func(*release.State)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.begun || l.record.State == nil {
		return nil
	}
	before := slices.Clone(l.record.State.Objects)
	if change(l.record.State); slices.Equal(before, l.record.State.Objects) {
		return nil
	}
	return l.save(ctx, l.record.Status)
}

func (l *Ledger) succeed(ctx context.Context, remember func(*release.State)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Should the write fail, the failure plan records the state as it was.
	before := l.record.Clone()
	if l.record.State != nil {
		remember(l.record.State)
	}
	if l.begun && l.action != resource.Rollback {
		l.record.Describe(lo.Capitalize(string(l.action))+" complete", false)
	}
	err := l.save(ctx, release.Deployed)
	if err != nil {
		l.record = before
	}
	return err
}

func (l *Ledger) fail(ctx context.Context, remember func(*release.State)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A write that was cut short may have landed, so the store is asked.
	stored, err := l.Store.Get(ctx, l.key)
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
	l.record.State.Interrupted = l.interrupted
	l.record.Describe(l.failure, true)
	remember(l.record.State)
	return l.save(ctx, release.Failed)
}

func (l *Ledger) uninstall(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keepHistory {
		l.record.Description, l.record.Deleted = "Uninstallation complete", time.Now()
		return l.save(ctx, release.Uninstalled)
	}
	l.begun = false
	return l.drop(ctx, l.key.Revision)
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
	l.stored, l.journal = true, nil
	l.note(l.record.Summary)
	return nil
}

// mark gives an earlier revision a new status.
func (l *Ledger) mark(ctx context.Context, revision int, status release.Status) error {
	summary, exists := l.Revisions().Find(revision)
	if !exists || summary.Status == status {
		return nil
	}
	record, known := lo.Find(l.Known, func(r *release.Record) bool { return r.Key == summary.Key && r.Token == summary.Token })
	var err error
	if record = record.Clone(); !known {
		record, err = l.Store.Get(ctx, summary.Key)
	}
	if err == nil {
		err = l.MayWrite(ctx)
	}
	if err != nil {
		return err
	}
	if record.Status = status; status == release.Failed {
		record.Describe(fmt.Sprintf("Interrupted; revision %d took over", l.key.Revision), true)
	}
	if err = l.Store.Update(ctx, record); err == nil {
		l.note(record.Summary)
	}
	return err
}

func (l *Ledger) drop(ctx context.Context, revision int) error {
	if err := l.MayWrite(ctx); err != nil {
		return err
	}
	if err := l.Store.Delete(ctx, release.Key{Namespace: l.key.Namespace, Name: l.key.Name, Revision: revision}); err != nil {
		return err
	}
	l.listing.Lock()
	defer l.listing.Unlock()
	l.History = l.History.Without(revision)
	return nil
}
