package render

import (
	"io"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/page"
)

// Report writes everything about a run as [JSON] or [HTML]: the plan, how each
// operation ended, the critical path, the evidence and the failure plan.
func Report(w io.Writer, r plan.Report, format Format) error {
	if err := format.oneOf("a report", JSON, HTML); err != nil {
		return err
	}
	if err := checkPlans(r.Plan, r.FailurePlan); err != nil {
		return err
	}
	if r.Result == nil {
		// A run that was refused or interrupted before its first step still has a plan.
		r.Result = &plan.Result{Steps: []plan.Step{}}
	}
	if format == HTML {
		return reportPage(w, r)
	}
	return text.WriteJSON(w, struct {
		Outcome plan.Outcome `json:"outcome"`
		Seconds float64      `json:"seconds"`
		plan.Report
		CriticalPath []plan.Step `json:"criticalPath"`
	}{
		outcomeOf(r), r.Result.Ended.Sub(r.Result.Started).Seconds(), r,
		append([]plan.Step{}, r.Plan.CriticalPath(r.Result)...),
	}, "  ")
}

func reportPage(w io.Writer, r plan.Report) error {
	g, err := diagram.Build(r.Plan, diagram.Options{Result: r.Result})
	if err != nil {
		return err
	}
	// The records take time too, so the timeline has a view that keeps them.
	full, err := diagram.Build(r.Plan, diagram.Options{Result: r.Result, Records: true})
	if err != nil {
		return err
	}
	if r.FailurePlan != nil {
		after, err := diagram.Build(r.FailurePlan, diagram.Options{Result: r.FailureResult, Records: true})
		if err != nil {
			return err
		}
		g.AddFailure(after)
		full.AddFailure(after)
	}
	outcome := outcomeOf(r)
	g.Summary += ", " + string(outcome) + " after " + text.Precise(r.Result.Ended.Sub(r.Result.Started))
	return drawPicture(w, page.Page{Graph: g, Warnings: r.Plan.Warnings, Run: page.RunOf(full, r, outcome)}, HTML)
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
