package releases_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/proxy"
)

// beforeWriteOf does something as another user would, just before planrun first writes an object.
func (s *site) beforeWriteOf(name string, do func()) {
	s.proxy.Inject(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: name}, Before: func(proxy.Request) { do() }, Times: 1})
}

func TestANameThatIsTakenMeanwhileIsLeft(t *testing.T) {
	for name, marks := range map[string][]string{"by a person": nil, "by a release": {"meta.helm.sh/release-name: other", "meta.helm.sh/release-namespace: lab"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.beforeWriteOf("a", func() { s.create(configMap("a", "theirs", marks...)) })
			_, message := s.fails(deploy.Options{RollbackOnFailure: true}, configMap("a", "ours"))
			s.wantText(message, "created it during the deploy")
			s.want("ConfigMap/a", "data v", "theirs")
		})
	}
}

func TestAnObjectThatIsReplacedMeanwhileIsLeft(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), configMap("b", "1"))
	s.beforeWriteOf("a", func() {
		s.remove("ConfigMap/a")
		s.create(configMap("a", "theirs"))
	})
	// Not through the invariant checker, which would take that deletion for the run's.
	_, err := s.deployer.Apply(t.Context(), s.release, s.load(configMap("a", "2"), configMap("b", "1")), deploy.Options{})
	s.wantError(err, deploy.ErrFailed, "created it during the deploy")
	s.want("ConfigMap/a", "data v", "theirs")

	// A mere edit does not stop the write.
	s.beforeWriteOf("b", func() { s.edit("ConfigMap/b", `{"data":{"note":"x"}}`) })
	s.apply(configMap("b", "2"))
	s.want("ConfigMap/b", "data v", "2")
}

func reader(name, config string) string {
	return object("apps/v1", "Deployment", name, fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s}",
		name, pod(name, "app", "", "volumes: [{name: c, configMap: {name: "+config+"}}]")))
}

func TestWhatRunningPodsUseIsPrunedLater(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("shared", "1"), configMap("private", "1"), reader("ours", "private"), configMap("a", "1"))
	s.create(reader("theirs", "shared"))
	s.await("their pod", func() bool { return len(s.pods("theirs")) == 1 })

	s.wantKept(s.apply(configMap("a", "1")), "ConfigMap/shared", "still used by Pod")
	s.wantGone("ConfigMap/private", "Deployment/ours")
	s.noOp(configMap("a", "1"))
	s.remove("Deployment/theirs")
	s.apply(configMap("a", "1"))
	s.wantGone("ConfigMap/shared")
}

func (s *site) own(owner, dependant string) {
	o := s.find(owner)
	s.edit(dependant, fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q}]}}`, o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
}

func TestAnOwnerStaysForItsClaims(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("owner", "1"), configMap("a", "1"))
	s.create(configMap("between", "1"), claim("data"))
	s.own("ConfigMap/owner", "ConfigMap/between")
	s.own("ConfigMap/between", "PersistentVolumeClaim/data")

	p, err := s.deployer.Plan(t.Context(), s.release, s.load(configMap("a", "1")), deploy.Options{})
	s.must(err)
	s.wantEffect(&deploy.Result{Report: plan.Report{Plan: p}}, "ConfigMap/owner", plan.Kept)
	s.wantKept(s.apply(configMap("a", "1")), "ConfigMap/owner", "PersistentVolumeClaim "+s.release.Namespace+"/data")
	s.applyWith(s.allowing("pvc/data"), configMap("a", "1"))
	s.wantGone("ConfigMap/owner")
}

func TestAJobUnderWayIsNotCutShort(t *testing.T) {
	s := newSite(t)
	slow := slowJob("migrate", noWait)
	_, err := s.deployer.Apply(t.Context(), s.release, s.load(slow, configMap("a", "1")), deploy.Options{})
	s.must(err)
	uid := s.uid("Job/migrate")
	_, err = s.try(deploy.Options{Timeout: 3 * time.Second}, job("migrate", ""), configMap("a", "1"))
	s.wantError(err, deploy.ErrTimedOut)
	s.wantKept(s.apply(configMap("a", "1")), "Job/migrate", "still running")
	if s.uid("Job/migrate") != uid {
		t.Error("the Job was replaced")
	}
	s.applyWith(s.allowing("job/migrate"), job("migrate", ""), configMap("a", "1"))
	s.wantStarts("migrate", 2)
}

func TestOtherWorkUnderWayIsNotPruned(t *testing.T) {
	t.Parallel()
	bare := func(policy string) string {
		return "spec: {restartPolicy: " + policy + ", schedulerName: none, containers: [{name: main, image: busybox}]}"
	}
	for _, tt := range []struct{ name, kind, spec, running, ended string }{
		{"a pod that ends", "Pod", bare("Never"), `{"phase":"Running"}`, `{"phase":"Succeeded"}`},
		{"but not one that serves", "Pod", bare("Always"), `{"phase":"Running"}`, ""},
		{"a workflow", "Workflow", "spec: {}", `{"phase":"Running"}`, `{"phase":"Failed"}`},
		{"a task", "TaskRun", "spec: {}", `{"conditions":[{"type":"Succeeded","status":"Unknown"}]}`, `{"conditions":[{"type":"Succeeded","status":"True"}]}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newSite(t)
			kind, work, staying := served[tt.kind], tt.kind+"/work", []string{configMap("a", "1")}
			if kind.Group != "" {
				crd, _ := s.widgets()
				staying = append(staying, strings.NewReplacer("widgets", kind.Resource, "Widget", tt.kind, s.group(), kind.Group,
					"storage: true,", "storage: true, subresources: {status: {}},").Replace(crd))
				s.removeAtEnd("CustomResourceDefinition/" + kind.GroupResource().String())
			}
			// Not through the invariant checker, which wants a Pod to be ready.
			_, err := s.deployer.Apply(t.Context(), s.release, s.load(append(staying, object(kind.GroupVersion().String(), tt.kind, "work", tt.spec, noWait))...), deploy.Options{})
			s.must(err)
			s.edit(work, `{"status":`+tt.running+`}`, "status")
			if tt.ended != "" {
				s.wantKept(s.apply(staying...), work, "still running")
				s.edit(work, `{"status":`+tt.ended+`}`, "status")
			}
			s.apply(staying...)
			s.wantGone(work)
		})
	}
}

