// Package guard judges all that can destroy: a delete, what goes along with it,
// a recreation, and a CRD that keeps less than the one it replaces. The builder
// asks it when it plans, and the runner again with what it then sees.
package guard

import (
	"fmt"
	"slices"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Guard speaks for one release, with the consent that its user gave.
type Guard struct {
	Name, Namespace string
	plan.Shape
}

// For returns the guard of a plan's release.
func For(p *plan.Plan) Guard { return Guard{p.Release.Name, p.Release.Namespace, p.Shape} }

// Request is one proposed deletion.
type Request struct {
	ID    resource.ID
	Cause operation.Cause
	// Stored is the policy of the manifest, as the release has it.
	Stored resource.Policy
	Live   resource.Live
	// Hook marks a stored hook of this release, which Helm leaves without
	// ownership marks, and Generated one that gets a new name in each run.
	Hook, Generated bool
	// Adopt lets a recreation replace an object that is not the release's yet.
	Adopt bool
	// Found marks an object that was there before the release, and that no deployed revision has had.
	Found  bool
	Impact Impact
}

// Verdict is the guard's answer. The zero value lets the object go.
type Verdict struct {
	// Reason says why the object must stay.
	Reason string
	// Held is set if a later run may delete it: with consent, or once nothing needs it.
	Held bool
}

// Judge decides whether the object may be deleted.
func (g Guard) Judge(r Request) Verdict {
	if reason := g.forbids(r); reason != "" {
		return Verdict{Reason: reason}
	}
	reason := g.holds(r)
	return Verdict{Reason: reason, Held: reason != ""}
}

// forbids gives a reason that neither consent nor time can lift.
func (g Guard) forbids(r Request) string {
	wanted := r.Cause == operation.CauseRecreate || r.Cause == operation.CauseCleanup
	// As in Helm, a Job that is kept after the release still makes room for its next run.
	rerun := r.Cause == operation.CauseRecreate && r.Stored.Cleanup.BeforeCreation && len(r.Stored.Hooks) > 0 && r.ID.RunsOnce()
	live, wayOn := r.Live.Marks(), ""
	if r.Cause == operation.CauseRecreate {
		wayOn = "; --adopt takes it over"
	}
	switch owner, namespace := Owner(r.Live); {
	case wanted && r.ID.IsCRD() || r.Cause == operation.CauseRecreate && IsNamespace(r.ID):
		return "deleting a " + r.ID.Kind + " deletes everything that it holds"
	case g.Owns(r.Live, r.Hook) || r.Adopt && r.Cause == operation.CauseRecreate:
	case owner != "":
		return fmt.Sprintf("it belongs to release %q in namespace %q", owner, namespace) + wayOn
	default:
		return "it does not carry this release's ownership marks" + wayOn
	}
	switch {
	case !rerun && keeps(r.Stored.Keep, r.Cause):
		return "its manifest asks to keep it"
	case live.Frozen || !rerun && keeps(live.Keep, r.Cause):
		return "the live object is marked to be kept"
	case r.Found && r.Cause != operation.CauseRecreate:
		return "it was there before the deploy that failed"
	}
	return ""
}

// holds gives a reason that may pass.
func (g Guard) holds(r Request) string {
	switch {
	case r.ID == Namespace(g.Namespace) && (r.Cause != operation.CauseUninstall || g.KeepHistory):
		return "it holds the release's records; uninstall with --allow-delete Namespace/" + r.ID.Name + ", and without --keep-history, deletes it"
	case g.lacksConsent(r.ID):
		return fmt.Sprintf("deleting a %s can lose data; %s", r.ID.Kind, consentTo(r.ID))
	case hookWithData(r) && !g.Allows(r.ID):
		return "it is a hook that may hold data, which Helm would leave too; " + consentTo(r.ID)
	}
	return g.weigh(r)
}

// hookWithData reports whether the object is a hook that holds what a later run
// may rely on, such as a password that a chart makes once.
func hookWithData(r Request) bool {
	p := r.Stored
	// The live object says whether it ran as a hook: the manifest may never have been applied, or be gone.
	hook := len(p.On) == 0 && (r.Live.Marks().Hook || r.Live.Annotations[marks.HookRun] != "")
	data := r.ID.Group == "" && (r.ID.Kind == "Secret" || r.ID.Kind == "ConfigMap") || r.ID.Kind == "StatefulSet" || !fields.Builtin(r.ID.Group)
	if !hook || !data || r.Generated || p.Cleanup.Succeeded {
		return false
	}
	// What each upgrade makes anew was never meant to outlast the release. A Secret may
	// be: a chart's lookup carries a password over, and the claims that need it stay.
	renewed := r.ID.Kind != "Secret" && p.Cleanup.BeforeCreation && slices.ContainsFunc(p.Hooks, func(e resource.Event) bool {
		return e == resource.PreUpgrade || e == resource.PostUpgrade || e == resource.Sync
	})
	return r.Cause == operation.CausePrune || r.Cause == operation.CauseUninstall && !renewed
}

func consentTo(id resource.ID) string {
	return "--allow-delete " + id.Kind + "/" + id.Name + " deletes it"
}

// Allows reports whether the user's consent names the object.
func (g Guard) Allows(id resource.ID) bool {
	return slices.ContainsFunc(g.AllowDelete, func(s resource.Selector) bool { return s.Matches(id) })
}

// Names reports whether the consent gives the object's very name. Consent to a
// whole kind is a standing flag of a pipeline, and no sign that one prune is meant.
func (g Guard) Names(id resource.ID) bool {
	return slices.ContainsFunc(g.AllowDelete, func(s resource.Selector) bool { return s.Name == id.Name && s.Matches(id) })
}

func (g Guard) lacksConsent(id resource.ID) bool { return Protected(id) && !g.Allows(id) }

// Owns reports whether the object is the release's: it carries the release's
// marks, or it is a stored hook that carries nobody's.
func (g Guard) Owns(live resource.Live, storedHook bool) bool {
	name, namespace := Owner(live)
	if name == "" {
		return storedHook
	}
	return name == g.Name && namespace == g.Namespace
}

// MayShare reports whether the release may write, without adopting it, an object
// that is not its own: one that its manifest shares, or its own Namespace.
func (g Guard) MayShare(r *resource.Resource, live resource.Live) bool {
	owner, _ := Owner(live)
	return r.Policy.Shared && (owner == "" || live.Marks().Shared) || owner == "" && r.ID == Namespace(g.Namespace)
}

func keeps(keep resource.Keep, cause operation.Cause) bool {
	return keep.Always ||
		keep.OnPrune && cause == operation.CausePrune ||
		keep.OnUninstall && cause == operation.CauseUninstall
}

// Protected reports whether the object holds others or data, and so is deleted
// only with consent.
func Protected(id resource.ID) bool {
	return IsNamespace(id) || id.IsCRD() || IsClaim(id) || id.Group == "" && id.Kind == "PersistentVolume"
}

// Namespace gives the identity of the Namespace of that name.
func Namespace(name string) resource.ID { return resource.ID{Kind: "Namespace", Name: name} }

// IsNamespace reports whether the object is a Namespace.
func IsNamespace(id resource.ID) bool { return id == Namespace(id.Name) }

// IsClaim reports whether the object is a PersistentVolumeClaim.
func IsClaim(id resource.ID) bool { return id.Group == "" && id.Kind == "PersistentVolumeClaim" }

// Owner gives the release that the object's marks name; name is empty if none does.
func Owner(live resource.Live) (name, namespace string) {
	return live.Annotations[marks.ReleaseName], live.Annotations[marks.ReleaseNamespace]
}
