package releases_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestPruningComesLast(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), configMap("old", "1"))
	s.fails(deploy.Options{}, configMap("a", "2"), configMap("tried", "2"), rejected("ConfigMap/tried"))
	s.wantPresent("ConfigMap/old", "ConfigMap/tried")
	s.wantText(s.refused(deploy.ErrInvalid, deploy.Options{}), "--allow-empty")
	s.applyWith(deploy.Options{Shape: plan.Shape{AllowEmpty: true}})
	s.wantGone("ConfigMap/a", "ConfigMap/old", "ConfigMap/tried")
}

func TestKeptObjectsSurviveEveryPath(t *testing.T) {
	t.Parallel()
	// Each kept object has policies that would otherwise delete it.
	kept := func(value string, annotations ...string) (manifests []string) {
		for name, mark := range map[string][]string{
			"live": nil, "capitals": {"helm.sh/resource-policy: KEEP"}, "unknown": {"helm.sh/resource-policy: retain"},
		} {
			manifests = append(manifests, object("v1", "ConfigMap", name, "immutable: true\ndata: {v: '"+value+"'}", append(mark, annotations...)...))
		}
		return append(manifests, configMap("a", value))
	}
	for name, path := range map[string]struct {
		run func(*site) *deploy.Result
	}{
		"prune":     {run: func(s *site) *deploy.Result { return s.apply(configMap("a", "2")) }},
		"uninstall": {run: func(s *site) *deploy.Result { return s.uninstall(s.allowing("ConfigMap")) }},
		"rollback":  {run: func(s *site) *deploy.Result { return s.rollback(1) }},
		"recreate": {run: func(s *site) *deploy.Result {
			_, message := s.fails(deploy.Options{}, kept("2", "planrun.dev/recreate: if-immutable")...)
			s.wantText(message, "cannot be recreated")
			return nil
		}},
		"hook cleanup": {run: func(s *site) *deploy.Result {
			s.apply(kept("1", preHook, `helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"`)...)
			return nil
		}},
		"failure cleanup": {run: func(s *site) *deploy.Result {
			// Only the server refuses an unknown field, so each write fails.
			s.fails(deploy.Options{}, lo.Map(kept("1", "planrun.dev/cleanup: failed"), func(manifest string, _ int) string {
				return strings.Replace(manifest, "immutable: true", "immutable: true\nunknown: 1", 1)
			})...)
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.apply(configMap("a", "0"))
			s.apply(kept("1")...)
			s.edit("ConfigMap/live", `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)
			result := path.run(s)
			for _, name := range []string{"live", "capitals", "unknown"} {
				if deletes := s.proxy.Journal().Where(proxy.Match{Verb: "delete", Name: name}); len(deletes) > 0 {
					t.Errorf("want no delete, got:\n%s", deletes)
				}
				if result != nil {
					s.wantKept(result, "ConfigMap/"+name, "ke")
				}
			}
		})
	}
}

func TestObjectThatChangesAfterPlanningIsJudgedAgain(t *testing.T) {
	t.Parallel()
	for reason, change := range map[string]func(*site){
		"marked to be kept": func(s *site) {
			s.edit("ConfigMap/old", `{"metadata": {"annotations": {"planrun.dev/keep": "true"}}}`)
		},
		"ownership marks": func(s *site) {
			s.remove("ConfigMap/old")
			s.create(configMap("old", "theirs"))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newSite(t)
			s.apply(configMap("old", "1"))
			wait := s.background(t.Context(), deploy.Options{}, job("gate", "hang", preHook), configMap("a", "2"))
			finish := s.awaitHeld("gate")
			change(s)
			finish()
			result, err := wait()
			s.must(err)
			s.wantKept(result, "ConfigMap/old", reason)
		})
	}
}

// hurryNamespaces finalises each Namespace that a run deletes. The cluster's own
// controller may be minutes behind, with every other test's namespace in its queue.
func (s *site) hurryNamespaces() {
	s.proxy.Inject(proxy.Rule{Match: proxy.Match{Verb: "delete", Resource: "namespaces"}, After: func(r proxy.Request) {
		namespaces := s.cluster.Client.CoreV1().Namespaces()
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			live, err := namespaces.Get(s.Context(), r.Name, metav1.GetOptions{})
			if err == nil {
				live.Spec.Finalizers = nil
				_, err = namespaces.Finalize(s.Context(), live, metav1.UpdateOptions{})
			}
			return err
		})
		if err != nil && !apierrors.IsNotFound(err) {
			s.Errorf("finalise Namespace %s: %v", r.Name, err)
		}
	}})
}

func TestProtectedKindsNeedConsent(t *testing.T) {
	s := newSite(t)
	crd, crdName := s.widgets()
	other := s.cluster.NamespaceName(t)
	protected := []string{crdName, "Namespace/" + other, "PersistentVolumeClaim/data"}
	s.apply(configMap("a", "1"), crd, s.widget("w"), namespace(other), inNamespace(other, configMap("inside", "1")), claim("data"))

	result := s.apply(configMap("a", "1"))
	s.wantGone("Widget/w")
	for _, object := range protected {
		s.wantKept(result, object, "--allow-delete "+object)
	}
	s.noOp(configMap("a", "1"))

	// Consent may come any number of revisions later, and covers only what it names.
	s.apply(configMap("a", "3"))
	s.applyWith(s.allowing("pvc/data"), configMap("a", "3"))
	s.wantGone(protected[2])
	s.wantPresent(protected[:2]...)
	s.hurryNamespaces()
	s.uninstall(s.allowing(protected[:2]...))
	s.wantGone(protected...)
}

func TestConsentDoesNotCoverOtherPeoplesContents(t *testing.T) {
	s := newSite(t)
	crd, crdName := s.widgets()
	withForeign, withKept := s.cluster.NamespaceName(t), s.cluster.NamespaceName(t)
	s.apply(configMap("a", "1"), crd, namespace(withForeign), namespace(withKept),
		inNamespace(withKept, configMap("precious", "1", "helm.sh/resource-policy: keep")))
	s.create(s.widget("theirs"))
	s.cluster.Kubectl(t, "-n", withForeign, "create", "configmap", "theirs")

	consent := s.allowing("Namespace", "crd")
	result := s.applyWith(consent, configMap("a", "2"))
	s.wantKept(result, crdName, "Widget "+s.release.Namespace+"/theirs")
	s.wantKept(result, "Namespace/"+withForeign, "ConfigMap "+withForeign+"/theirs")
	s.wantKept(result, "Namespace/"+withKept, "precious")

	// By now no record lists the kept ConfigMap, so only its live mark protects it.
	s.remove("Widget/theirs")
	result = s.uninstall(consent)
	s.wantGone(crdName)
	s.wantKept(result, "Namespace/"+withForeign, "theirs")
	s.wantKept(result, "Namespace/"+withKept, "precious")
}

func TestTheReleasesOwnNamespace(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	name := c.NamespaceName(t)
	s := siteAs(t, c, deploy.Release{Name: "app", Namespace: name})
	own := "Namespace/" + name
	manifest := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: blue}}}", name)

	_, err := s.try(deploy.Options{}, configMap("a", "1"))
	s.wantError(err, deploy.ErrInvalid, "--create-namespace")
	s.wantGone(own)
	s.applyWith(deploy.Options{Shape: plan.Shape{CreateNamespace: true}}, manifest, configMap("a", "1"))
	s.want(own, "metadata labels team", "blue")
	s.noOp(manifest, configMap("a", "1"))

	consent := s.allowing(own)
	s.wantKept(s.applyWith(consent, configMap("a", "2")), own, "holds the release's records")
	s.hurryNamespaces()
	s.wantEffect(s.uninstall(consent), own, plan.Deleted)
	s.wantGone(own)
}

func TestFailurePlan(t *testing.T) {
	s := newSite(t)
	onFailure := "planrun.dev/cleanup: failed"
	result, message := s.fails(deploy.Options{},
		configMap("settings", "1", preHook, `helm.sh/hook-delete-policy: hook-succeeded`),
		job("both", "", `helm.sh/hook: "pre-install,post-install"`, `helm.sh/hook-delete-policy: "hook-succeeded,hook-failed"`),
		job("running", "hang", onFailure),
		job("broken", "fail", onFailure, "planrun.dev/after-present: Job/running"),
		configMap("later", "1", "planrun.dev/after: Job/broken"),
		job("alert", "", "argocd.argoproj.io/hook: SyncFail"))
	s.wantText(message, "broken failed", "exited 1", "not started because of it", "later")
	s.wantGone("Job/broken", "Job/both", "ConfigMap/settings", "ConfigMap/later")
	s.wantPresent("Job/running") // it was only cancelled
	s.wantStarts("alert", 1)
	s.wantHistory("1 failed")
	if result.FailurePlan == nil {
		t.Error("the result lacks the failure plan")
	}
}

func TestFailedCleanupDoesNotHideTheFailure(t *testing.T) {
	s := newSite(t)
	cleaned := `helm.sh/hook-delete-policy: "hook-succeeded,hook-failed"`
	stuck := `{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/hold], annotations: {` + preHook + `, ` + cleaned + `}}}`
	_, message := s.fails(deploy.Options{CleanupTimeout: 3 * time.Second},
		configMap("plain", "1", preHook, cleaned), stuck, job("z-migrate", "fail", preHook, cleaned))
	s.wantText(message, "z-migrate failed", "afterwards:", "example.com/hold")
	s.wantGone("Job/z-migrate", "ConfigMap/plain")
	s.wantHistory("1 failed")
	s.edit("ConfigMap/stuck", `{"metadata": {"finalizers": null}}`)
}
