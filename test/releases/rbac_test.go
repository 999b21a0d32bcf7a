package releases_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// right is one verb on one resource.
type right struct{ verb, group, resource string }

// documentedRights reads the first Role of docs/rbac.md.
func documentedRights(t *testing.T) (rights []right) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "rbac.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(page), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	var role rbacv1.Role
	if err := yaml.UnmarshalStrict([]byte(text), &role); err != nil || role.Kind != "Role" {
		t.Fatalf("the first YAML of docs/rbac.md is no Role: %v", err)
	}
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				rights = append(rights, right{verb, rule.APIGroups[0], resource})
			}
		}
	}
	return rights
}

// restricted is a site whose user has the documented rights, but for some.
func restricted(t *testing.T, lacks func(right) bool) *site {
	t.Helper()
	t.Parallel()
	c := testbed.Shared(t)
	var rules []rbacv1.PolicyRule
	for _, r := range slices.DeleteFunc(documentedRights(t), lacks) {
		rules = append(rules, rbacv1.PolicyRule{Verbs: []string{r.verb}, APIGroups: []string{r.group}, Resources: []string{r.resource}})
	}
	namespace := c.Namespace(t)
	return siteAs(t, c.User(t, namespace, rules...), deploy.Release{Name: "app", Namespace: namespace})
}

// lifeCycle does everything that can be done to a release, and returns the report of a failure.
func (s *site) lifeCycle() string {
	s.Helper()
	first := []string{configMap("a", "1"), deployment("web", "v1", ""), job("migrate", "", preHook)}
	_, err := s.deployer.Plan(s.Context(), s.release, s.load(first...), deploy.Options{})
	s.must(err)
	s.apply(first...)
	s.noOp(first...)
	s.applyWith(deploy.Options{Shape: plan.Shape{HistoryLimit: 2}}, configMap("b", "2"), deployment("web", "v2", ""))
	s.wantGone("ConfigMap/a")
	s.rollback(0)
	_, report := s.fails(deploy.Options{Diagnose: true, Shape: plan.Shape{HistoryLimit: 2}}, job("migrate", "fail", preHook))
	s.wantHistory("3 deployed, 4 failed")
	_, err = s.deployer.Status(s.Context(), s.release)
	s.must(err)
	s.uninstall(deploy.Options{})
	s.wantGone("ConfigMap/a", "Deployment/web", "Job/migrate", lease)
	s.wantHistory("")
	return report
}

func TestDocumentedRoleIsEnough(t *testing.T) {
	s := restricted(t, func(right) bool { return false })
	s.wantText(s.lifeCycle(), "exited 1")
	for _, r := range s.proxy.Journal() {
		// The page lists the reads of cluster-scoped objects as optional.
		if r.Status == http.StatusForbidden && r.Resource != "namespaces" {
			t.Errorf("the Role lacks a right: %s", r)
		}
	}
	for _, documented := range documentedRights(t) {
		used := s.proxy.Journal().Where(proxy.Match{If: func(r proxy.Request) bool {
			return path.Join(r.Resource, r.Subresource) == documented.resource && (r.Verb == documented.verb || documented.verb == "create" && r.Status == http.StatusCreated)
		}})
		// These are used for many objects of a kind, or for one that is slow to go.
		sometimes := documented.resource == "configmaps" && (documented.verb == "list" || documented.verb == "watch")
		if len(used) == 0 && !sometimes && documented.resource != "events" {
			t.Errorf("the Role has a right that was not used: %v", documented)
		}
	}
}

func TestRoleWithoutListOrWatch(t *testing.T) {
	t.Parallel()
	for _, verbs := range [][]string{{"watch"}, {"list"}, {"list", "watch"}} {
		t.Run(strings.Join(verbs, " "), func(t *testing.T) {
			s := restricted(t, func(r right) bool { return slices.Contains(verbs, r.verb) })
			s.wantText(s.lifeCycle(), "migrate failed")
		})
	}
}

func TestHistoryIsFoundWithoutListAfterItStartedOver(t *testing.T) {
	s := restricted(t, func(r right) bool { return r.verb == "list" })
	s.apply(configMap("a", "1"), configMap("old", "1"))
	// What the lock says when Helm has uninstalled a long history, and installed anew.
	s.edit(lease, `{"metadata": {"annotations": {"planrun.dev/revisions": "21,22"}}}`)
	s.apply(configMap("a", "2"))
	s.wantGone("ConfigMap/old")
	s.wantHistory("1 superseded, 2 deployed")
}

func TestLockThatMayNotBeRenewedEndsTheRun(t *testing.T) {
	s := restricted(t, func(r right) bool { return r.verb == "update" && r.resource == "leases" })
	_, err := s.try(deploy.Options{LockDuration: 3 * time.Second}, job("migrate", "hang", preHook))
	if err == nil || errors.Is(err, deploy.ErrTimedOut) {
		t.Fatalf("want a failure before the time-out, got: %v", err)
	}
	s.wantText(err.Error(), `cannot update resource "leases"`)
}

func TestMissingRightIsNamed(t *testing.T) {
	t.Parallel()
	for _, missing := range []right{
		{"create", "", "secrets"}, {"update", "", "secrets"}, {"delete", "", "secrets"},
		{"create", "coordination.k8s.io", "leases"}, {"update", "coordination.k8s.io", "leases"}, {"get", "coordination.k8s.io", "leases"},
		{"get", "", "configmaps"}, {"create", "", "configmaps"}, {"patch", "", "configmaps"}, {"delete", "", "configmaps"},
	} {
		t.Run(missing.verb+" "+missing.resource, func(t *testing.T) {
			s := restricted(t, func(r right) bool { return r == missing })
			// Without the right to release the lock, the first run succeeds with a warning.
			var said string
			_, err := s.try(deploy.Options{OnEvent: func(e deploy.Event) { said += e.Message + "\n" }}, configMap("a", "1"))
			if err == nil {
				_, err = s.tryUninstall(deploy.Options{LockTimeout: -1})
			}
			if err == nil {
				t.Fatal("the right was not needed")
			}
			s.wantText(said+err.Error(), fmt.Sprintf("cannot %s resource %q", missing.verb, missing.resource))
		})
	}
}

func TestValidateFindsAMissingRightBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"create", "patch"} {
		t.Run(verb, func(t *testing.T) {
			s := restricted(t, func(r right) bool { return r == right{verb, "", "configmaps"} })
			_, err := s.try(deploy.Options{Validate: true}, configMap("a", "1"))
			s.wantText(fmt.Sprint(err), fmt.Sprintf(`cannot %s resource "configmaps"`, verb))
			s.wantNoWrites()
		})
	}
}

func TestUninstallFreesALockThatItMayNotDelete(t *testing.T) {
	s := restricted(t, func(r right) bool { return r.verb == "delete" && r.resource == "leases" })
	s.apply(configMap("a", "1"))
	s.uninstall(deploy.Options{})
	s.want(lease, "spec holderIdentity", "")
}
