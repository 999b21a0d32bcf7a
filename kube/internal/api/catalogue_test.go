package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// withoutAggregation gets from the server what an older one would answer.
type withoutAggregation struct{ http.RoundTripper }

func (w withoutAggregation) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.Header.Get("Accept"), "apidiscovery") {
		r = r.Clone(r.Context())
		r.Header.Set("Accept", "application/json")
	}
	return w.RoundTripper.RoundTrip(r)
}

func TestCatalogueFindsKindsAsKubectlDoes(t *testing.T) {
	t.Parallel()
	for _, old := range []bool{false, true} {
		config := testbed.Shared(t).Config()
		if old {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return withoutAggregation{next} })
		}
		cluster, err := api.Connect(config, api.Options{})
		if err != nil {
			t.Fatal(err)
		}
		catalogue, err := cluster.NewClient("", api.Listener{}).Catalogue(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct{ group, name, path string }{
			{"", "deploy", "/apis/apps/v1/namespaces/n/deployments"},
			{"", "Event", "/api/v1/namespaces/n/events"},
			{"events.k8s.io", "events", "/apis/events.k8s.io/v1/namespaces/n/events"},
			{"", "hpa", "/apis/autoscaling/v2/namespaces/n/horizontalpodautoscalers"},
			{"core", "ns", "/api/v1/namespaces"},
		} {
			if kind, ok := catalogue.Find(c.group, c.name); !ok || kind.Path("n", "") != c.path {
				t.Errorf("old server %t: %s is at %s, want %s", old, c.name, kind.Path("n", ""), c.path)
			}
		}
		if kind, _ := catalogue.Find("", "sts"); !kind.HasScale || !kind.HasStatus {
			t.Errorf("old server %t: a StatefulSet is %+v", old, kind)
		}
		if _, ok := catalogue.Find("core", "deploy"); ok {
			t.Errorf("old server %t: found a Deployment in the core group", old)
		}
	}
}
