package builder_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

func TestCorpus(t *testing.T) {
	root := filepath.Join("..", "..", "shared", "corpus", "bundles")
	if _, err := os.Stat(root); err != nil {
		t.Skipf("no corpus at %s", root)
	}
	bundles := []struct {
		name, namespace    string
		install, uninstall []string
	}{
		{"bookinfo", "shop", []string{"create ServiceAccount/bookinfo-reviews > create Deployment/reviews-v2", "ready Deployment/details-v1 | create Deployment/ratings-v1"}, nil},
		{"online-boutique", "shop", []string{"create ServiceAccount/frontend > create Deployment/frontend"}, []string{"gone Deployment/frontend > delete ServiceAccount/frontend"}},
		{"argo-cd", "argocd", []string{"create Role/argocd-server > create RoleBinding/argocd-server > create Deployment/argocd-server"}, nil},
		{"podinfo-chart", "podinfo", nil, nil},
		{"ingress-nginx-chart", "ingress-nginx", []string{
			"ready Job/ingress-nginx-admission-create > create Deployment/ingress-nginx-controller",
			"ready Deployment/ingress-nginx-controller > create ValidatingWebhookConfiguration/ingress-nginx-admission > create Job/ingress-nginx-admission-patch",
		}, []string{"gone ValidatingWebhookConfiguration/ingress-nginx-admission > delete Deployment/ingress-nginx-controller"}},
		{"cert-manager-chart", "cert-manager", []string{"ready Deployment/cert-manager-webhook > create MutatingWebhookConfiguration/cert-manager-webhook > create Job/cert-manager-startupapicheck"}, nil},
		{"kube-prometheus", "monitoring", []string{
			"ready CustomResourceDefinition/prometheuses.monitoring.coreos.com > create Prometheus/k8s",
			"create ServiceAccount/prometheus-k8s > create Prometheus/k8s", "create ClusterRoleBinding/prometheus-k8s > create Prometheus/k8s",
			"ready Deployment/prometheus-adapter > create APIService/v1beta1.metrics.k8s.io",
		}, []string{"gone Prometheus/k8s > delete Deployment/prometheus-operator > delete ClusterRoleBinding/prometheus-operator"}},
		{"argo-waves-hooks", "welcome", nil, nil},
		{"kapp-resource-ordering", "default", nil, nil},
	}
	for _, bundle := range bundles {
		t.Run(bundle.name, func(t *testing.T) {
			set, err := resource.Load([]string{filepath.Join(root, bundle.name)}, resource.LoadOptions{})
			if err != nil {
				t.Fatal(err)
			}
			w := newWorld(t)
			w.namespace = bundle.namespace
			w.checked(builder.Deploy(builder.Input{Name: "app", Namespace: w.namespace, Resources: set.Resources}))

			install := w.deploy(set.Resources)
			ordered(t, install, bundle.install...)
			same(t, install.Warnings, nil)
			for _, op := range w.plan(set.Resources).Operations {
				if op.Kind != operation.TrackReadiness {
					t.Errorf("the same manifests again: %s", op.ID)
				}
			}
			w.deploy(set.Resources, rerun)
			w.run(w.rollback(1), "")
			if p := w.plan(set.Resources); p.HasChanges() {
				t.Errorf("the same manifests after a rollback to them: %v", labels(p))
			}
			un := w.run(w.uninstall(), "")
			ordered(t, un, bundle.uninstall...)
			for id, live := range w.live {
				if !guard.Protected(id) && live.Annotations["helm.sh/hook"] != "pre-delete" && live.Annotations["helm.sh/hook"] != "post-delete" {
					t.Errorf("%s is left", id)
				}
			}
		})
	}
}
