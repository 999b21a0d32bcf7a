package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	// requestTimeout is a little over the server's own minute.
	requestTimeout = 65 * time.Second
	// firstReplyTimeout bounds the first contact. It starts after any credential
	// plugin has run, since that may wait for a person.
	firstReplyTimeout = 6 * time.Second
	// writeGrace lets a write that is under way finish when its run is cancelled,
	// so that it cannot land after the cleanup or after the lock is released.
	writeGrace = 5 * time.Second
)

var errNoReply = errors.New("no reply in time")

// Request is one call to the API server.
type Request struct {
	// Method is GET when empty.
	Method      string
	Path        string
	Query       url.Values
	Accept      string
	ContentType string
	Body        []byte
	// Urgent marks the lock's own requests: they pass the fence and the throttles.
	Urgent bool
}

func (r Request) writes() bool { return r.Method != "" && !r.Query.Has("dryRun") }

// Once makes one attempt, and returns the reply's body.
func (c *Client) Once(ctx context.Context, r Request) ([]byte, error) {
	if !r.Urgent {
		if err := c.admit(ctx, r); err != nil {
			return nil, err
		}
		defer c.window.leave()
	}
	attempt, done := c.attemptContext(ctx, r.writes() && !r.Urgent)
	defer done()

	started := time.Now()
	result := c.build(r).Do(attempt)
	err := c.account(attempt, result.Error())
	if entry := c.log.Check(zap.DebugLevel, "request"); entry != nil {
		// Not the error's text: it may quote a Secret.
		var code int
		result.StatusCode(&code)
		entry.Write(zap.String("method", cmp.Or(r.Method, http.MethodGet)), zap.String("path", r.Path),
			zap.Int("code", code), zap.Duration("took", time.Since(started)))
	}
	if c.listener.Warning != nil {
		for _, warning := range result.Warnings() {
			c.listener.Warning(warning.Text)
		}
	}
	if err != nil {
		return nil, err
	}
	return result.Raw()
}

// Do makes the request, and repeats it while its error is a passing one.
func (c *Client) Do(ctx context.Context, r Request) ([]byte, error) {
	var body []byte
	err := c.Retry(ctx, func() (err error) {
		body, err = c.Once(ctx, r)
		return err
	})
	return body, err
}

// Stream opens a reply that goes on, a watch or a log, for as long as ctx lasts.
func (c *Client) Stream(ctx context.Context, r Request) (io.ReadCloser, error) {
	body, err := c.build(r).Stream(quiet(ctx))
	return body, c.account(ctx, err)
}

// admit waits for the throttles, and asks the fence last so that its answer is fresh.
func (c *Client) admit(ctx context.Context, r Request) error {
	if limiter := c.rest.GetRateLimiter(); limiter != nil {
		if err := limiter.Wait(ctx); err != nil {
			// The limiter refuses early a wait that would pass the deadline.
			<-ctx.Done()
			return context.Cause(ctx)
		}
	}
	if err := c.window.enter(ctx); err != nil {
		return err
	}
	if r.writes() {
		if err := c.MayWrite(ctx); err != nil {
			c.window.leave()
			return err
		}
	}
	return nil
}

func (c *Client) build(r Request) *rest.Request {
	// client-go's own retries would sleep in a write slot and skip the fence.
	request := c.rest.Verb(cmp.Or(r.Method, http.MethodGet)).AbsPath(r.Path).MaxRetries(0).Throttle(nil).
		SetHeader("User-Agent", c.agent).SetHeader("Accept", cmp.Or(r.Accept, jsonType))
	for key, values := range r.Query {
		for _, value := range values {
			request.Param(key, value)
		}
	}
	if r.Body != nil {
		request.SetHeader("Content-Type", cmp.Or(r.ContentType, jsonType)).Body(r.Body)
	}
	return request
}

func (c *Client) attemptContext(ctx context.Context, graceful bool) (context.Context, func()) {
	parent := ctx
	if graceful {
		parent = context.WithoutCancel(ctx)
	}
	attempt, cancel := context.WithCancelCause(quiet(parent))
	timer := time.AfterFunc(requestTimeout, func() { cancel(errNoReply) })
	unhook := func() bool { return true }
	if graceful {
		unhook = context.AfterFunc(ctx, func() { timer.Reset(writeGrace) })
	}
	if !c.reached.Load() {
		timer.Stop()
		var once sync.Once
		attempt = httptrace.WithClientTrace(attempt, &httptrace.ClientTrace{
			GetConn:              func(string) { once.Do(func() { timer.Reset(firstReplyTimeout) }) },
			GotFirstResponseByte: func() { timer.Reset(requestTimeout) },
		})
	}
	return attempt, func() {
		unhook()
		timer.Stop()
		cancel(nil)
	}
}

// account notes what an attempt says about the server's health.
func (c *Client) account(attempt context.Context, err error) error {
	if !apierrors.IsUnauthorized(err) {
		c.rejected.Store(0)
	} else {
		c.rejected.CompareAndSwap(0, time.Now().UnixNano())
	}
	var status apierrors.APIStatus
	switch {
	case err == nil:
		c.reached.Store(true)
		c.window.widen()
	case errors.As(err, &status):
		if !apierrors.IsUnauthorized(err) {
			c.reached.Store(true)
		}
		if apierrors.IsTooManyRequests(err) {
			c.window.narrow()
		}
	case errors.Is(err, errLogin):
		return errors.Unwrap(err) // without the URL that net/http adds
	case errors.Is(context.Cause(attempt), errNoReply):
		return &connectionError{host: c.Host(), cause: errNoReply}
	case attempt.Err() != nil:
		return context.Cause(attempt)
	case isTransport(err):
		c.outage.Store(time.Now().UnixNano())
		return &connectionError{host: c.Host(), cause: err}
	}
	return err
}

// quiet keeps client-go from logging: the library prints nothing.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }
