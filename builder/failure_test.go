package builder_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

const syncFail = "argocd.argoproj.io/hook=SyncFail"

func failAt(t tester, p *plan.Plan, name string) *plan.Plan {
	t.Helper()
	return newWorld(t).checked(builder.Failure(p, p.Simulate(find(t, p, name).ID)), nil)
}

func cancelAt(t tester, p *plan.Plan, name string, cause error) *plan.Plan {
	t.Helper()
	r := p.Simulate(find(t, p, name).ID)
	for i := range r.Steps {
		if r.Steps[i].Outcome == plan.Failed {
			r.Steps[i].Outcome, r.Steps[i].Err = plan.Cancelled, cause
		}
	}
	return newWorld(t).checked(builder.Failure(p, r), nil)
}

func TestFailureCleansUpInReverse(t *testing.T) {
	account := pods("j", "serviceAccountName: a")
	p := newWorld(t).plan(load(t, doc("ServiceAccount/a", preHook, tidy), doc("Job/j1", preHook, tidy, account), doc("Job/j2", preHook, tidy, account), doc("Job/j3", preHook, tidy)))
	f := failAt(t, p, "ready Job/j2")
	writes(t, f, "cleanup-delete Job/j2@pre-install", "cleanup-delete Job/j1@pre-install", "cleanup-delete ServiceAccount/a@pre-install")
	ordered(t, f, "failed > cleanup-delete Job/j2 > cleanup-gone Job/j2 > cleanup-delete Job/j1 > cleanup-gone Job/j1 > cleanup-delete ServiceAccount/a")
	if f.Record != p.Record || f.Release != p.Release || f.Action != p.Action || f.NewRevision {
		t.Errorf("not carried over: %+v", f)
	}
	writes(t, cancelAt(t, p, "ready Job/j2", context.Canceled), "cleanup-delete Job/j1@pre-install")
	same(t, labels(failAt(t, p, "deployed")), []string{"failed"})
	same(t, labels(failAt(t, p, "pending-install")), nil)
	same(t, labels(cancelAt(t, p, "pending-install", context.Canceled)), []string{"failed"})
	same(t, labels(builder.Failure(p, p.Simulate())), nil)
}

func TestFailureDeletes(t *testing.T) {
	const onFailure, preSync = "werf.io/delete-policy=failed", "argocd.argoproj.io/hook=PreSync"
	tests := []struct {
		name, failed string
		docs, want   []string
	}{
		{"an ordinary resource whose write failed", "create Job/j", []string{doc("Job/j", onFailure), doc("Job/fine", onFailure)}, []string{"cleanup-delete Job/j"}},
		{"nothing without a policy", "ready Job/j", []string{doc("Job/j", preHook, "helm.sh/hook-delete-policy=hook-succeeded")}, nil},
		{"nothing kept", "ready Job/j", []string{doc("Job/j", onFailure, keep)}, nil},
		{"no claim", "ready PersistentVolumeClaim/c", []string{doc("PersistentVolumeClaim/c", onFailure)}, nil},
		{"no CRD, even with consent", "ready CustomResourceDefinition/widgets.example.com", []string{widgetCRD(preHook, tidy)}, nil},
		{"a hook of two events once", "ready Job/j@post-install",
			[]string{doc("Job/j", "helm.sh/hook=pre-install,post-install", "helm.sh/hook-delete-policy=hook-failed")}, []string{"cleanup-delete Job/j@post-install"}},
		{"by the turn that it reached", "ready Job/j@pre-install", []string{doc("Job/j", "helm.sh/hook=pre-install,post-install", tidy)}, []string{"cleanup-delete Job/j@pre-install"}},
		{"Argo CD's hooks by the outcome of the whole run", "ready Secret/s",
			[]string{doc("Secret/s"), doc("Job/a", preSync, "argocd.argoproj.io/hook-delete-policy=HookFailed"), doc("Job/b", preSync, "argocd.argoproj.io/hook-delete-policy=HookSucceeded")},
			[]string{"cleanup-delete Job/a@pre-install"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			writes(t, failAt(t, newWorld(t).plan(load(t, tt.docs...), allow("crd")), tt.failed), tt.want...)
		})
	}

	w, app := newWorld(t), load(t, doc("Deployment/api", onFailure), doc("Job/bye", "helm.sh/hook=pre-delete", tidy), doc("Job/page", syncFail))
	w.deploy(app)
	same(t, labels(failAt(t, w.plan(app), "ready Deployment/api")), nil)
	graph(t, failAt(t, w.uninstall(), "ready Job/bye"), "cleanup-delete Job/bye > cleanup-gone Job/bye")
}

func TestFailureHooks(t *testing.T) {
	w := newWorld(t)
	p := w.checked(builder.Deploy(builder.Input{Name: "app", Resources: load(t, doc("Deployment/api"),
		doc("Job/page", syncFail, mounts("text"), "argocd.argoproj.io/hook-delete-policy=HookFailed"), doc("ConfigMap/text", syncFail))}))
	p.Operations = append(p.Operations, operation.Operation{ID: "notify", Kind: "notify"})
	var saved bytes.Buffer
	if err := p.Save(&saved); err != nil {
		t.Fatal(err)
	}
	for _, p := range []*plan.Plan{p, w.checked(plan.Load(&saved))} {
		ordered(t, failAt(t, p, "ready Deployment/api"), "failed > create ConfigMap/text > delete Job/page > create Job/page@failure > ready Job/page > cleanup-delete Job/page")
		ordered(t, cancelAt(t, p, "ready Deployment/api", context.DeadlineExceeded), "failed > create Job/page")
		same(t, labels(cancelAt(t, p, "ready Deployment/api", context.Canceled)), []string{"failed"})
		same(t, labels(failAt(t, p, "pending-install")), nil)
		same(t, labels(failAt(t, p, "notify")), nil)
	}
}
