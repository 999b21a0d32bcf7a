package builder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// checkPending stops at a revision that is pending and not planrun's. Helm takes
// no lock, so that status is the only sign of a Helm at work.
func (b *builder) checkPending() error {
	if r := b.in.Newest; r != nil && r.Status.Pending() && r.State == nil && !b.in.TakeOverPending {
		return fmt.Errorf("%w: Helm marked revision %d of %q %s; if Helm is no longer running, --take-over-pending goes on",
			ErrPending, r.Revision, b.in.Name, r.Status)
	}
	return nil
}

func (b *builder) checkRequest() {
	if err := release.ValidateName(b.in.Name); err != nil {
		b.refuse(nil, "%v", err)
	}
	if b.fromHistory() {
		return
	}
	if !b.in.AllowEmpty && !slices.ContainsFunc(b.in.Resources, func(r resource.Resource) bool { return !r.Policy.Skip }) {
		b.refuse(nil, "the input holds no objects to deploy, which would prune the whole release; --allow-empty accepts that")
	}
	if r := b.in.Newest; r != nil && !r.Chart.Placeholder && r.Status != release.Uninstalled && !b.in.Adopt {
		b.refuse(nil, "Helm made release %q from chart %q; --adopt takes it over, after which that chart and its values are no longer its source",
			b.in.Name, r.Chart.Name+"-"+r.Chart.Version)
	}
}

// checkSelectors only warns: one command line often serves many revisions.
func (b *builder) checkSelectors() {
	check := func(flag string, selectors []resource.Selector, among []*object) {
		for _, s := range selectors {
			if !slices.ContainsFunc(among, func(o *object) bool { return o.matches(s) }) {
				b.warn(nil, "%s %s matches nothing in the release%s", flag, s, nearest(s, among))
			}
		}
	}
	check("--skip-wait", b.in.SkipWait, b.objects)
	check("--allow-delete", b.in.AllowDelete, slices.Concat(b.objects, b.leftovers))
}

// checkOwners refuses to write over what is not the release's, unless it may be adopted.
func (b *builder) checkOwners() {
	for _, o := range b.objects {
		writes := managed(o.Policy) && (len(o.nodes) > 0 || b.runsOnFailure(o))
		leftAsItIs := o.Policy.CreateOnly && (len(o.Policy.Hooks) == 0 || !runsOnce(o.ID))
		if !writes || !o.exists || o.ours || o.live.Deleting || leftAsItIs {
			continue
		}
		owner, namespace := guard.Owner(o.live)
		from := "it belongs to no release"
		if owner != "" {
			from = fmt.Sprintf("it belongs to release %q in namespace %q", owner, namespace)
		}
		switch {
		case shared(o.Object.GetAnnotations()) && (owner == "" || shared(o.live.Annotations)):
		case owner == "" && o.ID == namespaceID(b.in.Namespace):
		case !b.in.Adopt:
			b.refuse(o, "exists, and %s; --adopt takes it over", from)
			continue
		case owner != "":
			b.warn(o, "TAKEN from release %q in namespace %q, which will no longer be able to update or delete it", owner, namespace)
		}
		o.adopt = true
		if len(o.nodes) > 0 && (!b.trusted || !o.intact() || !shared(o.live.Annotations)) {
			o.entry = nil // whatever was remembered, the marks must be written
			o.report(plan.Adopted, from)
		}
	}
}

// shared reports whether annotations let any release write the object.
func shared(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations["werf.io/ownership"]), "anyone")
}

// checkKinds finds a mistyped or missing kind before the first write.
func (b *builder) checkKinds() {
	if b.in.Snapshot == nil {
		return
	}
	for i, o := range b.objects {
		kind := o.ID.GroupKind()
		if _, served := b.in.Snapshot.Scopes[kind]; served || o.exists || len(o.nodes) == 0 || o.Policy.AwaitOnly || b.refs.Defines(i) {
			continue
		}
		switch n := o.nodes[0]; {
		case b.action == resource.Uninstall:
			b.warn(o, "does not run: the cluster no longer serves kind %s", kind)
			for _, n := range o.nodes {
				n.idle = true
			}
		case n.start > 0 || n.follows:
			b.warn(o, "the cluster does not serve kind %s yet; something that runs earlier must install it", kind)
		default:
			b.refuse(o, "the cluster does not serve kind %s, and the input has no CRD for it; check apiVersion and kind, or install the CRD first", kind)
		}
	}
}