func TestAnExpiredJobDoesNotRunAgainAfterAFailure(t *testing.T) {
	s := newSite(t)
	brief := strings.Replace(job("migrate", ""), "backoffLimit: 0", "backoffLimit: 0, ttlSecondsAfterFinished: 0", 1)
	s.fails(deploy.Options{}, brief, rejected("Job/migrate"))
	s.await("the Job to expire", func() bool { return s.find("Job/migrate") == nil })
	s.apply(brief, configMap("a", "1"))
	s.wantStarts("migrate", 1)
}

func TestACRDIsNotNarrowedOverLiveFields(t *testing.T) {
	s := newSite(t)
	open, name := s.widgets()
	crd := func(fields string) string {
		return strings.Replace(open, "x-kubernetes-preserve-unknown-fields: true", "properties: {spec: {type: object, properties: {"+fields+"}}}", 1)
	}
	narrow, wide := crd("name: {type: string}"), crd("name: {type: string}, size: {type: integer}")
	s.apply(narrow, configMap("a", "1"))
	s.apply(wide, configMap("a", "2"))
	s.await("the new schema", func() bool {
		client, _ := s.client("Widget/w")
		_, err := client.Create(t.Context(), s.load(s.widget("w"))[0].Object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		return err == nil
	})
	s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}, narrow, configMap("a", "3")), "spec.size of Widget", "--allow-delete")
	s.wantKept(s.rollback(0), name, "spec.size")
	s.want("ConfigMap/a", "data v", "1")
	s.applyWith(s.allowing("crd"), narrow, configMap("a", "3"))
}

func TestARollbackGetsPastABrokenPod(t *testing.T) {
	s := newSite(t)
	database := func(image, outcome string) string {
		return object("apps/v1", "StatefulSet", "db", "spec: {selector: {matchLabels: {app: db}}, template: "+pod("db", image, outcome, "")+"}")
	}
	s.apply(database("good", ""))
	_, err := s.try(deploy.Options{Timeout: 3 * time.Second}, database("bad", "hang"))
	s.wantError(err, deploy.ErrTimedOut)
	s.rollback(0)
	s.wantText(s.field("Pod/db-0", "spec containers"), "good")
}

func TestADeadLockNeedsNoPatience(t *testing.T) {
	s := newSite(t)
	s.create(object("coordination.k8s.io/v1", "Lease", "planrun.app", fmt.Sprintf("spec: {holderIdentity: dead, leaseDurationSeconds: 1, renewTime: %q}",
		time.Now().Add(-5*time.Second).UTC().Format("2006-01-02T15:04:05.000000Z"))))
	s.applyWith(deploy.Options{LockTimeout: -1}, configMap("a", "1"))
}
