// Package deploy is the front door of planrun: it plans and runs the deploys,
// rollbacks and uninstalls of releases, and waits for objects.
//
// It prints nothing and keeps no globals. Progress arrives through
// [Options.OnEvent], and errors are told apart with errors.Is: see [ErrInvalid].
package deploy

import (
	"fmt"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/kube"
)

// Deployer works on one cluster. It is safe for concurrent use, serves any
// number of releases at once, and holds nothing of a run that has returned.
type Deployer struct {
	connection *kube.Cluster
	config     Config
	tracer     trace.Tracer
}

// New returns a deployer for a cluster. It makes no request. The rate limits and
// the time-out of cluster are not used: see [Config.QPS] and [Options.Timeout].
func New(cluster *rest.Config, config Config) (*Deployer, error) {
	for kind := range config.Runners {
		if kind.BuiltIn() {
			return nil, fmt.Errorf("%w: the operation kind %q is built in, and cannot have a runner of its own", ErrInvalid, kind)
		}
	}
	if config.Logger == nil {
		config.Logger = zap.NewNop()
	}
	connection, err := kube.New(cluster, kube.Options{FieldManager: config.FieldManager, QPS: config.QPS, Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	if config.TracerProvider == nil {
		config.TracerProvider = noop.NewTracerProvider()
	}
	return &Deployer{connection: connection, config: config, tracer: config.TracerProvider.Tracer("github.com/planrun/planrun")}, nil
}
