package order_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/test/proxy"
)

func TestEachDialectOrdersWritesAndReversesDeletes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ db, api string }{
		"planrun":     {"", "planrun.dev/after: Deployment/db"},
		"werf":        {"", "werf.io/deploy-dependency-db: 'state=ready,kind=Deployment,name=db'"},
		"werf weight": {"werf.io/weight: '-1'", ""},
		"argo":        {"", "argocd.argoproj.io/sync-wave: '1'"},
		"kpt":         {"", "config.kubernetes.io/depends-on: apps/namespaces/$NS/Deployment/db"},
		"kapp": {"kapp.k14s.io/change-group: db", "kapp.k14s.io/change-rule.up: upsert after upserting db, " +
			"kapp.k14s.io/change-rule.down: delete before deleting db"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			result := s.apply(deployment("api", "", strings.ReplaceAll(c.api, "$NS", s.release.Namespace)), deployment("db", "", c.db))
			s.waited(result, "Deployment/db", "Deployment/api")
			if _, err := s.deployer.Uninstall(t.Context(), s.release, deploy.Options{}); err != nil {
				t.Fatal(err)
			}
			s.inOrder("delete deployments/api", "delete deployments/db")
		})
	}
}

func TestWaitForSomethingOutsideTheRelease(t *testing.T) {
	t.Parallel()
	for name, manifests := range map[string][]string{
		"planrun": {configMap("app", "planrun.dev/after-external: deploy/db")},
		"werf":    {configMap("app", "db.external-dependency.werf.io/resource: deployments.v1.apps/db")},
		"kapp":    {configMap("app", "kapp.k14s.io/change-rule: upsert after upserting db"), deployment("db", "", "kapp.k14s.io/exists: ''", "kapp.k14s.io/change-group: db")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			waiting := make(chan struct{})
			noticed := sync.OnceFunc(func() { close(waiting) })
			ended := make(chan error, 1)
			go func() {
				_, err := s.try(deploy.Options{OnEvent: func(e deploy.Event) {
					if e.State == readiness.Absent {
						noticed()
					}
				}}, manifests...)
				ended <- err
			}()
			select {
			case <-waiting:
			case err := <-ended:
				t.Fatalf("the deploy did not wait: %v", err)
			}
			if early := s.proxy.Requests().Where(proxy.Match{Verb: "patch"}); len(early) > 0 {
				t.Errorf("written too early:\n%s", early)
			}
			s.cluster.Apply(t, s.release.Namespace, deployment("db", ""))
			if err := <-ended; err != nil {
				t.Fatal(err)
			}
			if writes := s.proxy.Requests().Where(proxy.Match{Verb: "patch"}); len(writes) != 1 || writes[0].Name != "app" {
				t.Errorf("want one write, of the ConfigMap:\n%s", writes)
			}
		})
	}
}
