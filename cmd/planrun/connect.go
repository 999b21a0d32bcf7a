package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/deploy"
)

// connect makes no request. Commands call it after they have checked their
// input, so that bad input is exit 2 with or without a cluster.
func (a *app) connect() (*deploy.Deployer, error) {
	config, err := a.deployerConfig()
	if err != nil {
		return nil, err
	}
	cluster, err := a.restConfig(a.kube)
	if err != nil {
		return nil, err
	}
	return deploy.New(cluster, config)
}

func (a *app) deployerConfig() (config deploy.Config, err error) {
	config = a.config
	config.Logger = a.logger
	config.Rules, err = a.readRules()
	return config, err
}

func (a *app) restConfig(kubeconfig *kubeconfigFlags) (*rest.Config, error) {
	cluster, err := kubeconfig.Config()
	if err != nil {
		return nil, err
	}
	a.host = cluster.Host
	cluster.UserAgent = fmt.Sprintf("planrun/%s (%s/%s)", buildInfo().Version, runtime.GOOS, runtime.GOARCH)
	if cluster.ExecProvider != nil && a.stdinRead {
		cluster.ExecProvider.StdinUnavailable = true
		cluster.ExecProvider.StdinUnavailableMessage = "it held the manifests"
	}
	return cluster, nil
}

// query asks the cluster a question, within --timeout.
func query[T any](a *app, cmd *cobra.Command, ask func(context.Context, *deploy.Deployer) (T, error)) (answer T, err error) {
	d, err := a.connect()
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), a.options.Timeout)
	defer cancel()
	answer, err = ask(ctx, d)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer from the cluster at %s within %s (--timeout)", a.host, a.options.Timeout)
	}
	return answer, err
}

// explainUnauthorized replaces the chain of calls that happened to be refused
// first with the one fact that matters. A run's report stays whole.
func explainUnauthorized(err error, host string) error {
	if _, ran := errors.AsType[*deploy.RunError](err); ran || !apierrors.IsUnauthorized(err) {
		return err
	}
	return fmt.Errorf("the cluster at %s does not accept these credentials", host)
}
