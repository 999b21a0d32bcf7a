package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"time"
)

const (
	// loginPause is how long a credential plugin's failure answers for later requests.
	loginPause = 30 * time.Second
	// renewalDelay comes before the second try of a plugin that has worked before.
	renewalDelay = time.Second
)

// errLogin marks the failure of an exec credential plugin. No retry mends it.
var errLogin = errors.New("cannot log in")

// loginGate keeps a failing credential plugin from being run by every request,
// which could lock the user's account. client-go runs the plugin inside RoundTrip
// whenever it has no credential, so requests take turns until they ask for a connection.
type loginGate struct {
	next http.RoundTripper
	// turn is held by the one request that may be running the plugin, and guards the fields below.
	turn     chan struct{}
	worked   bool
	failure  error
	failedAt time.Time
}

// RoundTrip sends the request, unless the plugin has just failed.
func (g *loginGate) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case g.turn <- struct{}{}:
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	var leave sync.Once
	defer leave.Do(func() { <-g.turn })
	if g.failure != nil && time.Since(g.failedAt) < loginPause {
		return nil, g.failure
	}
	again := g.worked
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { leave.Do(func() { g.worked = true; <-g.turn }) },
	}))
	for ; ; again = false {
		reply, err := g.next.RoundTrip(r)
		// client-go gives this error no type.
		if err == nil || !strings.HasPrefix(err.Error(), "getting credentials: ") {
			return reply, err
		}
		if !again || Sleep(r.Context(), renewalDelay) != nil {
			g.worked, g.failedAt = false, time.Now()
			g.failure = fmt.Errorf("%w to the cluster at %s: %w", errLogin, r.URL.Host, err)
			return nil, g.failure
		}
	}
}

// WrappedRoundTripper lets client-go reach the transport, to close idle connections.
func (g *loginGate) WrappedRoundTripper() http.RoundTripper { return g.next }
