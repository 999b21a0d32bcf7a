package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/internal/kube/api"
	"github.com/planrun/planrun/internal/kube/lock"
	"github.com/planrun/planrun/internal/kube/store"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// perform plans, takes the lock if there is anything to write, and runs the plan.
// Planning comes first so that bad input and a no-op write nothing, not even the
// lock; it is done again if another run came in between.
func (s *session) perform(ctx context.Context, build planner) (*Result, error) {
	v, spent, err := s.prepare(ctx, build)
	contested := lock.Holder(v.lease) != ""
	// A killed uninstall may leave nothing but its lock.
	unsettled := errors.Is(err, errHistoryMoved) || (v.lease != nil && errors.Is(err, release.ErrNotFound))
	if err != nil && !unsettled {
		return nil, err
	}
	if unsettled || contested || v.plan.HasChanges() {
		waited, err := s.takeLock(ctx, v)
		if err != nil {
			return nil, err
		}
		var cancel context.CancelFunc
		ctx, cancel = s.whileLocked(ctx)
		defer cancel()
		moved, err := s.historyMoved(ctx, v)
		if err == nil && (unsettled || waited || moved) {
			v, spent, err = s.prepare(ctx, build)
		}
		if err != nil {
			return nil, err
		}
	}

	bounded, cancel := s.bounded(ctx, spent)
	defer cancel()
	result, err := s.execute(bounded, v, "run")
	if failure, ok := errors.AsType[*RunError](err); ok && s.opts.RollbackOnFailure && ctx.Err() == nil && result.Release.Status == release.Failed && s.lock != nil {
		var undoErr error
		result.Rollback, undoErr = s.undo(ctx, v.plan)
		failure.undone(result.Rollback, undoErr)
	}
	return result, err
}

func (s *session) prepare(ctx context.Context, build planner) (*survey, time.Duration, error) {
	began := time.Now()
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	v, err := build(ctx)
	if err == nil && s.opts.Validate {
		err = s.preview(ctx, v, false)
	}
	return v, time.Since(began), err
}

func (s *session) historyMoved(ctx context.Context, v *survey) (bool, error) {
	ctx, cancel := s.bounded(ctx, 0)
	defer cancel()
	now, err := s.list(ctx)
	return !slices.Equal(now, v.history), err
}

// takeLock reports whether it had to wait. The Lease lives in the release's
// namespace, so creating that is the one write that may come first.
func (s *session) takeLock(ctx context.Context, v *survey) (waited bool, err error) {
	lost, lose := context.WithCancelCause(context.Background())
	host, _ := os.Hostname()
	opts := lock.Options{
		Namespace: s.rel.Namespace, Release: s.rel.Name, Seen: v.lease, OnLost: lose,
		Holder:   fmt.Sprintf("planrun on %s, pid %d, run %s", host, os.Getpid(), s.id),
		Duration: s.opts.LockDuration, Patience: max(s.opts.LockTimeout, 0),
		OnWait: func(holder string) {
			waited = true
			s.events.notice("waiting for the lock, which is held by " + holder)
		},
	}
	ctx, cancel := s.bounded(ctx, -opts.Patience)
	defer cancel()
	s.lock, err = lock.Acquire(ctx, s.client, opts)
	if apierrors.IsNotFound(err) {
		if err = s.createNamespace(ctx, v.plan); err == nil {
			s.lock, err = lock.Acquire(ctx, s.client, opts)
		}
	}
	if errors.Is(err, ErrLocked) {
		return waited, cleaned{s.clean(err.Error()), err}
	}
	if err != nil {
		return waited, err
	}
	s.lockLost = lost
	s.client.SetFence(s.lock.Fence)
	return waited, nil
}

// whileLocked returns a context that also ends when the lock is lost.
func (s *session) whileLocked(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	lost := s.lockLost
	stop := context.AfterFunc(lost, func() { cancel(context.Cause(lost)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *session) unlock(ctx context.Context) {
	if s.lock == nil {
		return
	}
	s.sweepChunks(ctx)
	err := s.lock.Release(ctx, lo.Map(s.revisions, func(r release.Summary, _ int) int { return r.Revision }))
	if err != nil {
		s.events.Warning(fmt.Sprintf("%v; it expires by itself within %s", err, s.opts.LockDuration))
	}
}

// sweepChunks deletes what is left of split records by a killed run, or by a write
// of this one that failed. Other runs make no request for it.
func (s *session) sweepChunks(ctx context.Context) {
	secrets, ok := s.store.(*store.Store)
	if !ok || s.lockLost.Err() != nil || !s.lock.Abandoned && !secrets.Untidy() {
		return
	}
	s.lock.Abandoned = false
	ctx, unhook := s.whileLocked(context.WithoutCancel(ctx))
	defer unhook()
	ctx, cancel := context.WithTimeoutCause(ctx, s.opts.CleanupTimeout, timeout(s.opts.CleanupTimeout))
	defer cancel()
	if err := secrets.Tidy(ctx, s.rel.Namespace, s.rel.Name); err != nil {
		s.events.Warning("chunks of earlier records were not tidied up: " + err.Error())
	}
}

// mayCreateNamespace returns a problem unless the option or the manifests ask
// for the release's namespace.
func (s *session) mayCreateNamespace(p *plan.Plan) error {
	id := resource.ID{Kind: api.NamespaceKind.Kind, Name: s.rel.Namespace}
	if s.opts.CreateNamespace || (p != nil && (p.CreateNamespace ||
		slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return isWrite(op) && op.Resource == id }))) {
		return nil
	}
	return resource.Problems{{Message: fmt.Sprintf("namespace %q does not exist; --create-namespace creates it", s.rel.Namespace)}}
}

func (s *session) createNamespace(ctx context.Context, p *plan.Plan) error {
	if err := s.mayCreateNamespace(p); err != nil {
		return err
	}
	body, err := json.Marshal(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.rel.Namespace}})
	if err != nil {
		return err
	}
	err = s.client.RetryConflicts(ctx, func() error {
		_, err := s.client.Once(ctx, api.Request{Method: http.MethodPost, Path: api.NamespaceKind.Path("", ""), Body: body})
		return err
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create namespace %s: %w", s.rel.Namespace, err)
	}
	return nil
}

// cleaned is an error whose text has been made fit to show.
type cleaned struct {
	text  string
	cause error
}

func (c cleaned) Error() string { return c.text }
func (c cleaned) Unwrap() error { return c.cause }
