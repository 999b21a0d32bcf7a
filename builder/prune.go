package builder

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// fates sorts the objects that go by when they may.
type fates struct {
	doomed []*node
	// On an uninstall, late must outlive the post-delete hooks, and last the records.
	// rights go at the very end, since the user needs them until then.
	late, last, rights []*node
}

// sortOut decides the fate of everything that is no longer wanted.
func sortOut(r *run, inv *inventory) (f fates) {
	cause, candidates := operation.CausePrune, inv.leftovers
	var staying []*object
	if r.action == resource.Uninstall {
		cause = operation.CauseUninstall
		candidates = slices.Concat(slices.DeleteFunc(slices.Clone(inv.objects), func(o *object) bool {
			// A delete hook follows its own policy, unless it is an ordinary resource too.
			return !managed(o.Policy) || !o.exists || len(o.nodes) > 0 && len(o.Policy.On) == 0
		}), inv.leftovers)
	} else if len(candidates) > 0 {
		staying = slices.DeleteFunc(slices.Clone(inv.objects), func(o *object) bool { return o.Policy.Skip && !o.exists })
	}
	var going []*object
	for _, o := range candidates {
		if r.sparesLeftover(o) {
			o.held, staying = true, append(staying, o)
		} else if reason := r.bequest(o); reason != "" {
			// It stays on this release's books until the other has taken it.
			if o.held, staying = o.ours, append(staying, o); o.ours {
				o.report(plan.Kept, reason)
			}
		} else if verdict := r.judge(o, cause); verdict.Reason == "" {
			going = append(going, o)
		} else if !o.live.Deleting {
			o.held, staying = verdict.Held, append(staying, o)
			o.report(plan.Kept, verdict.Reason)
		}
	}
	held := holdings(staying)
	var needed, rights map[*object]bool
	if r.action == resource.Uninstall {
		needed, rights = neededByPostHooks(inv), ownRights(lo.FromPtr(r.in.Snapshot).User, going)
	}
	for _, o := range going {
		if content := held.in(o); content != nil && !o.live.Deleting {
			o.held = true
			o.report(plan.Kept, "it holds "+content.ID.String()+", which stays")
			continue
		}
		o.report(plan.Deleted, "")
		switch n := newNode(o, ""); {
		case o.ID == guard.Namespace(r.in.Namespace):
			f.last = append(f.last, n)
		case rights[o] && len(o.nodes) == 0:
			f.rights = append(f.rights, n)
		case needed[o] || len(o.nodes) > 0:
			f.late = append(f.late, n)
		default:
			f.doomed = append(f.doomed, n)
		}
	}
	return f
}

// contents holds one object of each namespace, and of each custom kind by its group.
type contents struct {
	namespaces map[string]*object
	groups     map[string][]*object
}

func holdings(objects []*object) contents {
	c := contents{map[string]*object{}, map[string][]*object{}}
	seen := map[schema.GroupKind]bool{}
	for _, o := range slices.Backward(objects) {
		c.namespaces[o.ID.Namespace] = o
		if kind := o.ID.GroupKind(); !seen[kind] {
			seen[kind] = true
			c.groups[kind.Group] = append(c.groups[kind.Group], o)
		}
	}
	return c
}

// in gives an object that would go with a Namespace or a CRD, or nil.
func (c contents) in(container *object) *object {
	switch {
	case guard.IsNamespace(container.ID):
		return c.namespaces[container.ID.Name]
	case container.ID.IsCRD():
		// A leftover may be known only by its name, which is PLURAL.GROUP.
		name, kind := schema.ParseGroupResource(container.ID.Name), definedKind(container).Kind
		for _, o := range c.groups[name.Group] {
			if o.ID.Kind == kind || kind == "" && (resource.Selector{Kind: name.Resource}).Matches(o.ID) {
				return o
			}
		}
	}
	return nil
}

// neededByPostHooks gives everything that a post-delete hook needs, directly or not.
func neededByPostHooks(inv *inventory) map[*object]bool {
	var queue []int
	for i, o := range inv.objects {
		if len(o.nodes) > 0 && o.nodes[len(o.nodes)-1].stage == stagePost {
			queue = append(queue, i)
		}
	}
	return inv.neededBy(queue)
}

// neededBy gives the objects with those indexes, and all that they cannot do without.
func (inv *inventory) neededBy(queue []int) map[*object]bool {
	if len(queue) == 0 {
		return nil
	}
	// Fans are vertices too, numbered after the objects.
	g := inv.references()
	needs := make([][]int, len(inv.objects)+len(g.Fans))
	for _, ref := range g.Refs {
		if ref.Pulls {
			needs[ref.User] = append(needs[ref.User], ref.Need)
		}
	}
	for i, f := range g.Fans {
		if v := len(inv.objects) + i; f.Pulls {
			needs[v] = f.Needs
			for _, user := range f.Users {
				needs[user] = append(needs[user], v)
			}
		}
	}
	needed := map[*object]bool{}
	for i := 0; i < len(queue); i++ {
		v := queue[i]
		if v < len(inv.objects) {
			needed[inv.objects[v]] = true
		}
		queue, needs[v] = append(queue, needs[v]...), nil
	}
	return needed
}
