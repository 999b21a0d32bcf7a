package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	firstDelay   = 50 * time.Millisecond
	longestDelay = 2 * time.Second
	// firstContactPatience is how long a cluster that has never answered is tried.
	firstContactPatience = 2 * time.Second
	// tokenPatience gives a credential plugin or a mounted token time to renew.
	tokenPatience = 10 * time.Second
	// restartPatience covers a restarted server, which refuses valid requests
	// until it has loaded its roles.
	restartPatience = 10 * time.Second
)

// connectionError is a request that got no reply.
type connectionError struct {
	host  string
	cause error
}

func (e *connectionError) Error() string {
	cause := e.cause
	if wrapped, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapped.Err
	}
	return fmt.Sprintf("cannot reach the cluster at %s: %v", e.host, cause)
}

func (e *connectionError) Unwrap() error { return e.cause }

// Unreachable returns the bare connection error within err, if there is one:
// which request met it first is of no use to anyone.
func Unreachable(err error) (error, bool) { //nolint:revive // the error is the value looked for
	return errors.AsType[*connectionError](err)
}

func isTransport(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	// client-go wraps a reply that broke off in nothing but words.
	return strings.Contains(err.Error(), "when reading response body")
}

// Backoff spaces the attempts of one action. The zero value is ready.
type Backoff struct {
	attempts int
	since    time.Time
}

// Age is how long ago the first attempt failed.
func (b *Backoff) Age() time.Duration {
	if b.since.IsZero() {
		return 0
	}
	return time.Since(b.since)
}

// Next returns how long to wait after err: the server's Retry-After, or an
// exponential delay, with jitter so that refused writes do not return together.
func (b *Backoff) Next(err error) time.Duration {
	if b.attempts == 0 {
		b.since = time.Now()
	}
	delay := min(firstDelay<<min(b.attempts, 10), longestDelay)
	b.attempts++
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		delay = max(delay, time.Duration(seconds)*time.Second)
	}
	return delay + rand.N(delay/4) //nolint:gosec // jitter
}

// Passing reports whether the same request may well succeed later. age is how
// long it has been failing.
func (c *Client) Passing(err error, age time.Duration) bool {
	if _, ok := Unreachable(err); ok {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return false
		}
		return c.reached.Load() || (age < firstContactPatience && !errors.Is(err, errNoReply))
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	text := status.Status().Message
	if strings.Contains(text, "denied the request") {
		return false
	}
	switch status.Status().Code {
	case http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusInternalServerError:
		// The server answers 500 to these too, and they are the manifest's fault.
		return !containsAny(text, "failed to create typed", "request is too large", "larger than max", ".metadata.managedFields")
	case http.StatusUnauthorized:
		// client-go runs the credential plugin after each 401, so a first token that is refused is final.
		if c.config.ExecProvider != nil && !c.reached.Load() {
			return false
		}
		// The time for which it failed in other ways does not count.
		if since := c.rejected.Load(); since == 0 {
			age = 0
		} else {
			age = min(age, time.Since(time.Unix(0, since)))
		}
		return age < firstContactPatience || (c.reached.Load() && age < tokenPatience)
	case http.StatusForbidden:
		return strings.Contains(text, "not yet ready to handle request") || time.Since(time.Unix(0, c.outage.Load())) < restartPatience
	}
	return false
}

// Retry calls attempt until it succeeds, fails for good, or ctx ends.
func (c *Client) Retry(ctx context.Context, attempt func() error) error {
	return c.retry(ctx, c.Passing, attempt)
}

// RetryConflicts is [Client.Retry] for an attempt that a conflict cannot make wrong.
func (c *Client) RetryConflicts(ctx context.Context, attempt func() error) error {
	return c.retry(ctx, func(err error, age time.Duration) bool { return apierrors.IsConflict(err) || c.Passing(err, age) }, attempt)
}

func (c *Client) retry(ctx context.Context, passing func(error, time.Duration) bool, attempt func() error) error {
	var backoff Backoff
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil || !passing(err, backoff.Age()) {
			return err
		}
		if ended := c.Pause(ctx, &backoff, err); ended != nil {
			return fmt.Errorf("%w; last error: %w", ended, err)
		}
	}
}

// Pause reports err as being retried, and waits for the next attempt.
func (c *Client) Pause(ctx context.Context, backoff *Backoff, err error) error {
	// A single stumble is not news.
	if c.listener.Retry != nil && c.reached.Load() && backoff.Age() > time.Second {
		c.listener.Retry(err)
	}
	return Sleep(ctx, backoff.Next(err))
}

// Sleep waits for d, or returns the cause of ctx's end.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Denied reports whether the user lacks the right, or the kind lacks the verb.
func Denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) }

func containsAny(text string, parts ...string) bool {
	return lo.SomeBy(parts, func(part string) bool { return strings.Contains(text, part) })
}
