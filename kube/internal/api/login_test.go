package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// plugin stands for client-go's exec transport once its credential has expired.
type plugin struct{ runs, failures int }

func (p *plugin) RoundTrip(r *http.Request) (*http.Response, error) {
	if p.runs++; p.runs <= p.failures {
		return nil, errors.New("getting credentials: exit code 1")
	}
	httptrace.ContextClientTrace(r.Context()).GetConn("")
	return &http.Response{Body: http.NoBody}, nil
}

func TestRenewalIsTriedTwiceForAllRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &plugin{failures: 1}
		gate := &loginGate{next: p, turn: make(chan struct{}, 1), worked: true}
		send := func() error {
			_, err := gate.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))
			return err
		}
		if err := send(); err != nil {
			t.Errorf("one stumble ended the request: %v", err)
		}
		*p = plugin{failures: 2}
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() {
				if err := send(); !errors.Is(err, errLogin) {
					t.Errorf("got %v", err)
				}
			})
		}
		if requests.Wait(); p.runs != 2 {
			t.Errorf("the plugin ran %d times", p.runs)
		}
		time.Sleep(loginPause)
		if err := send(); err != nil {
			t.Errorf("a later run cannot log in: %v", err)
		}
	})
}
