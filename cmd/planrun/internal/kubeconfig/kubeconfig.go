// Package kubeconfig finds the cluster as kubectl does, except that it never
// guesses at localhost:8080.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with an oidc auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/cmd/planrun/internal/flagtype"
)

// Flags are kubectl's flags for choosing a cluster, a user and a namespace.
type Flags struct {
	kubectl *genericclioptions.ConfigFlags
}

// Add registers the flags.
func Add(set *pflag.FlagSet) *Flags {
	f := &Flags{genericclioptions.NewConfigFlags(true)}
	*f.kubectl.CacheDir = ""
	f.kubectl.AddFlags(set)
	set.Lookup("cache-dir").Usage = "Accepted as in kubectl; planrun keeps no cache"
	set.Lookup("request-timeout").Usage = "Accepted as in kubectl; planrun times and retries its requests itself, within --timeout"
	set.Lookup("kubeconfig").Usage = "Path of the kubeconfig file"
	namespace := set.Lookup("namespace")
	namespace.Usage = "Namespace of the release (default: the context's)"
	namespace.Value = flagtype.Checked(f.kubectl.Namespace, func(name string) error {
		if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
			return errors.New("a namespace has at most 63 lower-case letters, digits and '-', and starts and ends with a letter or digit")
		}
		return nil
	})
	set.Lookup("request-timeout").Value = flagtype.Checked(f.kubectl.Timeout, func(text string) error {
		_, err := clientcmd.ParseTimeout(text)
		return err
	})
	return f
}

// Namespace is that of the flag, the context or the pod that planrun runs in.
// It needs no kubeconfig; what is wrong with one is for [Flags.Config] to say.
func (f *Flags) Namespace() string {
	if *f.kubectl.Namespace != "" {
		return *f.kubectl.Namespace
	}
	if name, _, err := f.kubectl.ToRawKubeConfigLoader().Namespace(); err == nil && name != "" {
		return name
	}
	return "default"
}

// Contexts lists the names of the kubeconfig's contexts.
func (f *Flags) Contexts() []string {
	raw, err := f.kubectl.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(raw.Contexts))
}

// Config makes no request.
func (f *Flags) Config() (*rest.Config, error) {
	loader := f.kubectl.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the kubeconfig %s does not exist", *f.kubectl.KubeConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}

	name := cmp.Or(*f.kubectl.Context, raw.CurrentContext)
	context := raw.Contexts[name]
	if name != "" && context == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q%s", name, choices(f.Contexts()))
	}
	clusterName := *f.kubectl.ClusterName
	if context != nil {
		clusterName = cmp.Or(clusterName, context.Cluster)
	}
	cluster := raw.Clusters[clusterName]
	switch {
	case *f.kubectl.APIServer != "" || cluster != nil && cluster.Server != "":
		config, err := loader.ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
		return config, nil
	case context != nil || clusterName != "":
		return nil, fmt.Errorf("the kubeconfig has no server for the cluster %q", clusterName)
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "" && *f.kubectl.KubeConfig == "":
		return f.inCluster()
	case len(raw.Contexts) > 0:
		return nil, fmt.Errorf("the kubeconfig has no current context: choose one with --context%s", choices(f.Contexts()))
	}
	places := loader.ConfigAccess().GetLoadingPrecedence()
	return nil, fmt.Errorf("no kubeconfig with a cluster at %s: set KUBECONFIG or pass --kubeconfig", strings.Join(places, ", "))
}

// inCluster applies the flags itself: client-go's loader gives up on the pod's
// own configuration, for localhost:8080, as soon as --as or --request-timeout is set.
func (f *Flags) inCluster() (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("no kubeconfig, and the pod's service account cannot be used: %w", err)
	}
	f.override(config)
	return config, nil
}

func (f *Flags) override(config *rest.Config) {
	k := f.kubectl
	if *k.BearerToken != "" {
		config.BearerToken, config.BearerTokenFile = *k.BearerToken, ""
	}
	config.CAFile = cmp.Or(*k.CAFile, config.CAFile)
	config.ServerName = *k.TLSServerName
	config.DisableCompression = *k.DisableCompression
	config.Impersonate = rest.ImpersonationConfig{
		UserName: *k.Impersonate, UID: *k.ImpersonateUID, Groups: *k.ImpersonateGroup, Extra: map[string][]string{},
	}
	for _, pair := range *k.ImpersonateUserExtra {
		if key, value, ok := strings.Cut(pair, "="); ok {
			config.Impersonate.Extra[key] = append(config.Impersonate.Extra[key], value)
		}
	}
}

func choices(names []string) string {
	if len(names) == 0 || len(names) > 8 {
		return ""
	}
	return " (it has " + strings.Join(names, ", ") + ")"
}
