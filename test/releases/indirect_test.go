package releases_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
)

func slowJob(name string, annotations ...string) string {
	return strings.Replace(job(name, "", annotations...), `testbed/outcome: ""`, "testbed/after: 300s", 1)
}

func TestACronJobGoesWithoutItsRunningJob(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), object("batch/v1", "CronJob", "nightly",
		"spec: {schedule: '0 0 1 1 *', jobTemplate: {spec: {template: "+pod("nightly", "busybox", "", "restartPolicy: Never")+"}}}"))
	s.create(slowJob("run"))
	s.own("CronJob/nightly", "Job/run")
	s.edit("CronJob/nightly", fmt.Sprintf(`{"status":{"active":[{"apiVersion":"batch/v1","kind":"Job","namespace":%q,"name":"run","uid":%q}]}}`,
		s.release.Namespace, s.uid("Job/run")), "status")

	s.wantText(strings.Join(s.apply(configMap("a", "1")).Warnings, "\n"), "without its Jobs")
	s.wantGone("CronJob/nightly")
	if run := s.find("Job/run"); run == nil || len(run.GetOwnerReferences()) > 0 {
		t.Errorf("the Job goes with its CronJob: %v", run)
	}
}

func TestAJobThatAFailedRunStartedIsNotWrittenAgain(t *testing.T) {
	s := newSite(t)
	migrate := slowJob("migrate", noWait)
	s.fails(deploy.Options{}, migrate, object("v1", "ConfigMap", "rejected", `data: {"not a key": x}`, "planrun.dev/weight: '1'"))
	// Not through the invariant checker, which wants a Job to have ended.
	for range 2 {
		result, err := s.deployer.Apply(t.Context(), s.release, s.load(migrate), deploy.Options{})
		s.must(err)
		if slices.ContainsFunc(result.Plan.Operations, operation.Operation.Writes) {
			t.Errorf("the Job is written again: %v", result.Plan.Operations)
		}
	}
}

func TestAClusterScopedOwnerStaysForItsNamespace(t *testing.T) {
	s := newSite(t)
	crd, _ := s.widgets()
	crd = strings.Replace(crd, "Namespaced", "Cluster", 1)
	s.apply(crd, s.widget("tenant"))
	tenant, err := s.cluster.Dynamic.Resource(schema.GroupVersionResource{Group: s.group(), Version: "v1", Resource: "widgets"}).Get(t.Context(), "tenant", metav1.GetOptions{})
	s.must(err)
	name := s.release.Namespace + "-tenant"
	s.create(namespace(name))
	s.removeAtEnd("Namespace/" + name)
	s.edit("Namespace/"+name, fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":"Widget","name":"tenant","uid":%q}]}}`, tenant.GetAPIVersion(), tenant.GetUID()))
	s.wantText(fmt.Sprint(s.apply(crd).Kept), "Widget tenant", "Namespace "+name)
}

func TestASavedPlanSeesAKeptObjectsNewOwner(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), configMap("owner", "1"), configMap("kept", "1", "planrun.dev/keep: 'true'"))
	p, err := s.deployer.Plan(t.Context(), s.release, s.load(configMap("a", "1")), deploy.Options{})
	s.must(err)
	s.own("ConfigMap/owner", "ConfigMap/kept")
	result, err := s.deployer.Execute(t.Context(), p, deploy.Options{})
	s.must(err)
	s.wantKept(result, "ConfigMap/owner", "garbage collector")
}

func TestAnExportedOwnerWhoseCRDComesInTheSameRunIsRefused(t *testing.T) {
	s := newSite(t)
	crd, _ := s.widgets()
	exported := strings.Replace(configMap("a", "1"), "metadata: {", "metadata: {ownerReferences: [{apiVersion: "+s.group()+"/v1, kind: Widget, name: w, uid: elsewhere}], ", 1)
	s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, crd, s.widget("w"), exported), "ownerReferences")
}

func TestACRDIsNotNarrowedOverAKeptObject(t *testing.T) {
	s := newSite(t)
	open, _ := s.widgets()
	s.apply(open, s.widget("w", "planrun.dev/keep: 'true'"), configMap("a", "1"))
	narrow := strings.Replace(open, "x-kubernetes-preserve-unknown-fields: true", "properties: {spec: {type: object}}", 1)
	s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, narrow, configMap("a", "1")), "spec.size of Widget")
}

func TestSilenceHoldsAWorkloadInTheAttemptAfterAFailure(t *testing.T) {
	s := newSite(t)
	crd, _ := s.widgets()
	crd = strings.Replace(crd, "storage: true,", "storage: true, subresources: {status: {}},", 1)
	s.apply(crd, deployment("old", "app", ""))
	s.fails(deploy.Options{}, crd, s.widget("w"), rejected("Widget/w"))
	s.wantKept(s.apply(crd, s.widget("w")), "Deployment/old", "no controller has answered")
	s.apply(crd, s.widget("w"))
	s.wantGone("Deployment/old")
}

func TestWhatLeavesWithAHeldWorkloadStaysWithIt(t *testing.T) {
	front := object("v1", "Service", "front", "spec: {selector: {app: old}, ports: [{port: 80}]}")
	budget := object("policy/v1", "PodDisruptionBudget", "budget", "spec: {selector: {matchLabels: {app: old}}, maxUnavailable: 1}")
	replace := func(t *testing.T, workload string, consent ...string) (s *site, crd string, result *deploy.Result) {
		s = newSite(t)
		crd, _ = s.widgets()
		crd = strings.Replace(crd, "storage: true,", "storage: true, subresources: {status: {}},", 1)
		s.apply(crd, workload, front, budget)
		return s, crd, s.applyWith(s.allowing(consent...), crd, s.widget("w"))
	}
	t.Run("until a later run", func(t *testing.T) {
		s, crd, result := replace(t, deployment("old", "app", ""))
		s.wantKept(result, "Service/front", "replace Deployment "+s.release.Namespace+"/old")
		s.wantPresent("Deployment/old", "Service/front", "PodDisruptionBudget/budget")
		s.apply(crd, s.widget("w"))
		s.wantGone("Deployment/old", "Service/front", "PodDisruptionBudget/budget")
	})
	t.Run("unless consent names the workload", func(t *testing.T) {
		s, _, _ := replace(t, deployment("old", "app", ""), "Deployment/old")
		s.wantGone("Deployment/old", "Service/front", "PodDisruptionBudget/budget")
	})
	t.Run("and goes if no workload does", func(t *testing.T) {
		s, _, _ := replace(t, configMap("a", "1"))
		s.wantGone("ConfigMap/a", "Service/front", "PodDisruptionBudget/budget")
	})
}

func TestAMissingNamespaceIsRefusedUnlessSomethingMayCreateIt(t *testing.T) {
	s := newSite(t)
	name := s.release.Namespace + "-other"
	s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, configMap("a", "1"), inNamespace(name, configMap("b", "1"))), name, "does not exist")

	s.beforeWriteOf("prepare", func() { s.create(namespace(name)) })
	s.removeAtEnd("Namespace/" + name)
	_, err := s.deployer.Apply(t.Context(), s.release, s.load(job("prepare", ""), inNamespace(name, configMap("b", "1", "planrun.dev/weight: '1'"))), deploy.Options{})
	s.must(err)
}
