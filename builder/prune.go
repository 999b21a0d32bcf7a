package builder

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

func (b *builder) request(o *object, cause operation.Cause) guard.Request {
	live := o.live
	if !o.observed {
		// The run itself will have written it; the runner asks again of the real object.
		live = resource.Live{Annotations: map[string]string{marks.ReleaseName: b.in.Name, marks.ReleaseNamespace: b.in.Namespace}}
	}
	return guard.Request{ID: o.ID, Cause: cause, Stored: o.Policy, Live: live, Hook: o.storedHook, Adopt: o.adopt}
}

// spare says why the object may not be deleted for that cause; "" if it may.
func (b *builder) spare(o *object, cause operation.Cause) string {
	wanted := cause == operation.CauseRecreate || cause == operation.CauseCleanup
	if wanted && isCRD(o.ID) || cause == operation.CauseRecreate && isNamespace(o.ID) {
		return "deleting a " + o.ID.Kind + " deletes everything that it holds"
	}
	r := b.request(o, cause)
	if o.ID == namespaceID(b.in.Namespace) && (cause != operation.CauseUninstall || b.in.KeepHistory) && (b.guard.Held(r) || b.guard.Spare(r) == "") {
		return "it holds the release's records; uninstall with --allow-delete Namespace/" + o.ID.Name + ", and without --keep-history, deletes it"
	}
	return b.guard.Spare(r)
}

// sortOut decides the fate of everything that is no longer wanted. On an uninstall,
// late is what must outlive the post-delete hooks, and last what must outlive the records.
func (b *builder) sortOut() (doomed, late, last []*node) {
	cause, candidates := operation.CausePrune, b.leftovers
	var staying []*object
	if b.action == resource.Uninstall {
		cause = operation.CauseUninstall
		candidates = slices.Concat(slices.DeleteFunc(slices.Clone(b.objects), func(o *object) bool {
			// A delete hook follows its own policy, unless it is an ordinary resource too.
			return !managed(o.Policy) || !o.exists || len(o.nodes) > 0 && len(o.Policy.On) == 0
		}), b.leftovers)
	} else if len(candidates) > 0 {
		staying = slices.DeleteFunc(slices.Clone(b.objects), func(o *object) bool { return o.Policy.Skip && !o.exists })
	}
	var going []*object
	for _, o := range candidates {
		if reason := b.spare(o, cause); reason == "" {
			going = append(going, o)
		} else if !o.live.Deleting {
			r := b.request(o, cause)
			o.held = b.guard.Held(r) || b.guard.Spare(r) == ""
			o.report(plan.Kept, reason)
			staying = append(staying, o)
		}
	}
	held, needed := holdings(staying), b.neededAfterUninstall()
	for _, o := range going {
		if content := held.in(o); content != nil && !o.live.Deleting {
			o.held = true
			o.report(plan.Kept, "it holds "+content.ID.String()+", which stays")
			continue
		}
		o.report(plan.Deleted, "")
		switch n := newNode(o, ""); {
		case o.ID == namespaceID(b.in.Namespace):
			last = append(last, n)
		case needed[o] || len(o.nodes) > 0:
			late = append(late, n)
		default:
			doomed = append(doomed, n)
		}
	}
	return doomed, late, last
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
	case isNamespace(container.ID):
		return c.namespaces[container.ID.Name]
	case isCRD(container.ID):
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

// neededAfterUninstall gives everything that a post-delete hook needs, directly or not.
func (b *builder) neededAfterUninstall() map[*object]bool {
	var queue []int
	for i, o := range b.objects {
		if b.action == resource.Uninstall && len(o.nodes) > 0 && o.nodes[len(o.nodes)-1].stage == stagePost {
			queue = append(queue, i)
		}
	}
	if len(queue) == 0 {
		return nil
	}
	// Fans are vertices too, numbered after the objects.
	g := b.references()
	needs := make([][]int, len(b.objects)+len(g.Fans))
	for _, ref := range g.Refs {
		if ref.Pulls {
			needs[ref.User] = append(needs[ref.User], ref.Need)
		}
	}
	for i, f := range g.Fans {
		if v := len(b.objects) + i; f.Pulls {
			needs[v] = f.Needs
			for _, user := range f.Users {
				needs[user] = append(needs[user], v)
			}
		}
	}
	needed := map[*object]bool{}
	for i := 0; i < len(queue); i++ {
		v := queue[i]
		if v < len(b.objects) {
			needed[b.objects[v]] = true
		}
		queue, needs[v] = append(queue, needs[v]...), nil
	}
	return needed
}

// advancePrunes honours the kapp rules that put a deletion ahead of a write. They
// are the one exception to pruning last.
func (b *builder) advancePrunes(doomed []*node) {
	if len(doomed) == 0 {
		return
	}
	going := make([]*object, len(doomed))
	byObject := make(map[*object]*node, len(doomed))
	for i, n := range doomed {
		going[i], byObject[n.object] = n.object, n
	}
	groups := newIndex(going).groups
	var ds demands
	for _, o := range b.objects {
		for _, rule := range o.Policy.GroupRules {
			if !rule.Delete && rule.GroupDelete && !rule.Before && len(o.nodes) > 0 {
				ds.add(demandKey{group: rule.Group}, groups[rule.Group], o.nodes[0], rule.Annotation, ruleText(rule), rule.Source)
			}
		}
	}
	for _, n := range doomed {
		for _, rule := range n.Policy.GroupRules {
			if rule.Delete && !rule.GroupDelete && rule.Before {
				ds.add(demandKey{group: rule.Group, before: true}, b.index.groups[rule.Group], n, rule.Annotation, ruleText(rule), rule.Source)
			}
		}
	}
	turn := func(o *object, _ stage) *node {
		if n := byObject[o]; n != nil {
			return n
		}
		return o.turn(stagePre)
	}
	for _, d := range ds.list {
		var writes, deletes []*node
		for _, o := range d.members {
			if n := turn(o, stagePre); n != nil {
				deletes = append(deletes, n)
			}
		}
		for _, asker := range d.askers {
			writes = append(writes, asker.node)
		}
		if d.before {
			writes, deletes = deletes, writes
		}
		if len(writes) == 0 {
			continue
		}
		first := slices.MinFunc(writes, func(x, y *node) int { return x.start - y.start })
		for _, n := range deletes {
			if n.early == nil || first.start < n.start {
				n.early, n.start = b.levels[first.start], first.start
			}
		}
	}
	b.meet(ds, "delete-first", rankDeclared, func(*demand) operation.Phase { return operation.PhaseMain }, turn)
}
