package outline

import (
	"fmt"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/term"
	"github.com/planrun/planrun/render/internal/view"
)

// WhatIf lists what a simulated failure stops, and the failure plan in an order
// in which it can run.
func WhatIf(g *view.Graph, paint term.Painter) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", paint.Paint(term.Bold, g.Title), g.Summary)
	lines := map[plan.Outcome][]string{}
	var failure []string
	for i := range g.Nodes {
		n := &g.Nodes[i]
		if n.Barrier() {
			continue
		}
		note := n.Verb
		if n.Hook != "" && n.Verb == string(plan.HookRun) {
			note = n.Hook + " hook"
		}
		line := n.Label() + "  " + paint.Paint(styleOf(n), "["+note+"]")
		if g.Sections[n.Section].Failure {
			failure = append(failure, line)
		} else {
			lines[n.Outcome] = append(lines[n.Outcome], line)
		}
	}
	list := func(title string, lines []string, otherwise string) {
		if len(lines) == 0 && otherwise == "" {
			return
		}
		fmt.Fprintf(&b, "\n%s\n", paint.Paint(term.Bold, title))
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
