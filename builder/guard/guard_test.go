package guard_test

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

func live(name, namespace string, more ...string) resource.Live {
	annotations := map[string]string{marks.ReleaseName: name, marks.ReleaseNamespace: namespace}
	for i := 0; i < len(more); i += 2 {
		annotations[more[i]] = more[i+1]
	}
	return resource.Live{Annotations: annotations}
}

func TestSpare(t *testing.T) {
	g := guard.Guard{Name: "app", Namespace: "shop", Allow: []resource.Selector{{Kind: "pvc", Name: "scratch"}}}
	ours := live("app", "shop")
	claim := func(name string) resource.ID {
		return resource.ID{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: name}
	}
	keeps := func(k resource.Keep) resource.Policy { return resource.Policy{Keep: k} }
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
		{name: "another group's Namespace", request: guard.Request{ID: resource.ID{Group: "example.com", Kind: "Namespace"}, Live: ours}},
	}
	for _, tt := range tests {
		got := g.Spare(tt.request)
		if (got == "") != (tt.reason == "") || !strings.Contains(got, tt.reason) || g.Held(tt.request) != tt.held {
			t.Errorf("%s: got %q and held %v, want %q and %v", tt.name, got, g.Held(tt.request), tt.reason, tt.held)
		}
	}
}
