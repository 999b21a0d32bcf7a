// Package api makes requests to the API server: it finds kinds, decodes
// replies, tells passing errors from lasting ones, and yields when the server
// asks for less.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// Cluster is the connection that all runs of a deployer share. It caches
// nothing of the cluster.
type Cluster struct {
	config  *rest.Config
	http    *http.Client
	rest    *rest.RESTClient
	manager string
	log     *zap.Logger
	// reached is set by the first reply. Until then the address is more likely
	// wrong than the network unwell, so errors are reported quickly.
	reached atomic.Bool
}

// Options configure a [Cluster].
type Options struct {
	// FieldManager is "helm" when empty.
	FieldManager string
	// QPS limits requests a second; 0 means no limit.
	QPS    float32
	Logger *zap.Logger
}

// Connect prepares a connection; it makes no request.
func Connect(config *rest.Config, opts Options) (*Cluster, error) {
	if config == nil {
		return nil, errors.New("no cluster configuration")
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = -1, 0
	if opts.QPS > 0 {
		config.QPS, config.Burst = opts.QPS, max(1, int(opts.QPS))
	}
	// A client-wide time-out would cut watches and logs; each request has its own.
	config.Timeout = 0
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	if config.UserAgent == "" {
		config.UserAgent = "planrun"
	}
	// The scheme serves only to decode the Status of a refusal.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}

	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the connection to the cluster: %w", err)
	}
	if config.ExecProvider != nil {
		httpClient = &http.Client{Transport: &loginGate{next: httpClient.Transport, turn: make(chan struct{}, 1)}}
	}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("set up the connection to the cluster: %w", err)
	}
	cluster := &Cluster{config: config, http: httpClient, rest: restClient, manager: opts.FieldManager, log: opts.Logger}
	if cluster.manager == "" {
		cluster.manager = "helm"
	}
	if cluster.log == nil {
		cluster.log = zap.NewNop()
	}
	return cluster, nil
}

// Listener hears what a person may want to know of a run's requests.
type Listener struct {
	// Warning receives the server's warnings, such as a deprecation.
	Warning func(text string)
	// Retry receives each error that is about to be retried.
	Retry func(err error)
}

// Fence is asked before each write, and blocks or refuses it.
type Fence func(context.Context) error

// Client is one run's use of a [Cluster].
type Client struct {
	*Cluster
	agent    string
	listener Listener
	kinds    *kindCache
	window   *window
	fence    atomic.Pointer[Fence]
	// outage is when a connection last failed, in Unix nanoseconds.
	outage atomic.Int64
	// rejected is since when every attempt has ended with a 401, likewise; 0 if the last did not.
	rejected atomic.Int64
}

// NewClient starts a run's use of the cluster. The run's name goes into the user
// agent, so that an audit log ties each request to the lock's holder.
func (c *Cluster) NewClient(run string, listener Listener) *Client {
	client := &Client{Cluster: c, agent: c.config.UserAgent, listener: listener, kinds: &kindCache{}, window: &window{}}
	if run != "" {
		client.agent += " run/" + run
	}
	return client
}

// Sibling returns a client for another release of the same run. The two share
// what they discover, and yield together when the server asks for less.
func (c *Client) Sibling(listener Listener) *Client {
	return &Client{Cluster: c.Cluster, agent: c.agent, listener: listener, kinds: c.kinds, window: c.window}
}

// FieldManager is planrun's name in server-side apply.
func (c *Cluster) FieldManager() string { return c.manager }

// Log is the debug log.
func (c *Cluster) Log() *zap.Logger { return c.log }

// Host is the API server's address.
func (c *Cluster) Host() string { return c.config.Host }

// SetFence makes every later write ask fence first.
func (c *Client) SetFence(fence Fence) { c.fence.Store(&fence) }

// MayWrite blocks until the fence allows a write, or returns its refusal.
func (c *Client) MayWrite(ctx context.Context) error {
	if fence := c.fence.Load(); fence != nil {
		return (*fence)(ctx)
	}
	return nil
}
