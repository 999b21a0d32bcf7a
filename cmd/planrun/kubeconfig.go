package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with an oidc auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeconfigFlags holds kubectl's flags for choosing a cluster, a user and a namespace,
// and finds the cluster as kubectl does, but never guesses at localhost:8080. They
// are bound through clientcmd: cli-runtime would link the types of every API
// group, and so slow each start and add to its memory.
type kubeconfigFlags struct {
	path      string
	overrides clientcmd.ConfigOverrides
	extras    []string
	// loader is made on first use, when the flags have been parsed.
	loader func() clientcmd.ClientConfig
}

// addKubeconfig registers kubectl's flags in set.
func addKubeconfig(set *pflag.FlagSet) *kubeconfigFlags {
	f := &kubeconfigFlags{}
	f.loader = sync.OnceValue(f.load)
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// A flag without a name is not bound.
	names.AuthOverrideFlags.Username, names.AuthOverrideFlags.Password = clientcmd.FlagInfo{}, clientcmd.FlagInfo{}
	names.ContextOverrideFlags.Namespace, names.Timeout = clientcmd.FlagInfo{}, clientcmd.FlagInfo{}
	clientcmd.BindOverrideFlags(&f.overrides, set, names)

	set.StringVar(&f.path, "kubeconfig", "", "Path of the kubeconfig file")
	set.StringArrayVar(&f.extras, "as-user-extra", nil, "User extra to impersonate, as KEY=VALUE; it can be repeated")
	set.String("cache-dir", "", "Accepted as in kubectl; planrun keeps no cache")
	set.VarP(checkedFlag(&f.overrides.Context.Namespace, func(name string) error {
		if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
			return errors.New("a namespace has at most 63 lower-case letters, digits and '-', and starts and ends with a letter or digit")
		}
		return nil
	}), "namespace", "n", "Namespace of the release (default: the context's)")
	set.Var(checkedFlag(&f.overrides.Timeout, func(text string) error {
		_, err := clientcmd.ParseTimeout(text)
		return err
	}), "request-timeout", "Accepted as in kubectl; planrun times and retries its requests itself, within --timeout")
	return f
}

func (f *kubeconfigFlags) load() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.path
	f.overrides.AuthInfo.ImpersonateUserExtra = f.userExtras()
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
}

// In returns the same flags with another context. For "" it returns f.
func (f *kubeconfigFlags) In(context string) *kubeconfigFlags {
	if context == "" {
		return f
	}
	other := *f
	other.overrides.CurrentContext, other.loader = context, sync.OnceValue(other.load)
	return &other
}

func (f *kubeconfigFlags) userExtras() map[string][]string {
	extras := map[string][]string{}
	for _, pair := range f.extras {
		if key, value, ok := strings.Cut(pair, "="); ok {
			extras[key] = append(extras[key], value)
		}
	}
	return extras
}

// Namespace is that of the flag, the context or the pod that planrun runs in.
// It needs no kubeconfig; what is wrong with one is for [kubeconfigFlags.Config] to say.
func (f *kubeconfigFlags) Namespace() string {
	if f.overrides.Context.Namespace != "" {
		return f.overrides.Context.Namespace
	}
	if name, _, err := f.loader().Namespace(); err == nil && name != "" {
		return name
	}
	return "default"
}

// Contexts lists the names of the kubeconfig's contexts.
func (f *kubeconfigFlags) Contexts() []string {
	raw, err := f.loader().RawConfig()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(raw.Contexts))
}

// Config gives the connection that the flags and the kubeconfig describe. It makes no request.
func (f *kubeconfigFlags) Config() (*rest.Config, error) {
	loader := f.loader()
	raw, err := loader.RawConfig()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the kubeconfig %s does not exist", f.path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}

	name := cmp.Or(f.overrides.CurrentContext, raw.CurrentContext)
	context := raw.Contexts[name]
	if name != "" && context == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q%s", name, choices(f.Contexts()))
	}
	clusterName := f.overrides.Context.Cluster
	if context != nil {
		clusterName = cmp.Or(clusterName, context.Cluster)
	}
	cluster := raw.Clusters[clusterName]
	switch {
	case f.overrides.ClusterInfo.Server != "" || cluster != nil && cluster.Server != "":
		config, err := loader.ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
		return config, nil
	case context != nil || clusterName != "":
		return nil, fmt.Errorf("the kubeconfig has no server for the cluster %q", clusterName)
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "" && f.path == "":
		return f.inCluster()
	case len(raw.Contexts) > 0:
		return nil, fmt.Errorf("the kubeconfig has no current context: choose one with --context%s", choices(f.Contexts()))
	}
	places := loader.ConfigAccess().GetLoadingPrecedence()
	return nil, fmt.Errorf("no kubeconfig with a cluster at %s: set KUBECONFIG or pass --kubeconfig", strings.Join(places, ", "))
}

// inCluster applies the flags itself: client-go's loader gives up on the pod's
// own configuration, for localhost:8080, as soon as --as or --request-timeout is set.
func (f *kubeconfigFlags) inCluster() (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("no kubeconfig, and the pod's service account cannot be used: %w", err)
	}
	f.override(config)
	return config, nil
}

func (f *kubeconfigFlags) override(config *rest.Config) {
	user, cluster := f.overrides.AuthInfo, f.overrides.ClusterInfo
	if user.Token != "" {
		config.BearerToken, config.BearerTokenFile = user.Token, ""
	}
	config.CAFile = cmp.Or(cluster.CertificateAuthority, config.CAFile)
	config.ServerName = cluster.TLSServerName
	config.DisableCompression = cluster.DisableCompression
	config.Impersonate = rest.ImpersonationConfig{
		UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: f.userExtras(),
	}
}

func choices(names []string) string {
	if len(names) == 0 || len(names) > 8 {
		return ""
	}
	return " (it has " + strings.Join(names, ", ") + ")"
}
