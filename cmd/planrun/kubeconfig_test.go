package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
)

const twoContexts = `
apiVersion: v1
kind: Config
clusters: [{name: one, cluster: {server: "https://one.test"}}]
users:
- {name: sso, user: {auth-provider: {name: oidc, config: {idp-issuer-url: "https://sso.test", client-id: planrun}}}}
contexts:
- {name: dev, context: {cluster: one, user: sso, namespace: shop}}
- {name: orphan, context: {cluster: gone}}
`

func parse(t *testing.T, file string, args ...string) *kubeconfigFlags {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if file != "" {
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	f := addKubeconfig(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestConfig(t *testing.T) {
	const current = twoContexts + "current-context: dev\n"
	for name, tt := range map[string]struct{ file, args, want, namespace string }{
		"current context":     {current, "", "https://one.test", "shop"},
		"flag beats context":  {current, "-n other", "https://one.test", "other"},
		"chosen context":      {twoContexts, "--context dev", "https://one.test", "shop"},
		"server alone":        {"", "--server https://two.test", "https://two.test", "default"},
		"nothing":             {"", "", "no kubeconfig with a cluster", "default"},
		"nothing, with --as":  {"", "--as alice", "no kubeconfig with a cluster", "default"},
		"no current context":  {twoContexts, "", "choose one with --context (it has dev, orphan)", "default"},
		"unknown context":     {current, "--context prod", `no context "prod"`, "default"},
		"context, no cluster": {current, "--context orphan", `no server for the cluster "gone"`, "default"},
		"missing file":        {"", "--kubeconfig absent.yaml", "absent.yaml does not exist", "default"},
		"broken file":         {"{", "", "cannot read the kubeconfig", "default"},
	} {
		t.Run(name, func(t *testing.T) {
			f := parse(t, tt.file, strings.Fields(tt.args)...)
			config, err := f.Config()
			if err == nil && config.Host != tt.want || err != nil && !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, %v; want %s", config, err, tt.want)
			}
			if got := f.Namespace(); got != tt.namespace {
				t.Errorf("namespace %s, want %s", got, tt.namespace)
			}
		})
	}
}

func TestOIDCPluginIsLinked(t *testing.T) {
	config, err := parse(t, twoContexts, "--context", "dev").Config()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := rest.GetAuthProvider(config.Host, config.AuthProvider, config.AuthConfigPersister); err != nil {
		t.Error(err)
	}
}

func TestFlagsApplyInAPod(t *testing.T) {
	config := &rest.Config{BearerTokenFile: "pod-token"}
	parse(t, "", "--as", "alice", "--as-group", "ops", "--token", "mine").override(config)
	if config.Impersonate.UserName != "alice" || len(config.Impersonate.Groups) != 1 ||
		config.BearerToken != "mine" || config.BearerTokenFile != "" {
		t.Errorf("got %v", config)
	}
}
