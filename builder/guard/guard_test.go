package guard_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

func live(name, namespace string, more ...string) resource.Live {
	annotations := map[string]string{marks.ReleaseName: name, marks.ReleaseNamespace: namespace}
	for i := 0; i < len(more); i += 2 {
		annotations[more[i]] = more[i+1]
	}
	return resource.Live{Annotations: annotations}
}

func TestJudge(t *testing.T) {
	g := guard.Guard{Name: "app", Namespace: "shop", Shape: plan.Shape{AllowDelete: []resource.Selector{{Kind: "pvc", Name: "scratch"}}}}
	ours := live("app", "shop")
	claim := func(name string) resource.ID {
		return resource.ID{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: name}
	}
	keeps := func(k resource.Keep) resource.Policy { return resource.Policy{Keep: k} }
	ran := live("app", "shop", marks.HookRun, "install-1/pre-install")
	job, secret := resource.ID{Group: "batch", Kind: "Job"}, resource.ID{Kind: "Secret"}
	hook := func(event resource.Event) resource.Policy {
		return resource.Policy{Hooks: []resource.Event{event}, Cleanup: resource.Cleanup{BeforeCreation: true}}
	}
	with := func(cause operation.Cause, impact guard.Impact) guard.Request {
		return guard.Request{Live: ours, Cause: cause, Impact: impact}
	}
	owning := func(b guard.Bystander) guard.Impact { return guard.Impact{Dependants: []guard.Bystander{b}} }
	tests := []struct {
		name    string
		request guard.Request
		reason  string
		held    bool
	}{
		{name: "ours", request: guard.Request{Live: ours}},
		{name: "unmarked", reason: "ownership marks"},
		{name: "Helm's hook", request: guard.Request{Hook: true}},
		{name: "a hook that another release took", request: guard.Request{Hook: true, Live: live("other", "shop")}, reason: `"other"`},
		{name: "a namesake elsewhere", request: guard.Request{Live: live("app", "lab")}, reason: `"lab"`},
		{name: "adoption recreates", request: guard.Request{Adopt: true, Cause: operation.CauseRecreate}},
		{name: "adoption does not prune", request: guard.Request{Adopt: true, Cause: operation.CausePrune}, reason: "ownership marks"},
		{name: "kept", request: guard.Request{Live: ours, Cause: operation.CauseCleanup, Stored: keeps(resource.Keep{Always: true})}, reason: "manifest"},
		{name: "not pruned", request: guard.Request{Live: ours, Cause: operation.CausePrune, Stored: keeps(resource.Keep{OnPrune: true})}, reason: "manifest"},
		{name: "but uninstalled", request: guard.Request{Live: ours, Cause: operation.CauseUninstall, Stored: keeps(resource.Keep{OnPrune: true})}},
		{name: "not uninstalled", request: guard.Request{Live: ours, Cause: operation.CauseUninstall, Stored: keeps(resource.Keep{OnUninstall: true})}, reason: "manifest"},
		{name: "an unknown live value", request: guard.Request{Live: live("app", "shop", marks.HelmKeep, "retain")}, reason: "live"},
		{name: "no consent", request: guard.Request{ID: claim("data"), Live: ours}, reason: "--allow-delete PersistentVolumeClaim/data", held: true},
		{name: "consent beats our own mark", request: guard.Request{ID: claim("scratch"), Live: live("app", "shop", marks.HelmKeep, "keep", marks.KeepAdded, "true")}},
		{name: "but not the author's", request: guard.Request{ID: claim("scratch"), Live: live("app", "shop", marks.HelmKeep, "keep")}, reason: "live"},
		{name: "consent would not help", request: guard.Request{ID: claim("data")}, reason: "ownership marks"},
		{name: "another's Job in the way", request: guard.Request{ID: job, Cause: operation.CauseRecreate}, reason: "ownership marks; --adopt"},
		{name: "found", request: guard.Request{Live: ours, Cause: operation.CausePrune, Found: true}, reason: "before the deploy"},
		{name: "found, whatever the consent", request: guard.Request{ID: claim("scratch"), Live: ours, Cause: operation.CauseUninstall, Found: true}, reason: "before the deploy"},
		{name: "a kept Job runs again", request: guard.Request{ID: job, Live: live("app", "shop", marks.HelmKeep, "keep"), Cause: operation.CauseRecreate, Stored: hook(resource.PreUpgrade)}},
		{name: "a hook's password", request: guard.Request{ID: secret, Live: ran, Cause: operation.CausePrune, Stored: hook(resource.PreUpgrade)}, reason: "hook", held: true},
		{name: "whose manifest is gone", request: guard.Request{ID: secret, Live: ran, Cause: operation.CausePrune}, reason: "hook", held: true},
		{name: "made once", request: guard.Request{ID: secret, Live: ran, Cause: operation.CauseUninstall, Stored: hook(resource.PreInstall)}, reason: "hook", held: true},
		{name: "carried over by each upgrade", request: guard.Request{ID: secret, Live: ran, Cause: operation.CauseUninstall, Stored: hook(resource.PreUpgrade)}, reason: "hook", held: true},
		{name: "made by each upgrade", request: guard.Request{ID: resource.ID{Kind: "ConfigMap"}, Live: ran, Cause: operation.CauseUninstall, Stored: hook(resource.PreUpgrade)}},
		{name: "an old migration", request: guard.Request{ID: job, Live: ours, Cause: operation.CausePrune, Stored: hook(resource.PreInstall)}},
		{name: "in use", request: with(operation.CausePrune, guard.Impact{Users: []resource.ID{{Kind: "Pod", Name: "p"}}}), reason: "Pod p", held: true},
		{name: "in use, on an uninstall", request: with(operation.CauseUninstall, guard.Impact{Users: []resource.ID{{Kind: "Pod"}}})},
		{name: "a mounted claim, whatever the consent", request: guard.Request{ID: claim("scratch"), Live: ours, Cause: operation.CausePrune, Impact: guard.Impact{Users: []resource.ID{{Kind: "Pod", Name: "p"}}}}, reason: "Pod p", held: true},
		{name: "under way", request: with(operation.CausePrune, guard.Impact{Running: true}), reason: "running", held: true},
		{name: "a silent operator", request: with(operation.CausePrune, guard.Impact{Unanswered: resource.ID{Kind: "Thing", Name: "t"}, Workload: resource.ID{Kind: "Deployment"}}), reason: "Thing t", held: true},
		{name: "that replaces no workload", request: with(operation.CausePrune, guard.Impact{Unanswered: resource.ID{Kind: "Thing", Name: "t"}})},
		{name: "unknown reach", request: with(operation.CauseUninstall, guard.Impact{Unknown: "no right"}), reason: "no right", held: true},
		{name: "owns a claim", request: with(operation.CauseUninstall, owning(guard.Bystander{ID: claim("data")})), reason: "shop/data", held: true},
		{name: "with consent", request: with(operation.CausePrune, owning(guard.Bystander{ID: claim("scratch")}))},
		{name: "by its retention policy", request: with(operation.CauseUninstall, owning(guard.Bystander{ID: claim("data"), Templated: true}))},
		{name: "which a recreation does not mean", request: with(operation.CauseRecreate, owning(guard.Bystander{ID: claim("data"), Templated: true})), reason: "shop/data", held: true},
		{name: "owns what is wanted", request: with(operation.CausePrune, owning(guard.Bystander{ID: secret, Stays: true})), reason: "Secret", held: true},
		{name: "owns what is kept", request: with(operation.CausePrune, owning(guard.Bystander{ID: secret, Live: live("", "", marks.HelmKeep, "keep")})), reason: "Secret", held: true},
		{name: "owns anything else", request: with(operation.CausePrune, owning(guard.Bystander{ID: secret}))},
		{name: "another group's Namespace", request: guard.Request{ID: resource.ID{Group: "example.com", Kind: "Namespace"}, Live: ours}},
	}
	for _, tt := range tests {
		if got := g.Judge(tt.request); (got.Reason == "") != (tt.reason == "") || !strings.Contains(got.Reason, tt.reason) || got.Held != tt.held {
			t.Errorf("%s: got %+v, want %q and held %v", tt.name, got, tt.reason, tt.held)
		}
	}
}

func TestNarrows(t *testing.T) {
	crd := resource.ID{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "things.example.com"}
	drops := guard.Impact{Drops: []string{"spec.backup of Thing shop/t"}}
	var g guard.Guard
	if got := g.Narrows(crd, drops); !strings.Contains(got, "spec.backup") || !strings.Contains(got, "--allow-delete CustomResourceDefinition/things.example.com") {
		t.Errorf("got %q", got)
	}
	if got := g.Narrows(crd, guard.Impact{}); got != "" {
		t.Errorf("nothing is dropped, yet %q", got)
	}
	if g.AllowDelete = []resource.Selector{{Kind: "crd"}}; g.Narrows(crd, drops) != "" {
		t.Error("consent does not count")
	}
}
