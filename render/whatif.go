package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/resource"
)

// WhatIf shows a simulated failure: what would be skipped, and the failure plan
// that would run. r.Result comes from [plan.Plan.Simulate], and takes the place
// of opts.Result. [JSON] is that of the failure plan, with the lists "failed"
// and "skipped" added.
func WhatIf(w io.Writer, r plan.Report, opts GraphOptions) error {
	if err := opts.check(r.Plan, r.FailurePlan); err != nil {
		return err
	}
	if r.Result == nil {
		return invalid("there is no result to show")
	}
	failure := cmp.Or(r.FailurePlan, &plan.Plan{Action: r.Plan.Action, Release: r.Plan.Release})
	if opts.Format == JSON {
		part, err := diagram.Focus(r.Plan, opts.Focus)
		if err != nil {
			return err
		}
		return whatIfJSON(w, part, r.Result, failure)
	}
	shown := opts.diagram()
	shown.Result, shown.Simulated, shown.Sequels = r.Result, true, []diagram.Sequel{{Name: "failure plan", Plan: failure}}
	g, err := diagram.Build(r.Plan, shown)
	if err != nil {
		return err
	}
	g.Summary = supposition(g)
	if cmp.Or(opts.Format, Text) == Text {
		return writeText(w, whatIfText(g, text.Painter(opts.Color)))
	}
	return draw(w, g, r.Plan.Warnings, opts)
}

// supposition gives "if Job shop/migrate fails, 3 of 9 are skipped".
func supposition(g *diagram.Graph) string {
	var failed []string
	skipped, all := 0, 0
	for sheet, n := range g.Work() {
		if sheet.Sections[n.Section].Failure {
			continue
		}
		all++
		switch n.Outcome {
		case plan.Failed:
			failed = append(failed, sheet.Named(n))
		case plan.Skipped:
			skipped++
		}
	}
	subject := strings.Join(failed, " and ") + " fail"
	switch {
	case len(failed) < 2:
		subject = cmp.Or(strings.Join(failed, ""), "nothing here") + " fails"
	case len(failed) > 2:
		subject = fmt.Sprintf("%s and %d more fail", failed[0], len(failed)-1)
	}
	return fmt.Sprintf("if %s, %d of %d would be skipped", subject, skipped, all)
}

// affected is an operation that a simulated failure stops.
type affected struct {
	ID        string         `json:"id"`
	Kind      operation.Kind `json:"kind"`
	Resource  resource.ID    `json:"resource"`
	BlockedBy string         `json:"blockedBy,omitempty"`
}

func whatIfJSON(w io.Writer, p *plan.Plan, r *plan.Result, failure *plan.Plan) error {
	steps := make(map[string]plan.Step, len(r.Steps))
	for _, s := range r.Steps {
		steps[s.Operation] = s
	}
	byOutcome := map[plan.Outcome][]affected{plan.Failed: {}, plan.Skipped: {}}
	for _, op := range p.Operations {
		s := steps[op.ID]
		if list, ok := byOutcome[s.Outcome]; ok {
			byOutcome[s.Outcome] = append(list, affected{op.ID, op.Kind, op.Resource, s.BlockedBy})
		}
	}
	// The plan has a MarshalJSON of its own, so embedding it would hide the additions.
	fields := map[string]json.RawMessage{}
	for _, part := range []any{failure, byOutcome} {
		data, err := json.Marshal(part)
		if err == nil {
			err = json.Unmarshal(data, &fields)
		}
		if err != nil {
			return fmt.Errorf("encode the failure plan: %w", err)
		}
	}
	return text.WriteJSON(w, fields, "  ")
}

// whatIfText lists what a simulated failure stops, and the failure plan in an order
// in which it can run.
func whatIfText(g *diagram.Graph, paint text.Painter) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", paint.Paint(text.Bold, g.Title), g.Summary)
	lines := map[plan.Outcome][]string{}
	var failure []string
	for sheet, n := range g.Work() {
		note := n.Action()
		if n.Hook != "" && n.Verb == string(plan.HookRun) {
			note = n.Hook + " hook"
		}
		line := sheet.Named(n) + "  " + paint.Paint(styleOf(n), "["+note+"]")
		if sheet.Sections[n.Section].Failure {
			failure = append(failure, line)
		} else {
			lines[n.Outcome] = append(lines[n.Outcome], line)
		}
	}
	list := func(title string, lines []string, otherwise string) {
		if len(lines) == 0 && otherwise == "" {
			return
		}
		fmt.Fprintf(&b, "\n%s\n", paint.Paint(text.Bold, title))
		if len(lines) == 0 {
			lines = []string{otherwise}
		}
		for _, line := range lines {
			fmt.Fprintf(&b, "  %s\n", line)
		}
	}
	list("Fails", lines[plan.Failed], "")
	list("Begun, but not finished", lines[plan.Cancelled], "")
	list("Skipped", lines[plan.Skipped], "nothing")
	list("Failure plan", failure, "nothing to do")
	return b.String()
}
