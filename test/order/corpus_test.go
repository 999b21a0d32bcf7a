package order_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// The bundles bring webhooks and APIs that have no backend on the simulated node
// and would disturb anything beside them, so they take turns on a cluster of their own.
func TestCorpusInstallsAppliesAgainAndUninstalls(t *testing.T) {
	t.Parallel()
	testbed.Corpus(t, "bundles")
	cluster := testbed.Private(t, testbed.Sim)
	p := proxy.Start(t, cluster, proxy.Options{})

	for _, bundle := range []struct {
		name, namespace string
		flags           []string
	}{
		{"bookinfo", "bookinfo", nil},
		{"online-boutique", "boutique", nil},
		{"argo-cd", "argocd", nil},
		{"podinfo-chart", "podinfo", nil},
		{"argo-waves-hooks", "welcome", nil},
		{"kapp-resource-ordering", "default", nil},
		{"ingress-nginx-chart", "ingress-nginx", nil},
		{"cert-manager-chart", "cert-manager", nil},
		{"kube-prometheus", "monitoring", []string{"--skip-wait", "APIService"}},
	} {
		t.Run(bundle.name, func(t *testing.T) {
			planrun := func(args ...string) string {
				t.Helper()
				out := p.Run(t, "", testbed.Binary(t), append(args, "-r", bundle.name, "-n", bundle.namespace)...)
				if out.Code != 0 {
					t.Fatalf("planrun %s: exit %d\n%s%s", args[0], out.Code, out.Stdout, out.Stderr)
				}
				return out.Stdout
			}
			apply := slices.Concat([]string{"apply", testbed.Corpus(t, "bundles", bundle.name), "--create-namespace", "--timeout", "2m"}, bundle.flags)

			planrun(apply...)
			var status deploy.Status
			if err := json.Unmarshal([]byte(planrun("status", "-o", "json")), &status); err != nil || len(status.Resources) == 0 {
				t.Fatalf("no status: %v", err)
			}
			for _, r := range status.Resources {
				if !r.State.Passes() && r.State != readiness.Terminating && !slices.Contains(bundle.flags, r.Kind) {
					t.Errorf("%s is %s after the install: %s", r.ID, r.State, r.Reason)
				}
			}

			p.ResetRequests()
			planrun(apply...)
			if writes := p.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
				t.Errorf("the second apply wrote:\n%s", writes)
			}

			planrun("uninstall", "--timeout", "2m")
			// Services pass their labels on to Endpoints, which a controller removes in its own time.
			const kinds = "deployments,statefulsets,daemonsets,jobs,services,configmaps,secrets,serviceaccounts,roles,rolebindings," +
				"clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices,ingresses"
			if left := strings.TrimSpace(cluster.Kubectl(t, "get", kinds, "-A", "-l", "planrun.dev/release="+bundle.name, "-o", "name")); left != "" {
				t.Errorf("left after the uninstall:\n%s", left)
			}
		})
	}
}
