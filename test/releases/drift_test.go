package releases_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
)

func TestNoOpAndDrift(t *testing.T) {
	s := newSite(t)
	manifests := []string{
		configMap("a", "1"), deployment("web", "v1", "replicas: 1"), job("migrate", "", preHook),
		object("v1", "Secret", "login", "stringData: {user: shopkeeper}"),
		object("v1", "Service", "web", "spec: {selector: {app: web}, ports: [{port: 80}]}"),
	}
	s.apply(manifests...)
	s.noOp(manifests...)
	s.edit("ConfigMap/a", `{"metadata": {"labels": {"team": "blue"}}, "data": {"theirs": "x"}}`)
	s.noOp(manifests...)

	for _, drift := range []struct {
		name, object, path string
		cause              func(object string)
	}{
		{"edit", "ConfigMap/a", "data", func(o string) { s.edit(o, `{"data": {"v": "edited"}}`) }},
		{"key removed", "ConfigMap/a", "data", func(o string) { s.edit(o, `{"data": {"v": null}}`) }},
		{"stringData edited", "Secret/login", "data", func(o string) { s.edit(o, `{"stringData": {"user": "edited"}}`) }},
		{"atomic map edited", "Service/web", "spec selector", func(o string) { s.edit(o, `{"spec": {"selector": {"tier": "x"}}}`) }},
		{"object deleted", "ConfigMap/a", "data v", s.remove},
		{"kubectl scale", "Deployment/web", "spec replicas", func(o string) {
			s.cluster.Kubectl(t, "-n", s.release.Namespace, "scale", o, "--replicas=0")
		}},
	} {
		t.Log(drift.name)
		before := s.field(drift.object, drift.path)
		drift.cause(drift.object)
		s.proxy.ResetRequests()
		s.wantEffect(s.apply(manifests...), drift.object, plan.Repaired)
		s.want(drift.object, drift.path, before)
		// A write is made again if a controller has changed the status meanwhile.
		patches := s.proxy.Requests().Where(proxy.Match{Verb: "patch"})
		if lo.CountBy(patches, func(r proxy.Request) bool { return r.Status != http.StatusConflict }) != 1 {
			t.Errorf("%s: want one object written, got:\n%s", drift.name, patches)
		}
		s.noOp(manifests...)
	}
	s.wantStarts("migrate", 1)
	s.wantHistory("1 deployed")

	s.applyWith(deploy.Options{Shape: plan.Shape{RerunHooks: true}}, manifests...)
	s.wantStarts("migrate", 2)
	s.wantHistory("1 superseded, 2 deployed")
}

func TestNoOpStillChecksReadiness(t *testing.T) {
	s := newSite(t)
	crd, _ := s.widgets()
	widget := s.widget("w", `planrun.dev/ready-when: "true"`, `planrun.dev/failed-when: "has(self.status)"`)
	s.apply(crd, widget)
	s.edit("Widget/w", `{"status": {"broken": true}}`)
	s.proxy.ResetRequests()
	_, message := s.fails(deploy.Options{RollbackOnFailure: true}, crd, widget)
	s.wantText(message, "Widget")
	s.wantNoWrites()
	s.wantHistory("1 deployed")
}

func TestExpiredJobIsNoDrift(t *testing.T) {
	s := newSite(t)
	once := strings.Replace(job("once", ""), "spec: {", "spec: {ttlSecondsAfterFinished: 0, ", 1)
	s.apply(once, configMap("a", "1"))
	s.await("the Job has expired", func() bool { return s.find("Job/once") == nil })
	again := func() {
		_, err := s.run(invariant.Intent{}, deploy.Options{}, func(opts deploy.Options) (*deploy.Result, error) {
			return s.deployer.Apply(t.Context(), s.release, s.load(once, configMap("a", "1")), opts)
		})
		s.must(err)
	}
	s.proxy.ResetRequests()
	again()
	s.wantNoWrites()
	s.remove("ConfigMap/a")
	again()
	s.wantPresent("ConfigMap/a")
	s.wantStarts("once", 1)
}

func TestIgnorePaths(t *testing.T) {
	s := newSite(t)
	manifest := func(v string) string {
		return object("v1", "ConfigMap", "a", "data: {v: '"+v+"', token: initial}", "planrun.dev/ignore-paths: data.token")
	}
	s.apply(manifest("1"))
	s.want("ConfigMap/a", "data token", "initial")
	s.edit("ConfigMap/a", `{"data": {"token": "theirs"}}`)
	s.noOp(manifest("1"))
	s.apply(manifest("2"))
	s.want("ConfigMap/a", "data", "map[token:theirs v:2]")
	s.edit("ConfigMap/a", `{"data": {"token": null}}`)
	s.noOp(manifest("2"))
	s.edit("ConfigMap/a", `{"data": {"v": "edited"}}`)
	s.apply(manifest("2"))
	s.want("ConfigMap/a", "data", "map[v:2]")
}

