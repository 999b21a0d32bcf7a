// Package kube gives the pure layers what they need from a cluster: a snapshot
// for the builder, and the release store. The deploy package does this itself,
// so this one is for those who use the layers alone.
package kube

import (
	"context"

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
}

// Cluster is a connection to one cluster. It is safe for concurrent use. Its calls
// retry passing errors for as long as their context lasts.
type Cluster struct{ connection *api.Cluster }

// New prepares a connection; it makes no request.
func New(config *rest.Config, opts Options) (*Cluster, error) {
	connection, err := api.Connect(config, api.Options{FieldManager: opts.FieldManager})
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
	kinds, err := observe.Kinds(ctx, client, resources)
	if err != nil {
		return nil, err
	}
	set, err := resource.Resolve(resources, namespace, observe.Scopes(kinds))
	if err != nil {
		return nil, err
	}
	seen := observe.New(client, name, true)
	if err := seen.Add(ctx, set.Resources); err != nil {
		return nil, err
	}
	return seen.Snapshot(set.Resources), nil
}
