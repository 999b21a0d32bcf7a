package builder

import (
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// checkPending stops at a revision that is pending and not planrun's. Helm takes
// no lock, so that status is the only sign of a Helm at work.
func checkPending(in Input) error {
	if r := in.Newest; r != nil && r.Status.Pending() && r.State == nil && !in.TakeOverPending {
		return fmt.Errorf("%w: Helm marked revision %d of %q %s; if Helm is no longer running, --take-over-pending goes on",
			ErrPending, r.Revision, in.Name, r.Status)
	}
	return nil
}

func checkRequest(r *run) {
	if err := release.ValidateName(r.in.Name); err != nil {
		r.refuse(nil, "%v", err)
	}
	checkNotes(r)
	if r.fromHistory() {
		return
	}
	chart := r.in.Origin.Chart != nil
	// As in Helm, a chart may render nothing, as long as that prunes nothing.
	harmless := chart && len(r.in.Previous) == 0
	if !r.in.AllowEmpty && !harmless && !slices.ContainsFunc(r.in.Resources, func(r resource.Resource) bool { return !r.Policy.Skip && !r.Policy.Unowned }) {
		r.refuse(nil, "the input holds no objects to deploy, which would prune the whole release; --allow-empty accepts that")
	}
	if newest := r.in.Newest; newest != nil && !chart && !newest.Chart.Placeholder && newest.Status != release.Uninstalled && !r.in.Adopt {
		r.refuse(nil, "release %q was made from chart %q; give a chart, or --adopt to replace it and its values by these manifests",
			r.in.Name, newest.Chart.Name+"-"+newest.Chart.Version)
	}
}

// checkSelectors only warns: one command line often serves many revisions.
func checkSelectors(r *run, inv *inventory) {
	check := func(flag string, s resource.Selector, among []*object) {
		if !slices.ContainsFunc(among, func(o *object) bool { return o.matches(s) }) {
			r.warn(nil, "%s %s matches nothing in the release%s", flag, s, nearest(s, among))
		}
	}
	for _, s := range r.in.SkipWait {
		check("--skip-wait", s, inv.objects)
	}
	all := slices.Concat(inv.objects, inv.leftovers)
	// A StatefulSet's claims are not in the release, and consent may name them.
	hasClaims := slices.ContainsFunc(all, func(o *object) bool { return o.ID.Kind == "StatefulSet" })
	for _, s := range r.in.AllowDelete {
		if !hasClaims || !s.Matches(resource.ID{Kind: "PersistentVolumeClaim", Namespace: s.Namespace, Name: s.Name}) {
			check("--allow-delete", s, all)
		}
	}
}

// checkLabels refuses a selector that planrun's own label would break. It has to set that one, to find the release's objects.
func checkLabels(r *run) {
	selectors := sync.OnceValue(func() reconcile.Selectors { return reconcile.FindSelectors(r.in.Resources) })
	for i := range r.in.Resources {
		res := &r.in.Resources[i]
		if given := fields.Map(res.Object.Object).Text("metadata", "labels", marks.Release); given != "" && selectors().Lose(res, marks.Release, r.in.Name) {
			r.refuse(&object{Resource: res}, "a selector picks it by the label %s: %s, which planrun sets to %q; select it by another label", marks.Release, given, r.in.Name)
		}
	}
}

// checkOwners refuses to write over what is not the release's, unless it may be adopted.
func checkOwners(r *run, inv *inventory) {
	for _, o := range inv.objects {
		writes := managed(o.Policy) && (len(o.nodes) > 0 || r.runsOnFailure(o))
		if writes && o.leftAsItIs() && !o.Policy.CreateOnly {
			r.warn(o, "may differ from its manifest: a mark on the live object forbids writing it")
		}
		o.lender = r.lender(o)
		if !writes || o.lender != "" || o.Policy.Unowned || !o.exists || o.ours || o.live.Deleting || o.leftAsItIs() {
			continue
		}
		owner, namespace := guard.Owner(o.live)
		from := "it belongs to no release"
		if owner != "" {
			from = fmt.Sprintf("it belongs to release %q in namespace %q", owner, namespace)
		}
		shared := r.guard.MayShare(o.Resource, o.live)
		switch {
		case shared:
		case r.inherits(o):
			o.inherited, from = true, fmt.Sprintf("it moves from release %q", owner)
		case !r.in.Adopt:
			r.refuse(o, "exists, and %s; --adopt takes it over", from)
			continue
		case owner != "":
			r.warn(o, "TAKEN from release %q in namespace %q, which will no longer be able to update or delete it", owner, namespace)
		}
		o.adopt = true
		if len(o.nodes) > 0 && (!o.live.Marks().Shared || r.decide(o).Step.Writes()) {
			o.entry = nil // whatever was remembered, the marks must be written
			o.report(plan.Adopted, from)
		}
	}
}

// checkMove refuses a prune that only seems to be asked for: the same objects are
// in the input, in another namespace, as when a chart was rendered for the wrong one.
func checkMove(r *run, inv *inventory, doomed []*node) {
	if len(doomed) == 0 || r.fromHistory() || r.in.AllowEmpty {
		return
	}
	nameOf := func(id resource.ID) resource.ID { return resource.ID{Group: id.Group, Kind: id.Kind, Name: id.Name} }
	arrivals, staying := map[resource.ID]string{}, 0
	for _, o := range inv.objects {
		if o.ID.Namespace != "" && len(o.nodes) > 0 && o.exists && !o.found {
			staying++
		} else if o.ID.Namespace != "" {
			arrivals[nameOf(o.ID)] = o.ID.Namespace
		}
	}
	moving := lo.Filter(doomed, func(n *node, _ int) bool { return arrivals[nameOf(n.ID)] != "" })
	for _, n := range moving {
		// Objects that name no namespace stay put, while those that a chart gave the wrong one leave.
		if to := arrivals[nameOf(n.ID)]; !r.guard.Names(n.ID) && (len(moving) > staying || to == "default" && n.ID.Namespace == r.in.Namespace) {
			r.refuse(n.object, "would be pruned, and created anew in namespace %q; if the manifests were rendered for the wrong namespace, "+
				"render them again, and if the move is meant, --allow-empty or --allow-delete %s/%s accepts it", to, n.ID.Kind, n.ID.Name)
		}
	}
}

// checkGaps refuses a prune that may only be due to an empty input, or to a
// manifest that was passed over.
func checkGaps(r *run, doomed []*node) {
	if len(doomed) == 0 || r.fromHistory() || r.in.AllowEmpty {
		return
	}
	gaps := resource.GapsOf(r.in.Resources)
	var known []string
	// A record without Applies is from a planrun that did not store gaps, so its gaps are unknown, not none.
	if r.state != nil && r.state.Applies != nil {
		known = append([]string{}, r.state.Gaps...)
	}
	for _, n := range doomed {
		// An object that is not in the newest revision left the input before this gap came.
		if r.state != nil && n.entry == nil || r.guard.Names(n.ID) {
			continue
		}
		if gap, ok := gaps.Explain(*n.Resource, known); ok {
			r.refuse(n.object, "would be pruned, but %s %s, and the object may belong there; mend or remove that input, "+
				"or if the prune is meant, --allow-empty or --allow-delete %s/%s accepts it", gap.Path, gap.Cause, n.ID.Kind, n.ID.Name)
		}
	}
}

// checkKinds finds a mistyped or missing kind before the first write. It needs the order to be known.
func checkKinds(r *run, inv *inventory) {
	if r.in.Snapshot == nil {
		return
	}
	for i, o := range inv.objects {
		kind := o.ID.GroupKind()
		if _, served := r.in.Snapshot.Scopes[kind]; served || o.exists || len(o.nodes) == 0 || o.Policy.AwaitOnly || inv.references().Defines(i) || r.in.Peers.defines(o.ID) {
			continue
		}
		switch n := o.nodes[0]; {
		case r.action == resource.Uninstall:
			r.warn(o, "does not run: the cluster no longer serves kind %s", kind)
			for _, n := range o.nodes {
				n.idle = true
			}
		case n.start > 0 || n.follows || r.in.Follows && !fields.Builtin(o.ID.Group):
			r.warn(o, "the cluster does not serve kind %s yet; something that runs earlier must install it", kind)
		default:
			r.refuse(o, "the cluster does not serve kind %s, and the input has no CRD for it; check apiVersion and kind, or install the CRD first", kind)
		}
	}
}
