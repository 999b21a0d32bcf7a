// Package proxy stands between a client and a testbed's API server, to count
// requests and to inject faults. Like the server it speaks TLS and HTTP/2.
//
//	p := proxy.Start(t, c, proxy.Options{})
//	p.Inject(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "api"}, Fault: proxy.LostReply, Times: 1})
//	deployer, err := deploy.New(p.Config(), deploy.Config{}) // or KUBECONFIG=p.Kubeconfig
//	...
//	writes := p.Requests().Where(proxy.Match{Verb: proxy.Write, Resource: "configmaps"})
//
// Faults strike by [Rule], or by [Chances] drawn from a seed. A draw depends on
// what is asked and how often it has been asked, not on the order of arrival, so
// a seed gives the same faults although requests race.
package proxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/test/testbed"
)

// Options set a proxy up. With the zero value it only forwards and counts.
type Options struct {
	Seed    uint64
	Chances Chances
	// MaxWait bounds the random [Rule.Wait] of faults by chance; 0 means a second.
	MaxWait time.Duration
	// RoundTrip is added to the network's own: half each way, on every byte.
	RoundTrip time.Duration
}

// Proxy is a running proxy. It is safe for concurrent use.
type Proxy struct {
	// Cluster is the cluster through the proxy: Config, Kubeconfig, Run and so on.
	*testbed.Cluster

	opts      Options
	upstream  *url.URL
	transport http.RoundTripper
	// token is the one that the API server knows.
	token string

	mu       sync.Mutex
	rules    []*Injection
	asked    map[string]uint64
	requests []*Request
	// from is where in requests the last ResetRequests fell.
	from    int
	watches map[chan Fault]bool
	// issued holds, for each token that stands for the real one, whether it is still good.
	issued map[string]bool
}

type connKey struct{}

// Start runs a proxy for c, with the rights of c's user, until the test ends.
func Start(t testing.TB, c *testbed.Cluster, opts Options) *Proxy {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start a proxy: %v", err)
		}
	}
	config := c.Config()
	upstream, err := url.Parse(config.Host)
	must(err)
	tlsConfig, err := rest.TLSConfigFor(config)
	must(err)
	transport := &http.Transport{TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true, DisableCompression: true}
	p := &Proxy{
		opts: opts, upstream: upstream, transport: transport, token: config.BearerToken,
		asked: map[string]uint64{}, watches: map[chan Fault]bool{}, issued: map[string]bool{config.BearerToken: true},
	}

	ctx, stop := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 1000}
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.StartTLS()
	t.Cleanup(func() {
		stop()
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
		if faults := p.Journal().Faulted(); t.Failed() && len(faults) > 0 {
			t.Logf("the proxy (seed %d) injected:\n%s", opts.Seed, faults)
		}
	})

	config.Host, config.CAFile = server.URL, ""
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if opts.RoundTrip > 0 {
		relay, err := NewRelay(server.Listener.Addr().String(), opts.RoundTrip)
		must(err)
		t.Cleanup(relay.Close)
		config.Host = "https://" + relay.Addr()
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(testbed.WriteKubeconfig(path, config))
	p.Cluster, err = c.Through(path)
	must(err)
	return p
}

// RotateToken makes every token so far expire for good, the one in the proxy's
// kubeconfig included, and returns the next: what a credential plugin would fetch.
func (p *Proxy) RotateToken() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for token := range p.issued {
		p.issued[token] = false
	}
	token := rand.String(32)
	p.issued[token] = true
	return token
}
