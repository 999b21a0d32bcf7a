package charts_test

import (
	"strings"
	"testing"
)

func TestTestHooksRunOnlyWhenAskedFor(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", configMap("a", "1")+
		"-- templates/fixture.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: fixture, annotations: {helm.sh/hook: test, helm.sh/hook-weight: '-1', helm.sh/hook-delete-policy: hook-succeeded}}}\n"+
		runOnce("Pod", "check", "helm.sh/hook: test-success")+runOnce("Job", "later", "helm.sh/hook: test, helm.sh/hook-weight: '1'"))
	s.exits(2, "test")
	s.apply(chart)
	s.want("pod/check", ".kind", "")

	s.wantText(s.exits(0, "test"), "passed")
	first := s.get("pod/check", ".metadata.uid")
	s.want("job/later", ".status.succeeded", "1")
	s.want("configmap/fixture", ".kind", "")
	if s.exits(0, "test"); s.get("pod/check", ".metadata.uid") == first {
		t.Error("the second run did not replace the pod")
	}
	s.noOp(chart)

	// The tests of a revision that Helm made run too.
	s.helm("helm", "upgrade", "app", chart, "--set", "outcome=fail", unvalidated)
	s.wantText(s.exits(1, "test"), "Pod "+s.namespace+"/check", "shop/templates/check.yaml", "not started because of it: Job")
	s.wantText(s.helm("helm", "list", "-o", "json"), `"revision":"2"`, `"status":"deployed"`)

	s.apply(s.chart("2.0.0", configMap("a", "1")))
	s.wantText(s.exits(0, "test"), "no tests")
}

func TestAHookThatIsNoJobOrPodIsNotWaitedFor(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", configMap("a", "1")+`-- templates/hook.yaml --
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slow
  annotations: {{ merge (dict "helm.sh/hook" "pre-install,pre-upgrade") (.Values.more | default dict) | toJson }}
spec:
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}, annotations: {testbed/outcome: hang}}
    spec: {containers: [{name: main, image: "localhost/busybox:1"}]}
`)
	s.apply(chart)
	s.wantText(s.exits(1, "apply", chart, "--set-json", `more={"planrun.dev/timeout": "1s"}`), "Deployment "+s.namespace+"/slow")
}

func TestNoHooksStoresThemButRunsNone(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", configMap("a", "1")+runOnce("Job", "migrate", "helm.sh/hook: pre-install"))
	s.apply(chart, "--no-hooks", "--set", "outcome=fail")
	s.want("job/migrate", ".kind", "")
	s.wantText(s.helm("helm", "get", "hooks", "app"), "migrate")
	s.noOp(chart, "--no-hooks", "--set", "outcome=fail")
}

// Charts give an early hook its account under the name of the ordinary one, and
// define one Job twice for two events.
func TestAChartMayDefineANameTwice(t *testing.T) {
	s := newSite(t)
	job := func(event string) string {
		text := runOnce("Job", "migrate", "helm.sh/hook: "+event+", event: "+event)
		return strings.Replace(text, "templates/", "templates/"+event+"-", 1)
	}
	chart := s.chart("1.0.0", job("pre-install")+job("pre-upgrade")+job("pre-delete")+`-- templates/twice.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, labels: {form: ordinary}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: first}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: last}}
`)
	s.wantText(s.apply(chart), "also defined")
	s.want("job/migrate", ".metadata.annotations.event", "pre-install")
	s.want("serviceaccount/app", ".metadata.labels.form", "ordinary")
	s.want("configmap/a", ".data.v", "last")
	s.noOp(chart)
	s.apply(chart, "--set", "again=1")
	s.want("job/migrate", ".metadata.annotations.event", "pre-upgrade")
	s.want("serviceaccount/app", ".metadata.labels.form", "ordinary")
	s.wantText(s.exits(0, "uninstall"), "migrate")
	s.want("serviceaccount/app", ".kind", "")
}
