// Package stack deploys many releases, to one cluster or several, as one graph.
// [Load] reads a stack file, and [Stack.Apply] plans all of it and then runs it.
//
// Errors are those of the package deploy, and are told apart in the same way.
package stack

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource/chart"
)

// Options steer one call. The zero value works, with the user's kubeconfig.
type Options struct {
	// Options hold for each release. The file adds to their Shape, and may replace their Timeout.
	deploy.Options
	// Config is that of each cluster's deployer.
	Config deploy.Config
	// Contexts finds the clusters; nil looks where kubectl does.
	Contexts Contexts

	// Releases and Clusters name the part of the stack to work on; empty means all.
	Releases, Clusters []string
	// PruneReleases uninstalls the releases that have left the file.
	PruneReleases bool

	// Charts says how each chart is fetched. The file gives its Repo and Version.
	Charts chart.Options
	// SkipCRDs leaves out the charts' crds/ directories.
	SkipCRDs bool
	// AllowRemote lets a kustomization fetch remote bases.
	AllowRemote bool
	// LookupEnv serves setFromEnv; nil means [os.LookupEnv].
	LookupEnv func(name string) (value string, set bool)
}

// Contexts describes the contexts of a kubeconfig. The name "" is the current one.
type Contexts interface {
	// Config returns the connection to a context's cluster.
	Config(name string) (*rest.Config, error)
	// Namespace returns a context's namespace, or "default". It must work without a cluster.
	Namespace(name string) string
}

// kubeconfig is the [Contexts] of KUBECONFIG or ~/.kube/config.
type kubeconfig struct{}

func (kubeconfig) load(name string) clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: name})
}

func (k kubeconfig) Config(name string) (*rest.Config, error) { return k.load(name).ClientConfig() }

func (k kubeconfig) Namespace(name string) string {
	if namespace, _, err := k.load(name).Namespace(); err == nil && namespace != "" {
		return namespace
	}
	return "default"
}

// Apply deploys the stack, and returns when every release is ready. Nothing is
// written unless all of it can be planned. After a crash, the same call finishes the job.
func (s *Stack) Apply(ctx context.Context, opts Options) (*deploy.Result, error) {
	c, err := s.begin(ctx, opts, deploying)
	if err != nil {
		return nil, err
	}
	return c.joint.Run(ctx, opts.Options)
}

// Plan returns what [Stack.Apply] would do now, with diffs, and writes nothing.
// The plan can be saved, and run by [Execute].
func (s *Stack) Plan(ctx context.Context, opts Options) (*plan.Plan, error) {
	return s.plan(ctx, opts, deploying)
}

// Uninstall removes the stack's releases in reverse order, those that have left
// the file too, and then its record. It reads no chart and no manifest.
func (s *Stack) Uninstall(ctx context.Context, opts Options) (*deploy.Result, error) {
	c, err := s.begin(ctx, opts, uninstalling)
	if err != nil {
		return nil, err
	}
	opts.RollbackOnFailure = false
	return c.joint.Run(ctx, opts.Options)
}

// PlanUninstall is [Stack.Plan] for [Stack.Uninstall].
func (s *Stack) PlanUninstall(ctx context.Context, opts Options) (*plan.Plan, error) {
	return s.plan(ctx, opts, uninstalling)
}

func (s *Stack) plan(ctx context.Context, opts Options, goal goal) (*plan.Plan, error) {
	c, err := s.begin(ctx, opts, goal)
	if err != nil {
		return nil, err
	}
	p, err := c.joint.Plan(ctx, opts.Options)
	if err != nil {
		return nil, err
	}
	p.Stack, err = c.annex(p)
	return p, err
}
