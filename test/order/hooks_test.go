package order_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestHookPullsWhatItNeedsAhead(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	s := siteIn(t, c, c.NamespaceName(t))
	result := s.apply(
		deployment("api", ""),
		job("migrate", "", "serviceAccountName: migrate, volumes: [{name: sql, configMap: {name: sql}}]", "helm.sh/hook: pre-install"),
		configMap("sql"),
		object("v1", "ServiceAccount", "migrate", ""),
		object("rbac.authorization.k8s.io/v1", "Role", "migrate", "rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]"),
		object("rbac.authorization.k8s.io/v1", "RoleBinding", "migrate",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: migrate}\nsubjects: [{kind: ServiceAccount, name: migrate}]"),
		object("v1", "Namespace", s.release.Namespace, ""),
	)
	s.inOrder("patch namespaces/"+s.release.Namespace, "patch configmaps/sql", "patch jobs/migrate")
	s.inOrder("patch serviceaccounts/migrate", "patch jobs/migrate")
	s.inOrder("patch roles/migrate", "patch rolebindings/migrate", "patch jobs/migrate")
	s.waited(result, "Job/migrate", "Deployment/api")
}

func TestReferenceOutsideTheSetIsNoEdge(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	result := s.apply(deployment("api", "volumes: [{name: tls, secret: {secretName: made-at-run-time}}]"), job("make-secret", "", ""))
	if len(result.Warnings) > 0 {
		t.Errorf("warnings: %q", result.Warnings)
	}
	for _, edge := range result.Plan.Edges {
		if strings.Contains(edge.From, "make-secret") && strings.Contains(edge.To, "api") {
			t.Errorf("unexpected edge %+v", edge)
		}
	}
}

func TestHookAccountOutlivesItsJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hook := func(weight string) []string {
		return []string{"helm.sh/hook: pre-install", "helm.sh/hook-weight: '" + weight + "'", "helm.sh/hook-delete-policy: 'hook-succeeded,hook-failed'"}
	}
	_, err := s.try(deploy.Options{},
		job("two", "fail", "serviceAccountName: hooks", hook("2")...),
		job("one", "", "serviceAccountName: hooks", hook("1")...),
		object("v1", "ServiceAccount", "hooks", "", hook("0")...),
		configMap("never"),
	)
	if !errors.Is(err, deploy.ErrFailed) || !strings.HasPrefix(err.Error(), "Job "+s.release.Namespace+"/two failed") {
		t.Fatalf("want the second Job's failure, got %v", err)
	}
	s.inOrder("patch serviceaccounts/hooks", "patch jobs/one", "patch jobs/two", "delete jobs/two", "delete serviceaccounts/hooks")
	s.inOrder("patch jobs/two", "delete jobs/one", "delete serviceaccounts/hooks")
	if left := s.kubectl("get", "jobs,serviceaccounts,configmaps", "-l", "planrun.dev/release", "-o", "name"); left != "" {
		t.Errorf("left over: %s", left)
	}
}

func TestArgoHooks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	generated := func(manifest string) string { return strings.Replace(manifest, "{name: ", "{generateName: ", 1) }
	hooks := []string{
		generated(job("prepare", "", "", "argocd.argoproj.io/hook: PreSync")),
		generated(job("alert", "", "", "argocd.argoproj.io/hook: SyncFail")),
	}
	created := func(prefix string) (names []string) {
		for _, r := range s.proxy.Requests().Where(proxy.Match{Verb: "patch", Resource: "jobs"}) {
			if strings.HasPrefix(r.Name, prefix) {
				names = append(names, r.Name)
			}
		}
		return names
	}

	s.apply(append(hooks, configMap("a"))...)
	if len(created("prepare")) != 1 || len(created("alert")) != 0 {
		t.Fatalf("after a good sync: %q and %q", created("prepare"), created("alert"))
	}
	result, err := s.try(deploy.Options{}, append(hooks, configMap("a"), job("check", "fail", "", "argocd.argoproj.io/hook: PostSync"))...)
	if failure, ok := errors.AsType[*deploy.RunError](err); !ok || len(failure.Cleanup) > 0 || result.FailurePlan == nil {
		t.Fatalf("want a failure with a clean failure plan, got %v", err)
	}
	if names := created("prepare"); len(names) != 2 || names[0] == names[1] {
		t.Errorf("each sync must make a Job of its own: %q", names)
	}
	if names := created("alert"); len(names) != 1 || s.kubectl("get", "job", names[0], "-o", "jsonpath={.status.succeeded}") != "1" {
		t.Errorf("the SyncFail hook must have run to its end once: %q", names)
	}
}

func TestHooksOfEachAction(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var hooks []string
	for _, action := range []string{"install", "upgrade", "rollback", "delete"} {
		for _, event := range []string{"pre-" + action, "post-" + action} {
			hooks = append(hooks, configMap(event, "helm.sh/hook: "+event, "helm.sh/hook-delete-policy: hook-succeeded"))
		}
	}
	ran := func(action, main string, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		s.inOrder("patch configmaps/pre-"+action, main, "patch configmaps/post-"+action, "delete configmaps/post-"+action)
		for _, r := range s.proxy.Requests().Where(proxy.Match{Verb: "patch", Resource: "configmaps"}) {
			if r.Name != "main" && !strings.HasSuffix(r.Name, action) {
				t.Errorf("%s ran the hook %s", action, r.Name)
			}
		}
		s.proxy.ResetRequests()
	}
	_, err := s.try(deploy.Options{}, append(hooks, configMap("main", "v: '1'"))...)
	ran("install", "patch configmaps/main", err)
	_, err = s.try(deploy.Options{}, append(hooks, configMap("main", "v: '2'"))...)
	ran("upgrade", "patch configmaps/main", err)
	_, err = s.deployer.Rollback(t.Context(), s.release, 0, deploy.Options{})
	ran("rollback", "patch configmaps/main", err)
	_, err = s.deployer.Uninstall(t.Context(), s.release, deploy.Options{})
	ran("delete", "delete configmaps/main", err)
}
