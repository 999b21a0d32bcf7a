package builder

import (
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// spareDeleteHooks keeps the hooks of an uninstall from blocking it for what a failed deploy has left undone.
func spareDeleteHooks(r *run, inv *inventory) {
	if r.action != resource.Uninstall || r.in.Snapshot == nil || r.state == nil {
		return
	}
	everDeployed := slices.ContainsFunc(r.in.History, func(s release.Summary) bool { return s.Status == release.Deployed || s.Status == release.Superseded }) ||
		r.state.Unseen || slices.ContainsFunc(r.state.Objects, func(e release.Entry) bool { return e.UID != "" && !e.RunsOnce() })
	for i, o := range inv.objects {
		if len(o.nodes) == 0 {
			continue
		}
		needed := inv.neededBy([]int{i})
		unmade, lacks := lo.Find(inv.objects, func(need *object) bool {
			return needed[need] && !need.exists && len(need.nodes) == 0 && managed(need.Policy) && need.entry != nil && need.entry.UID == ""
		})
		switch {
		case lacks && (!o.exists || !r.resumed):
			r.warn(o, "does not run: it needs %s, which no deploy came as far as creating", unmade.ID)
			for _, n := range o.nodes {
				n.idle = true
			}
		case !everDeployed:
			// What the hook is to tidy up may never have worked.
			o.Policy.Tracking.FailMode = resource.FailIgnore
		}
	}
}

const rbacGroup = "rbac.authorization.k8s.io"

// ownRights gives those of the objects to which the user owes their identity or some of their rights.
func ownRights(user resource.User, going []*object) map[*object]bool {
	if user.Name == "" || slices.Contains(user.Groups, "system:masters") {
		return nil
	}
	isAccount := func(namespace, name string) bool { return user.Name == "system:serviceaccount:"+namespace+":"+name }
	byID := lo.KeyBy(going, func(o *object) resource.ID { return o.ID })
	own := map[*object]bool{}
	add := func(o *object) {
		// What is in a Namespace that goes cannot outlast it.
		if o != nil && byID[guard.Namespace(o.ID.Namespace)] == nil {
			own[o] = true
		}
	}
	for _, o := range going {
		object := fields.Map(o.Object.Object)
		if o.ID.Group == "" && o.ID.Kind == "ServiceAccount" && isAccount(o.ID.Namespace, o.ID.Name) {
			add(o)
		}
		if o.ID.Group == rbacGroup && slices.ContainsFunc(object.Maps("subjects"), func(s fields.Map) bool {
			kind, name := s.Text("kind"), s.Text("name")
			return kind == "User" && name == user.Name || kind == "Group" && slices.Contains(user.Groups, name) ||
				kind == "ServiceAccount" && isAccount(lo.CoalesceOrEmpty(s.Text("namespace"), o.ID.Namespace), name)
		}) {
			role := resource.ID{Group: rbacGroup, Kind: object.Text("roleRef", "kind"), Name: object.Text("roleRef", "name")}
			if role.Kind == "Role" {
				role.Namespace = o.ID.Namespace
			}
			add(o)
			add(byID[role])
		}
	}
	return own
}

// giveUpRights deletes the objects of [ownRights] after the given vertices. Deleting any of them
// may end the right to delete the rest, so those are first attached to a binding.
func (f frame) giveUpRights(nodes []*node, after []int) {
	const reason = "the user's own rights come from it"
	binding := func(namespace string) *node {
		n, _ := lo.Find(nodes, func(n *node) bool { return n.Object.Object["roleRef"] != nil && n.ID.Namespace == namespace })
		return n
	}
	var attachments, bindings, rest []operation.Operation
	for _, n := range nodes {
		op := n.operation(operation.Delete, "", operation.PhaseEnd)
		op.Cause = operation.CauseUninstall
		switch owner := lo.CoalesceOrEmpty(binding(""), binding(n.ID.Namespace)); owner {
		case n, nil:
			bindings = append(bindings, op)
		default:
			attach := n.operation(operation.Attach, "", operation.PhaseEnd)
			attach.For, attach.Cause = owner.ID, op.Cause
			attachments, rest = append(attachments, attach), append(rest, op)
		}
	}
	for _, ops := range [][]operation.Operation{attachments, bindings, rest} {
		var added []int
		for _, op := range ops {
			added = append(added, f.add(op))
			f.gather(after, added[len(added)-1], reason)
		}
		after = lo.CoalesceSliceOrEmpty(added, after)
	}
}
