package charts_test

import (
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/planrun/planrun/test/testbed"
)

var chance = configMap("chance", "list (randAlpha 9) .Release.Revision .Release.IsUpgrade")

func TestTheSameCommandChangesNothing(t *testing.T) {
	s := newSite(t)
	s.kubectl("create", "configmap", "foreign", "--from-literal", "v=1")
	chart := s.chart("1.0.0", chance+login+configMap("seen", `list (lookup "v1" "ConfigMap" .Release.Namespace "foreign").data.v `+
		`(len (lookup "v1" "Secret" .Release.Namespace "").items) (.Capabilities.APIVersions.Has "absent.test/v1")`)+
		"-- templates/NOTES.txt --\nLog in with {{ (include \"shop/templates/login.yaml\" . | fromYaml).stringData.password }}.\n")
	s.apply(chart)
	first, password := s.get("configmap/chance", ".data.v"), s.password()
	s.wantText(first, " 1 false]")
	s.wantText(s.noOp(chart), "--rerun-hooks")
	s.kubectl("label", "configmap/foreign", "noise=1")
	s.noOp(chart)

	s.kubectl("delete", "configmap/chance")
	s.apply(chart)
	s.want("configmap/chance", ".data.v", first)

	s.kubectl("patch", "configmap/foreign", "-p", `{"data": {"v": "2"}}`)
	if out := s.apply(chart); strings.Contains(out, password) || !strings.Contains(out, "Log in with") {
		t.Errorf("the notes are missing, or show the password:\n%s", out)
	}
	s.wantText(s.get("configmap/seen", ".data.v"), "[2 ")
	s.wantText(s.get("configmap/chance", ".data.v"), " 2 true]")
	s.noOp(chart)
	s.apply(chart, "--rerun-hooks")
	s.wantText(s.get("configmap/chance", ".data.v"), " 3 true]")
	if s.password() != password {
		t.Error("the password changed")
	}

	s.kubectl("patch", "secret/login", "-p", `{"stringData": {"password": "rotated"}}`)
	s.apply(chart)
	if s.noOp(chart); s.password() != "rotated" {
		t.Error("the rotation was undone")
	}
}

func TestARetryKeepsTheRandomValuesOfAFailedInstall(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", "-- templates/login.yaml --\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ randAlpha 16 }}}}\n"+
		runOnce("Pod", "seed", "helm.sh/hook: post-install, planrun.dev/timeout: 1m"))
	// The limit makes the cluster refuse the hook, through no fault of the chart.
	s.cluster.Apply(t, s.namespace, "{apiVersion: v1, kind: LimitRange, metadata: {name: strict}, spec: {limits: [{type: Pod, max: {cpu: 1}}]}}")
	s.wantText(s.exits(1, "apply", chart), "shop/templates/seed.yaml")
	password := s.password()
	s.kubectl("delete", "limitrange/strict")
	if s.apply(chart); s.password() != password {
		t.Error("the retry made a new password")
	}
	s.want("pod/seed", ".status.phase", "Succeeded")
	s.noOp(chart)
}

func TestASavedPlanKeepsItsRendering(t *testing.T) {
	s := newSite(t)
	chart, saved := s.chart("1.0.0", chance+login+"-- templates/NOTES.txt --\nWelcome.\n"), filepath.Join(s.dir, "app.plan")
	for _, format := range []string{"text", "json", "markdown"} {
		if out := s.exits(0, "plan", chart, "--set", "token=hunter2hunter2", "--out", saved, "-o", format); strings.Contains(out, "hunter2") {
			t.Errorf("the %s plan shows a value:\n%s", format, out)
		}
	}
	s.wantText(s.exits(2, "apply", "--plan", saved, "--set", "a=1"), "--set")
	s.wantText(s.apply("--plan", saved), "Welcome.")
	s.wantText(s.helm("helm", "get", "values", "app"), "token: hunter2")
	s.noOp(chart, "--set", "token=hunter2hunter2")
}

func TestARefusedLookupIsNoEmptyAnswer(t *testing.T) {
	s := newSite(t)
	s.cluster = s.cluster.User(t, s.namespace, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}})
	s.wantText(s.exits(1, "apply", s.chart("1.0.0", configMap("a", `lookup "v1" "Secret" "kube-system" "x"`))), "shop/templates/a.yaml:5", "forbidden")
}

func TestARenderingStandsUnderAPolicyAndWithoutIt(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", chance+strings.Replace(runOnce("Job", "seed", "helm.sh/hook: pre-install"), "name: seed", "generateName: seed-", 1))
	policy := filepath.Join(s.write("", "-- policy.yaml --\n[{match: configmap/chance, annotations: {planrun.dev/keep: 'true'}}]\n"), "policy.yaml")
	s.apply(chart, "--policy", policy)
	first := s.get("configmap/chance", ".data.v")
	s.noOp(chart, "--policy", policy)
	s.wantText(s.helm("helm", "get", "manifest", "app"), "helm.sh/resource-policy: keep")

	s.apply(chart)
	s.want("configmap/chance", ".data.v", first)
	s.want("configmap/chance", `.metadata.annotations.planrun\.dev/keep`, "")
	s.exits(0, "rollback")
	s.noOp(chart, "--policy", policy)
}

// The sample is the record of an install of testdata/stored with size=large. It must never be made anew.
func TestAStoredRecordKeepsItsValuesAndRandomValues(t *testing.T) {
	t.Parallel()
	s := &site{T: t, cluster: testbed.Shared(t), namespace: "stored-chart"}
	s.kubectl("create", "namespace", s.namespace)
	t.Cleanup(func() { s.kubectl("delete", "namespace", s.namespace, "--wait=false") })
	s.kubectl("create", "-f", "../../testdata/formats/record-v1-chart.yaml")
	s.apply("testdata/stored")
	s.want("configmap/token", ".data", `{"size":"large","v":"bBrsscBFAagecpEX"}`)
	s.noOp("testdata/stored")
}
