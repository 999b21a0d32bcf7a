// Package kube is all that talks to a cluster. [Cluster.Observe] and
// [Cluster.Store] serve those who use the pure layers alone; a [Session] serves
// the front doors, which read, lock and run through it.
package kube

import (
	"context"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/store"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Options configure a [Cluster]. The zero value works.
type Options struct {
	// FieldManager is the one that deploys use; the default is "helm".
	FieldManager string
	// QPS limits requests a second; 0 leaves throttling to the server.
	QPS float32
	// Logger gets a debug line for each request and each step of a lock; nil discards them.
	Logger *zap.Logger
}

// Cluster is a connection to one cluster. It is safe for concurrent use. Its calls
// retry passing errors for as long as their context lasts.
type Cluster struct{ connection *api.Cluster }

// New prepares a connection; it makes no request.
func New(config *rest.Config, opts Options) (*Cluster, error) {
	connection, err := api.Connect(config, api.Options(opts))
	if err != nil {
		return nil, err
	}
	return &Cluster{connection}, nil
}

// Store returns the store that keeps release records in Secrets, as Helm does.
// It takes no lock.
func (c *Cluster) Store() release.Store {
	return store.New(c.connection.NewClient("", api.Listener{}))
}

// Observe reads the present state of a release's resources, and writes nothing.
// Those that name no namespace are looked for in the release's.
func (c *Cluster) Observe(ctx context.Context, namespace, name string, resources []resource.Resource) (*resource.Snapshot, error) {
	client := c.connection.NewClient("", api.Listener{})
	set, err := resolve(ctx, client, namespace, resources)
	if err != nil {
		return nil, err
	}
	seen := observe.New(client, name)
	if err := seen.Add(ctx, set.Resources); err != nil {
		return nil, err
	}
	return seen.Snapshot(set.Resources), nil
}

func resolve(ctx context.Context, client *api.Client, namespace string, resources []resource.Resource) (resource.Set, error) {
	kinds, err := observe.Kinds(ctx, client, resources)
	if err != nil {
		return resource.Set{}, err
	}
	return resource.Resolve(resources, namespace, observe.Scopes(kinds))
}

// Unreachable returns the bare connection error within err, if there is one.
func Unreachable(err error) (error, bool) { return api.Unreachable(err) } //nolint:revive // the error is the value looked for
