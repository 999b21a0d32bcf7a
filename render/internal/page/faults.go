package page

import (
	"fmt"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// findFaults lists the failures, and then what was cut short: all of it if
// nothing failed, else only what has evidence of its own.
func (run *Run) findFaults(g *diagram.Graph) {
	blocked := map[string][]string{}
	for i := range g.Nodes {
		if n := &g.Nodes[i]; n.Outcome == plan.Skipped && !n.Barrier() && len(n.Steps) > 0 {
			by := n.Steps[0].Ran.BlockedBy
			blocked[by] = append(blocked[by], n.Label())
		}
	}
	for _, outcome := range []plan.Outcome{plan.Failed, plan.Cancelled} {
		explained := len(run.Faults) > 0
		for i := range g.Nodes {
			n := &g.Nodes[i]
			for _, s := range n.Steps {
				if n.Barrier() || s.Ran.Outcome != outcome || explained && s.Ran.Evidence == nil {
					continue
				}
				names := blocked[s.Ran.Operation]
				if len(names) > 20 {
					names = append(names[:20:20], fmt.Sprintf("and %d more", len(names)-20))
				}
				run.Faults = append(run.Faults, fault{n.Label(), n.Source, outcome, evidenceOf(s.Ran), strings.Join(names, ", ")})
			}
		}
	}
	if len(run.Faults) > maxFaults {
		run.FaultsLeft, run.Faults = len(run.Faults)-maxFaults, run.Faults[:maxFaults]
	}
}

func evidenceOf(s plan.Step) (lines []string) {
	add := func(indent string, texts ...string) {
		for _, text := range texts {
			lines = append(lines, indent+redact.Text(text))
		}
	}
	list := func(indent, title string, texts []string) {
		if len(texts) > 0 {
			add(indent, title)
			add(indent+"  ", texts...)
		}
	}
	if s.Error != "" {
		add("", strings.Split(s.Error, "\n")...)
	}
	if s.Evidence == nil {
		return lines
	}
	if !strings.Contains(s.Error, s.Evidence.Reason) {
		add("", s.Evidence.Reason)
	}
	for _, c := range s.Evidence.Containers {
		line := fmt.Sprintf("pod %s, container %s", c.Pod, c.Container)
		if c.State != "" {
			line += ", " + c.State
		}
		if c.ExitCode != nil {
			line += fmt.Sprintf(", exit code %d", *c.ExitCode)
		}
		if c.Restarts > 0 {
			line += ", " + text.Count(int(c.Restarts), "restart")
		}
		add("", line)
		list("  ", "log before the last restart:", c.PreviousLog)
		list("  ", "last log lines:", c.Log)
	}
	list("", "events:", s.Evidence.Events)
	return lines
}
