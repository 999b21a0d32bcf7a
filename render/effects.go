package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
)

// group is the changes that have one effect, and the words for them.
type group struct {
	effect        plan.Effect
	sign, heading string
	one, many     string
	style         text.Style
	destructive   bool
	changes       []plan.Change
}

// groups sorts changes by effect. The destructive come last, next to the prompt.
func groups(p *plan.Plan) []group {
	all := []group{
		{effect: plan.Created, sign: "+", heading: "Create", one: "to create", style: text.Green},
		{effect: plan.Updated, sign: "~", heading: "Update", one: "to update", style: text.Yellow},
		{effect: plan.Repaired, sign: "~", heading: "Repair drift", one: "drifted", style: text.Yellow},
		{effect: plan.Adopted, sign: "<", heading: "Adopt", one: "to adopt", style: text.Cyan},
		{effect: plan.HookRun, sign: ">", heading: "Run hooks", one: "hook to run", many: "hooks to run", style: text.Magenta},
		{effect: plan.Kept, sign: "=", heading: "Keep", one: "kept", style: text.Cyan},
		{effect: plan.Recreated, sign: "! -/+", heading: "RECREATE", one: "to RECREATE", style: text.Alarm, destructive: true},
		{effect: plan.Deleted, sign: "! -", heading: "DELETE", one: "to DELETE", style: text.Alarm, destructive: true},
		{effect: plan.Unchanged, one: "unchanged", style: text.Dim},
	}
	for _, c := range p.Changes {
		at := slices.IndexFunc(all, func(g group) bool { return g.effect == c.Effect })
		if at < 0 {
			name := redact.Text(string(c.Effect))
			at, all = len(all), append(all, group{effect: c.Effect, sign: "*", heading: name, one: name})
		}
		all[at].changes = append(all[at].changes, c)
	}
	return slices.DeleteFunc(all, func(g group) bool { return len(g.changes) == 0 })
}

// summary counts the changes; dress marks up each count.
func summary(p *plan.Plan, all []group, dress func(g group, count string) string) string {
	var parts []string
	acts := false
	for _, g := range all {
		words := g.one
		if len(g.changes) > 1 && g.many != "" {
			words = g.many
		}
		parts = append(parts, dress(g, fmt.Sprintf("%d %s", len(g.changes), words)))
		acts = acts || g.effect != plan.Unchanged && g.effect != plan.Kept
	}
	counts := strings.Join(parts, ", ")
	if acts {
		return counts
	}
	text := "no changes"
	if p.HasChanges() {
		text = "no object changes, but the release record does"
	}
	if counts != "" {
		text += " (" + counts + ")"
	}
	return text
}

const uncheckedNote = "the server cannot check an object until its Namespace or CRD, which this plan creates, exists"

func anyUnchecked(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Unchecked })
}
