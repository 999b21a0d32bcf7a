package deploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/resource"
)

// session is one call of a Deployer's method.
type session struct {
	*Deployer
	rel     Release
	opts    Options
	access  kube.SessionOptions
	cluster *kube.Session
	events  *emitter
	secrets *secrets
	// joint is set for a member of a [Joint].
	joint bool
	// undoing is set while a failed deploy is taken back.
	undoing bool

	mu          sync.Mutex
	diagnostics []Diagnostic
}

// within runs one call in a session, and ends all that the session started.
func within[T any](ctx context.Context, d *Deployer, verb string, rel Release, opts Options, call func(context.Context, *session) (T, error)) (T, error) {
	rel.Namespace = cmp.Or(rel.Namespace, corev1.NamespaceDefault)
	if err := check(rel, opts); err != nil {
		var none T
		return none, err
	}
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	opts.Parallelism = cmp.Or(opts.Parallelism, DefaultParallelism)
	opts.CleanupTimeout = cmp.Or(opts.CleanupTimeout, DefaultCleanupTimeout)
	opts.LockTimeout = cmp.Or(opts.LockTimeout, DefaultLockTimeout)
	opts.LockDuration = cmp.Or(opts.LockDuration, DefaultLockDuration)

	ctx, span := d.tracer.Start(ctx, "planrun "+verb, trace.WithAttributes(
		attribute.String("planrun.release", rel.Name), attribute.String("k8s.namespace.name", rel.Namespace)))
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	s := &session{Deployer: d, rel: rel, opts: opts, secrets: &secrets{}}
	s.events = newEmitter(opts.OnEvent, s.secrets.Clean, abort)
	s.access = kube.SessionOptions{
		Run: strings.ToLower(rand.Text()[:10]), Namespace: rel.Namespace, Release: rel.Name,
		Store: d.config.Store, Rules: d.config.Rules, Listener: s.events, Secrets: s.secrets,
		Since: time.Now().Add(-opts.LogsSince), SkipLogs: opts.SkipLogs || opts.OnEvent == nil,
	}
	if opts.Diagnose {
		s.access.Diagnose = s.diagnose
	}
	s.cluster = d.connection.Open(s.access)

	value, err := protect(func() (T, error) { return call(ctx, s) })
	s.cluster.Unlock(ctx)
	if panicked := s.events.close(); panicked != nil && !errors.Is(err, panicked) {
		err = errors.Join(err, panicked)
	}
	err = plain(ctx, err)
	endSpan(span, err)
	return value, err
}

func check(rel Release, opts Options) error {
	var problems resource.Problems
	if reasons := validation.IsDNS1123Label(rel.Namespace); len(reasons) > 0 {
		problems = append(problems, resource.Problem{Message: fmt.Sprintf("%q is not a valid namespace: %s", rel.Namespace, reasons[0])})
	}
	if opts.Parallelism < 0 || slices.Min([]time.Duration{opts.Timeout, opts.CleanupTimeout, opts.LogsSince}) < 0 {
		problems = append(problems, resource.Problem{Message: "the parallelism and the time-outs cannot be negative"})
	}
	if opts.LockDuration != 0 && opts.LockDuration < time.Second {
		problems = append(problems, resource.Problem{Message: "the lock's duration must be at least 1s"})
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

// protect makes a panic in an embedder's input or rule an error.
func protect[T any](call func() (T, error)) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}

// plain tidies an error from before any plan ran.
func plain(ctx context.Context, err error) error {
	if _, ran := errors.AsType[*RunError](err); ran || err == nil {
		return err
	}
	if errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, context.Canceled) && !errors.Is(err, errCallbackPanic) {
		return fmt.Errorf("%w: %w", context.Canceled, err)
	}
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ErrTimedOut) {
		return fmt.Errorf("%w: %w", ErrTimedOut, err)
	}
	if bare, ok := kube.Unreachable(err); ok && !errors.Is(err, ErrTimedOut) {
		return bare
	}
	return err
}

// timeout is the cause with which a run's time-out ends its context.
type timeout time.Duration

func (t timeout) Error() string { return "timed out after " + time.Duration(t).String() }

func (timeout) Is(target error) bool {
	return target == ErrTimedOut || target == context.DeadlineExceeded
}

// bounded limits ctx by the time-out, less the time spent already.
func (s *session) bounded(ctx context.Context, spent time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.opts.Timeout-spent, timeout(s.opts.Timeout))
}

// patient returns the options of a call that has none: the caller's deadline,
// if there is one, is then the only limit.
func patient(ctx context.Context) Options {
	if deadline, ok := ctx.Deadline(); ok {
		return Options{Timeout: max(time.Until(deadline), 0) + time.Minute}
	}
	return Options{}
}
