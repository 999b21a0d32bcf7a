package render

import (
	"fmt"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

const maxFaults, maxBlocked = 50, 20

// fault is a step that failed or was cut short.
type fault struct {
	Node          int
	Label, Source string
	Outcome       plan.Outcome
	Lines         []string
	Blocked       string
}

// findFaults lists the failures, and then what was cut short: all of it if
// nothing failed, else only what has evidence of its own.
func (r *report) findFaults(whole *diagram.Graph, d *data) {
	blocked := map[int][]string{}
	for _, n := range whole.Work() {
		for _, by := range d.Nodes[d.ids[n]].Blockers {
			blocked[by] = append(blocked[by], d.Nodes[d.ids[n]].name())
		}
	}
	for _, outcome := range []plan.Outcome{plan.Failed, plan.Cancelled} {
		explained := len(r.Faults) > 0
		for _, n := range whole.Work() {
			for _, s := range n.Steps {
				if s.Ran.Outcome != outcome || explained && s.Ran.Evidence == nil {
					continue
				}
				id := d.ids[n]
				label, names := d.Nodes[id].name(), blocked[id]
				if e := s.Ran.Evidence; e != nil && e.Resource.Kind != "" && n.Role == diagram.Task {
					label += ": " + redact.Text(e.Resource.String())
				}
				if sequel := d.Nodes[id].Sequel; sequel != "" {
					label = sequel + ": " + label
				}
				if len(names) > maxBlocked {
					names = append(names[:maxBlocked:maxBlocked], fmt.Sprintf("and %d more", len(names)-maxBlocked))
				}
				r.Faults = append(r.Faults, fault{id, label, n.Source, outcome, evidenceOf(s.Ran), strings.Join(names, ", ")})
			}
		}
	}
	if len(r.Faults) > maxFaults {
		r.FaultsLeft, r.Faults = len(r.Faults)-maxFaults, r.Faults[:maxFaults]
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
