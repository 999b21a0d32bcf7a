package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// review is what a plan changes, sorted for a reader. Text and Markdown show the same one.
type review struct {
	part
	shared []sharedChange
	// releases is set for a plan of many. The review's own groups then only count.
	releases []part
}

// part is the changes of one plan.
type part struct {
	plan   *plan.Plan
	groups []group
}

// group is the changes that have one effect, and the words for them.
type group struct {
	effect        plan.Effect
	sign, heading string
	one, many     string
	style         text.Style
	destructive   bool
	items         []*item
}

// failureHook is the effect under which a review lists what only a failure would create.
const failureHook plan.Effect = "failure-hook"

func reviewOf(p *plan.Plan) review {
	changes := slices.Clone(p.Changes)
	for _, op := range p.Operations {
		listed := func(c plan.Change) bool {
			return c.Resource == op.Resource && cmp.Or(c.Target.Cluster, p.Cluster) == op.Target.Cluster
		}
		if op.CreatesHome() && !slices.ContainsFunc(changes, listed) {
			changes = append(changes, plan.Change{Target: op.Target, Resource: op.Resource, Effect: plan.Created, Reason: "it holds the release's records"})
		}
	}
	for _, c := range p.OnFailure() {
		c.Effect = failureHook
		changes = append(changes, c)
	}
	items, shared := itemsOf(changes)
	all := lo.ToSlicePtr(items)
	r := review{part: part{p, groupsOf(all)}, shared: shared}
	if len(p.Parts) > 0 {
		byTarget := lo.GroupBy(all, func(it *item) operation.Target { return it.Target })
		r.releases = lo.Map(p.Split(), func(own *plan.Plan, _ int) part { return part{own, groupsOf(byTarget[own.Target()])} })
	}
	return r
}

// groupsOf sorts changes by effect. The destructive come last, next to the prompt.
func groupsOf(items []*item) []group {
	all := []group{
		{effect: plan.Created, sign: "+", heading: "Create", one: "to create", style: text.Green},
		{effect: plan.Updated, sign: "~", heading: "Update", one: "to update", style: text.Yellow},
		{effect: plan.Repaired, sign: "~", heading: "Repair drift", one: "drifted", style: text.Yellow},
		{effect: plan.Adopted, sign: "<", heading: "Adopt", one: "to adopt", style: text.Cyan},
		{effect: plan.HookRun, sign: ">", heading: "Run hooks", one: "hook to run", many: "hooks to run", style: text.Magenta},
		{effect: failureHook, sign: "?", heading: "Run only after a failure", one: "failure hook", many: "failure hooks", style: text.Magenta},
		{effect: plan.Kept, sign: "=", heading: "Keep", one: "kept", style: text.Cyan},
		{effect: plan.Recreated, sign: "! -/+", heading: "RECREATE", one: "to RECREATE", style: text.Alarm, destructive: true},
		{effect: plan.Deleted, sign: "! -", heading: "DELETE", one: "to DELETE", style: text.Alarm, destructive: true},
		{effect: plan.Unchanged, one: "unchanged", style: text.Dim},
	}
	for _, it := range items {
		at := slices.IndexFunc(all, func(g group) bool { return g.effect == it.Effect })
		if at < 0 {
			name := redact.Text(string(it.Effect))
			at, all = len(all), append(all, group{effect: it.Effect, sign: "*", heading: name, one: name})
		}
		all[at].items = append(all[at].items, it)
	}
	return slices.DeleteFunc(all, func(g group) bool { return len(g.items) == 0 })
}

// summary counts the changes; dress marks up each count.
func (p part) summary(dress func(g group, count string) string) string {
	counts := strings.Join(lo.Map(p.groups, func(g group, _ int) string {
		if len(g.items) > 1 && g.many != "" {
			g.one = g.many
		}
		return dress(g, fmt.Sprintf("%d %s", len(g.items), g.one))
	}), ", ")
	if p.has(plan.Unchanged, plan.Kept, failureHook) {
		return counts
	}
	line := "no changes"
	if p.plan.HasChanges() {
		line = "no object changes, but the release record does"
	}
	if counts != "" {
		line += " (" + counts + ")"
	}
	return line
}

// has reports whether there is a change with an effect other than these.
func (p part) has(except ...plan.Effect) bool {
	return slices.ContainsFunc(p.groups, func(g group) bool { return !slices.Contains(except, g.effect) })
}

// footnotes explain the marks of the objects that the server has not checked.
func footnotes(p *plan.Plan) (notes []string) {
	if slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Unchecked && !c.Forbidden }) {
		notes = append(notes, "Not checked yet: the server cannot check an object until its Namespace or CRD, which this plan creates, exists.")
	}
	if slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Forbidden }) {
		notes = append(notes, "Not checked by the server: a dry run needs the right to write, so the diff compares the manifest with the live object.")
	}
	return notes
}
