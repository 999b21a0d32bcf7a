package releases_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
)

func TestObjectThatAppearsDuringTheDeployIsNotTaken(t *testing.T) {
	for name, policy := range map[string]string{"ordinary": "a: b", "create-only": "planrun.dev/create-only: 'true'"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			wait := s.background(t.Context(), deploy.Options{}, job("generate", "hang", "helm.sh/hook: pre-install"), configMap("key", "placeholder", policy))
			finish := s.awaitHeld("generate")
			s.create(configMap("key", "generated"))
			// What was seen less than a second ago is believed.
			time.Sleep(time.Second)
			finish()
			if _, err := wait(); name == "ordinary" {
				s.wantError(err, deploy.ErrFailed, "created it during the deploy", "--adopt")
			} else {
				s.must(err)
			}
			s.want("ConfigMap/key", "data v", "generated")
			s.want("ConfigMap/key", "metadata annotations meta.helm.sh/release-name", "")
		})
	}
}

func TestLiveKeepMarkOutlastsAdoption(t *testing.T) {
	s := newSite(t)
	s.create(configMap("a", "1", "helm.sh/resource-policy: keep"))
	for _, value := range []string{"2", "3"} {
		// This policy makes planrun add a keep mark of its own, which uninstall passes over.
		s.applyWith(deploy.Options{Shape: plan.Shape{Adopt: true}}, configMap("a", value, "argocd.argoproj.io/sync-options: Prune=false"))
	}
	s.wantKept(s.uninstall(deploy.Options{}), "ConfigMap/a", "live object is marked")
}

func TestFailedUninstallLeavesAGoodRevision(t *testing.T) {
	s := newSite(t)
	hooks := []string{job("backup", "fail", "helm.sh/hook: pre-delete"), job("initialise", "", "helm.sh/hook: pre-install")}
	s.apply(append(hooks, configMap("a", "1"))...)
	_, err := s.tryUninstall(deploy.Options{})
	s.wantError(err, deploy.ErrFailed, "backup")

	s.fails(deploy.Options{RollbackOnFailure: true}, append(hooks, configMap("a", "2"), rejected("ConfigMap/a"))...)
	s.wantHistory("1 superseded, 2 failed, 3 deployed")
	s.want("ConfigMap/a", "data v", "1")
	s.wantStarts("initialise", 1)
}

func TestFailuresDoNotRecreateWhatDidNotChange(t *testing.T) {
	s := newSite(t)
	stable := configMap("stable", "1", "planrun.dev/recreate: on-change")
	s.apply(stable)
	uid := s.uid("ConfigMap/stable")
	for range 2 {
		s.fails(deploy.Options{}, stable, rejected("ConfigMap/stable"))
	}
	s.apply(stable)
	s.want("ConfigMap/stable", "metadata uid", uid)
	s.wantEffect(s.apply(configMap("stable", "2", "planrun.dev/recreate: on-change")), "ConfigMap/stable", plan.Recreated)
}

func TestRecreateNeedsANodePortThatIsFree(t *testing.T) {
	s := newSite(t)
	service := func(name, nodePort string) string {
		return object("v1", "Service", name, "spec: {type: NodePort, ports: [{port: 80, nodePort: "+nodePort+"}]}", "planrun.dev/recreate: always")
	}
	portOf := func(name string) string {
		return s.cluster.Kubectl(t, "-n", s.release.Namespace, "get", "service", name, "-o", "jsonpath={.spec.ports[0].nodePort}")
	}
	s.create(service("neighbour", "0"))
	s.apply(service("web", "0"))

	// Its own port is free once it has gone.
	s.apply(service("web", portOf("web")))
	uid := s.uid("Service/web")
	_, report := s.fails(deploy.Options{}, service("web", portOf("neighbour")))
	s.wantText(report, "already allocated")
	s.want("Service/web", "metadata uid", uid)
}

func TestNamespaceStaysForADependantOfSomethingOutsideIt(t *testing.T) {
	s := newSite(t)
	other := s.cluster.NamespaceName(t)
	s.apply(namespace(other))
	s.cluster.Apply(t, other, fmt.Sprintf(
		"{apiVersion: v1, kind: Secret, metadata: {name: issued, ownerReferences: [{apiVersion: v1, kind: Namespace, name: default, uid: %s}]}}", s.uid("Namespace/default")))
	s.wantKept(s.uninstall(s.allowing("Namespace")), "Namespace/"+other, "issued")
}

func TestUnschedulableHookDoesNotBlockItsRepair(t *testing.T) {
	s := newSite(t)
	good := job("migrate", "", "helm.sh/hook: pre-install")
	s.await("the hook to be unschedulable", func() bool {
		_, err := s.try(deploy.Options{Timeout: 2 * time.Second}, strings.Replace(good, "restartPolicy: Never", "restartPolicy: Never, nodeSelector: {disk: none}", 1))
		s.wantError(err, deploy.ErrTimedOut)
		return strings.Contains(err.Error(), "cannot be scheduled")
	})
	s.apply(good)
}

func TestDiffHidesARotatedSecretsOldValue(t *testing.T) {
	s := newSite(t)
	manifests := func(password string) []string {
		return []string{object("v1", "Secret", "db", "stringData: {password: "+password+"}"), configMap("url", "postgres://app:"+password+"@db")}
	}
	s.apply(manifests("old-password")...)
	p, err := s.deployer.Plan(t.Context(), s.release, s.load(manifests("new-password")...), deploy.Options{})
	s.must(err)
	shown, err := json.Marshal(p)
	s.must(err)
	if s.wantText(string(shown), "postgres://app:"); strings.Contains(string(shown), "-password") {
		t.Errorf("the plan shows a password: %s", shown)
	}
}
