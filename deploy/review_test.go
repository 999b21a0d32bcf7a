package deploy_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
)

func TestHooksAreComparedWithTheLastRevision(t *testing.T) {
	s := newSite(t)
	const hook = "helm.sh/hook: 'pre-install, pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded"
	version := func(value string) []string {
		return []string{
			job("changed", value, "", hook), configMap("same", "v: one", hook), job("alarm", value, "", "planrun.dev/hook: failure"),
			strings.Replace(job("fresh", value, "", "argocd.argoproj.io/hook: PreSync"), "name: fresh", "generateName: fresh-", 1),
		}
	}
	s.Apply(version("one")...).Succeeds()
	p := s.reloaded(s.plan(deploy.Options{}, append(version("two"), configMap("new", "v: one", hook))...))
	fields := map[string]int{}
	for _, c := range append(p.OnFailure(), p.Changes...) {
		name, _, _ := strings.Cut(c.Resource.Name, "-")
		fields[name] += len(c.Diff)
		if len(c.Diff) == 1 && c.Diff[0] != (plan.FieldDiff{Path: image, Before: "one", After: "two"}) {
			t.Errorf("%s: %v", c.Resource, c.Diff)
		}
	}
	if fields["changed"] != 1 || fields["fresh"] != 1 || fields["alarm"] != 1 || fields["same"] != 0 || fields["new"] < 2 {
		t.Errorf("changed fields: %v", fields)
	}
	s.Says(s.json(p), `"failureHooks":[{"resource":{"group":"batch","kind":"Job"`)
}

func TestOnlyChangedContentIsAnUpdate(t *testing.T) {
	s := newSite(t)
	v1 := []string{configMap("same", "v: one"), configMap("edited", "v: one"), configMap("late", "v: one", "planrun.dev/weight: '1'")}
	s.Apply(v1...).Succeeds()

	// A manifest that only spells out what is live changes no object, but the record.
	s.Patch(v1[0], "data: {w: two}")
	p := s.plan(deploy.Options{}, configMap("same", "v: one, w: two"), v1[1], v1[2])
	s.shows(p, "unchanged ConfigMap/same", "unchanged ConfigMap/edited", "unchanged ConfigMap/late")
	s.Says(s.reloaded(p).Cause, "differ from those of revision 1 in ConfigMap", "/same")
	s.Says(s.plan(deploy.Options{Shape: plan.Shape{RerunHooks: true}}, v1...).Cause, "--rerun-hooks")

	// The failure comes before the last ConfigMap is written.
	s.Apply(v1[0], configMap("edited", "v: two"), configMap("late", "v: two", "planrun.dev/weight: '1'"), job("broken", "x", "fail")).Fails()
	p, err := s.Deployer.PlanRollback(s.Context(), s.Release, 0, deploy.Options{})
	s.Must(err)
	s.shows(p, "unchanged ConfigMap/same", "update ConfigMap/edited; data.v: two > one", "unchanged ConfigMap/late", "delete Job/broken")
	if p.Cause != "" {
		t.Errorf("a plan that changes objects has the cause %q", p.Cause)
	}
}

func TestReaderGetsTheDiff(t *testing.T) {
	s := newSite(t)
	web := func(rest string) string {
		return deployment("web", 1, "stdin: false, resources: {requests: {cpu: 0.01}}, "+rest)
	}
	s.Apply(web("image: one, workingDir: /, env: [{name: A, value: '1'}, {name: B, value: '2'}]"), secret("keys", "a: hunter2, b: hunter3"), configMap("drifts", "v: one")).Succeeds()
	s.Patch(configMap("drifts", ""), "data: {v: edited, theirs: x}")
	v2 := []string{web("image: two, env: [{name: B, value: '2'}]"), secret("keys", "a: hunter2, b: hunter4"), configMap("drifts", "v: one"), configMap("new", "")}

	rule := func(verbs string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{"*"}, Resources: resources}
	}
	as := func(rules ...rbacv1.PolicyRule) (*plan.Plan, error) {
		d, err := deploy.New(s.Cluster.User(t, s.Release.Namespace, rules...).Config(), deploy.Config{})
		s.Must(err)
		return d.Plan(s.Context(), s.Release, s.Load(v2...), deploy.Options{})
	}
	read := rule("get list", "secrets", "configmaps", "deployments", "leases")
	p, err := as(read)
	s.Must(err)
	const main = "spec.template.spec.containers[name=main]"
	s.shows(p, "create ConfigMap/new (unchecked)", "repair ConfigMap/drifts (unchecked); data.v: edited > one", "update Secret/keys (unchecked); data.b: hidden true > true",
		"update Deployment/web (unchecked); "+main+".env[name=A]: name: A\nvalue: \"1\" > ; "+image+": one > two; "+main+".workingDir: / > ")
	s.Says(s.json(p), `"forbidden":true`)

	// Someone who may deploy, but not all of it, learns that before the first write.
	_, err = as(read, rule("create patch", "secrets", "configmaps"))
	s.only(err, deploy.ErrInvalid, "cannot patch resource")
}
