package main

import (
	"errors"
	"strings"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// resultLine ends the events of -o json, however the command ended.
type resultLine struct {
	Time     time.Time `json:"time"`
	Type     string    `json:"type"`
	ExitCode int       `json:"exitCode"`
	runFacts
	Rollback *runFacts `json:"rollback,omitempty"`

	Error      string            `json:"error,omitempty"`
	Problems   resource.Problems `json:"problems,omitempty"`
	Evidence   []*plan.Evidence  `json:"evidence,omitempty"`
	NotStarted []resource.ID     `json:"notStarted,omitempty"`
}

type runFacts struct {
	Release  release.Summary     `json:"release,omitzero"`
	Changed  bool                `json:"changed"`
	Seconds  float64             `json:"seconds,omitempty"`
	Counts   map[plan.Effect]int `json:"counts,omitempty"`
	Kept     []plan.Change       `json:"kept,omitempty"`
	Warnings []string            `json:"warnings,omitempty"`
	Releases []releaseFacts      `json:"releases,omitempty"`
	Notes    string              `json:"notes,omitempty"`
}

func newResultLine(r *deploy.Result, err error, code int) resultLine {
	line := resultLine{Time: time.Now(), Type: "result", ExitCode: code}
	if r != nil {
		line.runFacts = factsOf(r)
		if r.Rollback != nil {
			line.Rollback = new(factsOf(r.Rollback))
		}
	}
	if err == nil {
		return line
	}
	line.Error = strings.Join(text.Lines(err.Error()), "\n")
	var run *deploy.RunError
	if errors.As(err, &run) {
		line.Evidence, line.NotStarted = run.Evidence, run.NotStarted
	} else {
		errors.As(err, &line.Problems)
	}
	return line
}

func factsOf(r *deploy.Result) runFacts {
	facts := runFacts{Release: r.Release, Changed: r.Changed, Kept: r.Kept, Warnings: r.Warnings, Notes: r.Notes}
	if r.Plan == nil || r.Result == nil {
		return facts
	}
	facts.Releases = releaseFactsOf(r)
	facts.Seconds = r.Result.Ended.Sub(r.Result.Started).Round(time.Millisecond).Seconds()
	// The plan's changes have happened only if all of it ran.
	if succeeded(r.Result) {
		facts.Counts = effectCounts(r)
	}
	return facts
}