func TestIgnorePathsNamesStringData(t *testing.T) {
	s := newSite(t)
	manifest := func(user string) string {
		return object("v1", "Secret", "login", "stringData: {user: "+user+", token: initial}", "planrun.dev/ignore-paths: stringData.token")
	}
	s.apply(manifest("first"))
	s.edit("Secret/login", `{"data": {"token": "dGhlaXJz"}}`)
	s.noOp(manifest("first"))
	s.apply(manifest("second"))
	s.want("Secret/login", "data", "map[token:dGhlaXJz user:c2Vjb25k]")
}

func TestAutoscalers(t *testing.T) {
	t.Parallel()
	hpa := autoscaler("autoscaling/v2", "web")
	// The pods are of no interest, and paused Deployments make none.
	web := func(image, replicas string) string {
		return deployment("web", image, "paused: true, "+replicas, noWait)
	}
	scale := func(s *site) { s.edit("Deployment/web", `{"spec": {"replicas": 6}}`, "scale") }

	t.Run("replicas leaves as one arrives", func(t *testing.T) {
		s := newSite(t)
		s.apply(web("v1", "replicas: 3"))
		s.apply(web("v1", ""), hpa)
		s.want("Deployment/web", "spec replicas", "3")
		s.apply(web("v2", ""), hpa)
		s.want("Deployment/web", "spec replicas", "3")
		scale(s)
		s.noOp(web("v2", ""), hpa)
		s.apply(web("v3", ""), hpa)
		s.want("Deployment/web", "spec replicas", "6")
	})
	t.Run("replicas stays in the manifest", func(t *testing.T) {
		s := newSite(t)
		s.apply(web("v1", "replicas: 2"), hpa)
		s.want("Deployment/web", "spec replicas", "2")
		scale(s)
		s.noOp(web("v1", "replicas: 2"), hpa)
		s.apply(web("v2", "replicas: 2"), hpa)
		s.rollback(1)
		s.want("Deployment/web", "spec replicas", "6")
		s.apply(web("v1", "replicas: 2"))
		s.want("Deployment/web", "spec replicas", "2")
	})
	t.Run("somebody else's", func(t *testing.T) {
		s := newSite(t)
		s.apply(web("v1", "replicas: 2"))
		s.create(hpa)
		scale(s)
		s.apply(web("v1", "replicas: 2"))
		s.noOp(web("v1", "replicas: 2"))
		s.apply(web("v2", "replicas: 2"))
		s.want("Deployment/web", "spec replicas", "6")
		s.remove("HorizontalPodAutoscaler/web")
		s.apply(web("v2", "replicas: 2"))
		s.want("Deployment/web", "spec replicas", "2")
	})
}

func TestOnlyTheAPIVersionChanges(t *testing.T) {
	s := newSite(t)
	const name = "HorizontalPodAutoscaler/web"
	s.apply(autoscaler("autoscaling/v1", "web"))
	uid := s.uid(name)
	s.wantEffect(s.apply(autoscaler("autoscaling/v2", "web")), name, plan.Updated)
	s.noOp(autoscaler("autoscaling/v2", "web"))
	s.rollback(1)
	s.want(name, "metadata uid", uid)
}

func TestFieldManager(t *testing.T) {
	s := newSite(t)
	s.apply(object("v1", "ConfigMap", "a", "data: {v: '1', old: x}"))
	s.configure(deploy.Config{FieldManager: "shipper"})
	s.apply(configMap("a", "2"))
	s.want("ConfigMap/a", "data", "map[v:2]")
	if entries := s.find("ConfigMap/a").GetManagedFields(); len(entries) != 1 || entries[0].Manager != "shipper" {
		t.Errorf("want shipper as the only manager, got %v", entries)
	}
	s.noOp(configMap("a", "2"))
	s.edit("ConfigMap/a", `{"data": {"v": "edited"}}`)
	s.wantEffect(s.apply(configMap("a", "2")), "ConfigMap/a", plan.Repaired)
}

func TestObjectOnItsWayOutIsMadeAgain(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"))
	uid := s.uid("ConfigMap/a")
	s.edit("ConfigMap/a", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	s.remove("ConfigMap/a")
	s.check.Excuse(idOf("ConfigMap/a"))

	s.proxy.ResetRequests()
	wait := s.background(t.Context(), deploy.Options{}, configMap("a", "1"))
	s.await("the run waits for the old object", func() bool {
		return len(s.proxy.Requests().Where(proxy.Match{Verb: "watch", Resource: "configmaps"})) > 0
	})
	s.edit("ConfigMap/a", `{"metadata": {"finalizers": null}}`)
	result, err := wait()
	s.must(err)
	s.wantEffect(result, "ConfigMap/a", plan.Recreated)
	if s.uid("ConfigMap/a") == uid {
		t.Error("the old object is still there")
	}
	s.noOp(configMap("a", "1"))
}

func TestKindThatIsNoLongerServedBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]func(*site){
		"deploy":    func(s *site) { s.apply(configMap("a", "2")) },
		"uninstall": func(s *site) { s.uninstall(deploy.Options{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			crd, crdName := s.widgets()
			s.apply(crd, s.widget("w"), configMap("a", "1"))
			s.remove(crdName)
			s.await("the CRD is gone", func() bool { return s.find(crdName) == nil })
			next(s)
			if a := s.find("ConfigMap/a"); a != nil {
				s.want("ConfigMap/a", "data v", "2")
			}
		})
	}
}
