package render

import (
	"cmp"
	"io"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/resource"
)

// Report writes everything about a run as [JSON] or [HTML]: the plan, how each
// operation ended, the critical path, the evidence, the failure plan and the rollback.
func Report(w io.Writer, r plan.Report, format Format) error {
	if err := format.oneOf("a report", JSON, HTML); err != nil {
		return err
	}
	story, err := storyOf(r)
	if err != nil {
		return err
	}
	if format == HTML {
		return reportPage(w, story)
	}
	return text.WriteJSON(w, story, "  ")
}

// story is a report with what follows from it.
type story struct {
	Outcome plan.Outcome `json:"outcome"`
	Seconds float64      `json:"seconds"`
	plan.Report
	CriticalPath []plan.Step `json:"criticalPath"`
	Rollback     *story      `json:"rollback,omitempty"`
}

func storyOf(r plan.Report) (s *story, err error) {
	if err := checkPlans(r.Plan, r.FailurePlan); err != nil {
		return nil, err
	}
	// A run that was refused or interrupted before its first step still has a plan.
	r.Result = cmp.Or(r.Result, &plan.Result{Steps: []plan.Step{}})
	s = &story{
		Outcome: outcomeOf(r), Seconds: r.Result.Ended.Sub(r.Result.Started).Seconds(), Report: r,
		CriticalPath: append([]plan.Step{}, r.Plan.CriticalPath(r.Result)...),
	}
	if r.Rollback != nil && r.Rollback.Plan != nil {
		s.Rollback, err = storyOf(*r.Rollback)
	}
	return s, err
}

func reportPage(w io.Writer, s *story) error {
	run := &pageRun{Outcome: s.Outcome, Started: s.Result.Started, Ended: s.Result.Ended}
	opts := diagram.Options{Result: s.Result}
	follow := func(name string, p *plan.Plan, r *plan.Result) {
		if p != nil {
			opts.Sequels = append(opts.Sequels, diagram.Sequel{Name: name, Plan: p, Result: r, Undoes: s.Rollback != nil && p == s.Rollback.Plan})
		}
		if r != nil && r.Ended.After(run.Ended) {
			run.Ended = r.Ended
		}
	}
	follow("failure plan", s.FailurePlan, s.FailureResult)
	warnings := s.Plan.Warnings
	if back := s.Rollback; back != nil {
		name := "rollback"
		if back.Plan.Action == resource.Uninstall {
			name = "uninstall"
		}
		follow(name, back.Plan, back.Result)
		follow("failure plan of the "+name, back.FailurePlan, back.FailureResult)
		run.Epilogue, warnings = "then the "+name+" "+string(back.Outcome), lo.Union(warnings, back.Plan.Warnings)
	}
	g, err := diagram.Build(s.Plan, opts)
	if err != nil {
		return err
	}
	g.Summary += ", " + string(s.Outcome) + " after " + text.Precise(s.Result.Ended.Sub(s.Result.Started))
	return htmlPage{Graph: g, Warnings: warnings, Run: run}.Write(w)
}

// outcomeOf sums up a run.
func outcomeOf(r plan.Report) plan.Outcome {
	if len(r.Result.Steps) == 0 && len(r.Plan.Operations) > 0 {
		return plan.Skipped
	}
	outcome := plan.Succeeded
	for _, s := range r.Result.Steps {
		if s.Outcome == plan.Failed {
			return plan.Failed
		}
		if s.Outcome != plan.Succeeded {
			outcome = plan.Cancelled
		}
	}
	return outcome
}
