package builder

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// demand is an order that annotations ask for against one set of objects.
type demand struct {
	demandKey
	members []*object
	askers  []end
}

type demandKey struct {
	// Either selector or group names the members.
	selector resource.Selector
	group    string
	// before puts the askers ahead of the members; present is met by existence.
	before, present bool
	stage           stage
}

// demands gathers the askers of each order, so that many of them share one barrier.
type demands struct {
	list  []*demand
	byKey map[demandKey]*demand
}

func (ds *demands) add(key demandKey, members []*object, asker *node, annotation, text string, source resource.Source) {
	ask := end{asker, why{
		reason: asker.ID.String() + " " + text + " (" + annotation + ")",
		origin: plan.Declared, source: cmp.Or(source, asker.Source),
	}}
	d := ds.byKey[key]
	if d == nil {
		d = &demand{demandKey: key, members: members}
		ds.list = append(ds.list, d)
		if len(members) > 1 {
			if ds.byKey == nil {
				ds.byKey = map[demandKey]*demand{}
			}
			ds.byKey[key] = d
		}
	}
	d.askers = append(d.askers, ask)
}

func (d *demand) name() string {
	if d.group != "" {
		return "change group " + d.group
	}
	return "the objects that match " + d.selector.String()
}

// meet links the askers of each demand with the nodes of its members. scope makes
// the ids of its barriers unique.
func (ln *linker) meet(ds demands, scope string, r rank, phase func(*demand) operation.Phase, turn func(*object, stage) *node) {
	for i, d := range ds.list {
		var members []end
		for _, o := range d.members {
			if n := turn(o, d.stage); n != nil {
				members = append(members, end{node: n})
			}
		}
		connect := func(askers []end) {
			f := fan{from: members, to: askers, ready: !d.present, rank: r, phase: phase(d)}
			if len(members) > 1 && len(askers) > 1 {
				f.id, f.title = scope+"/"+strconv.Itoa(i)+"/"+cmp.Or(d.group, d.selector.String()), d.name()
			}
			if d.before {
				f.from, f.to = f.to, f.from
			}
			ln.addFan(f)
		}
		if len(members) < 2 || len(d.askers) < 2 {
			connect(d.askers)
			continue
		}
		// A member that asks does not wait for itself, so it cannot use the barrier.
		// Two of them are a cycle already, and more would add only edges.
		isMember := make(map[*object]bool, len(members))
		for _, m := range members {
			isMember[m.object] = true
		}
		var outside []end
		inside := map[*object]bool{}
		for _, asker := range d.askers {
			if !isMember[asker.object] {
				outside = append(outside, asker)
			} else if len(inside) < 2 {
				inside[asker.object] = true
				connect([]end{asker})
			}
		}
		connect(outside)
	}
}

func dependencyText(d resource.Dependency) string {
	if d.Present {
		return "waits for " + d.Target.String() + " to exist"
	}
	return "waits for " + d.Target.String() + " to be ready"
}

func ruleText(rule resource.GroupRule) string {
	verb, order := "is written", " after"
	if rule.Delete {
		verb = "is deleted"
	}
	if rule.Before {
		order = " before"
	}
	if rule.GroupDelete {
		order += " the deletion of"
	}
	return verb + order + " change group " + rule.Group
}

// declare links the nodes as their annotations ask, and checks every target.
func (ln *linker) declare() {
	ln.index = newIndex(ln.objects)
	var ds demands
	for _, o := range ln.objects {
		if o.Policy.Skip || o.aside {
			continue
		}
		for _, d := range o.Policy.After {
			if d.External {
				continue
			}
			members, selector := ln.index.targets(o, d)
			ln.checkTargets(o, d, members)
			for _, n := range o.nodes {
				ds.add(demandKey{selector: selector, present: d.Present, stage: n.stage}, members, n, d.Annotation, dependencyText(d), d.Source)
			}
		}
		for _, d := range o.Policy.DeleteAfter {
			if members, _ := ln.index.targets(o, d); len(members) == 0 && !d.External && !ln.fromHistory() {
				// Its target may simply have left the manifests first.
				ln.warn(o, "%s: %s matches nothing in the release", d.Annotation, d.Target)
			}
		}
		for _, rule := range o.Policy.GroupRules {
			for _, n := range o.nodes {
				if !rule.Delete && !rule.GroupDelete {
					ds.add(demandKey{group: rule.Group, before: rule.Before, stage: n.stage}, ln.index.groups[rule.Group], n, rule.Annotation, ruleText(rule), rule.Source)
				}
			}
		}
	}
	ln.meet(ds, "order", hard, func(d *demand) operation.Phase { return d.stage.phase() }, (*object).turn)
}

// suggestionLimit keeps an input that is wrong throughout from costing a scan for each error.
const suggestionLimit = 50

func (ln *linker) checkTargets(o *object, d resource.Dependency, members []*object) {
	var message string
	switch {
	case len(members) == 0:
		message = "matches nothing in the release"
		if len(ln.problems)+len(ln.warnings) < suggestionLimit {
			message += nearest(d.Target, slices.DeleteFunc(slices.Clone(ln.objects), func(other *object) bool { return other == o }))
		}
	case len(members) == 1 && members[0] == o:
		message = "matches only the object itself, which is a cycle"
	default:
		return
	}
	p := problem(o, "%s: %s %s", d.Annotation, d.Target, message)
	switch p.Source = cmp.Or(d.Source, o.Source); {
	case ln.action == resource.Uninstall:
	// Nobody can edit a revision, or what a vendor's template says. A partial deploy's target may come with the next.
	case ln.fromHistory(), ln.carried != nil, o.Rendered != nil && o.Rendered.GetAnnotations()[d.Annotation] != "":
		ln.warnings = append(ln.warnings, p)
	default:
		ln.problems = append(ln.problems, p)
	}
}

// awaitExternals adds one wait for each outside object and level. It starts with the
// level, because an earlier one may be what creates or changes that object.
func (ln *linker) awaitExternals() {
	type key struct {
		id      resource.ID
		present bool
		start   int
	}
	waits, taken := map[key]*node{}, map[string]bool{}
	for _, l := range ln.levels {
		for _, n := range l.nodes {
			for _, d := range n.Policy.After {
				if !d.External || ln.repeat && !ln.drifted(n.object) {
					continue
				}
				k := key{ln.externalID(n.object, d), d.Present, n.start}
				if waits[k] == nil {
					kind := operation.TrackReadiness
					if d.Present {
						kind = operation.TrackPresence
					}
					id := "external/" + operation.ID("", string(kind), k.id)
					if taken[id] {
						id = "level-" + strconv.Itoa(n.start) + "/" + id
					}
					taken[id], waits[k] = true, newNode(nil, "")
					wait := waits[k]
					wait.write = ln.then(wait, operation.Operation{ID: id, Kind: kind, Resource: k.id, Phase: n.phase, External: true}, "")
					ln.levels[n.start].externals = append(ln.levels[n.start].externals, wait.first)
				}
				ln.addLink(link{waits[k], n, true, hard, why{
					reason: n.ID.String() + " " + dependencyText(d) + ", outside the release (" + d.Annotation + ")",
					origin: plan.Declared, source: cmp.Or(d.Source, n.Source),
				}})
			}
		}
	}
}

// externalID keeps the kind as it was spelt: only the cluster can resolve it, and
// say whether the namespace counts.
func (ln *linker) externalID(o *object, d resource.Dependency) resource.ID {
	own := o.ID.Namespace
	if d.ReleaseWide {
		own = ""
	}
	return resource.ID{Group: d.Target.Group, Kind: d.Target.Kind, Namespace: cmp.Or(d.Target.Namespace, own, ln.in.Namespace), Name: d.Target.Name}
}
