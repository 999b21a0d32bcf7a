package main

import (
	"fmt"
	"strconv"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/stack"
)

func (a *app) stackStatusCommand() *cobra.Command {
	cmd := a.forStack(&cobra.Command{RunE: a.stackStatus}, stackHelp{"status FILE", "Say of each release of a stack whether it is deployed and ready",
		`List the stack's releases, and those that have left the file but are still
installed. It exits 0 whatever their state is.`, `
planrun stack status stack.yaml
planrun stack status stack.yaml --to prod -o json`})
	a.rulesFlag(cmd)
	a.outputFlag(cmd)
	return cmd
}

func (a *app) stackStatus(cmd *cobra.Command, args []string) error {
	s, err := a.loadStack(cmd, args)
	if err != nil {
		return err
	}
	releases, err := callStack(cmd.Context(), a, s, a.runOptions(), (*stack.Stack).Status)
	if err != nil {
		return err
	}
	if a.output == render.JSON {
		return text.WriteJSON(a.stdout, struct {
			Stack    string                `json:"stack"`
			Releases []stack.ReleaseStatus `json:"releases"`
		}{s.Name(), releases}, "  ")
	}
	rows := [][]string{{"CLUSTER", "RELEASE", "NAMESPACE", "REVISION", "STATUS", "CHART", "READY", "NOTE"}}
	for _, r := range releases {
		rows = append(rows, append([]string{r.Cluster, r.Release, r.Namespace}, statusCells(r)...))
	}
	if len(s.Clusters()) == 0 {
		rows = lo.Map(rows, func(row []string, _ int) []string { return row[1:] })
	}
	return a.print(text.Table(rows)...)
}

func statusCells(r stack.ReleaseStatus) []string {
	if r.Status == nil {
		return []string{"-", "not installed", "", "", ""}
	}
	revision, all, note := r.Status.Release, r.Status.Resources, ""
	unready := lo.Reject(all, func(r deploy.ResourceStatus, _ int) bool { return r.State == readiness.Ready })
	if len(unready) > 0 {
		worst := lo.FindOrElse(unready, unready[0], func(r deploy.ResourceStatus) bool { return r.State == readiness.Failed })
		note = fmt.Sprintf("%s %s: %s", worst.Kind, worst.Name, worst.Reason)
	}
	if r.Departed {
		note = "no longer in the stack file; --prune-releases uninstalls it"
	}
	return []string{strconv.Itoa(revision.Revision), string(revision.Status), revision.Chart, fmt.Sprintf("%d/%d", len(all)-len(unready), len(all)), note}
}

// stackSummary says where a stack's run has left each release that it changed or could not finish.
func stackSummary(r *deploy.Result, err error) []string {
	lines := releaseLines(r)
	if r.Rollback != nil {
		lines = append(lines, releaseLines(r.Rollback)...)
	}
	counts := lo.CountValuesBy(r.Releases, standingOf)
	total := "The stack has no releases here"
	for i, word := range lo.Filter([]string{"deployed", "uninstalled", "unchanged", "failed", "not started"}, func(word string, _ int) bool { return counts[word] > 0 }) {
		total = lo.Ternary(i == 0, "Stack of "+text.Count(len(r.Releases), "release")+": ", total+", ") + fmt.Sprint(counts[word], " ", word)
	}
	if len(r.Releases) == 0 {
		return []string{total}
	}
	lines = append(lines, total+", in "+text.Duration(r.Result.Ended.Sub(r.Result.Started)))
	if path := render.CriticalPath(r.Plan, r.Result); err == nil && r.Changed && path != "" {
		lines = append(lines, lo.Map(text.Lines(path), func(line string, _ int) string { return "  " + line })...)
	}
	return lines
}

func releaseLines(r *deploy.Result) (lines []string) {
	for _, own := range r.Releases {
		if standing := standingOf(own); standing == "not started" || standing == "unchanged" && len(own.Kept) == 0 {
			continue
		}
		lines = append(lines, redact.Text(outcome(own, succeeded(own.Result))))
		for _, kept := range own.Kept {
			lines = append(lines, "  kept "+redact.Text(kept.Resource.String()+": "+kept.Reason))
		}
	}
	return lines
}

// standingOf says in a word or two how one release of a stack has ended.
func standingOf(r *deploy.Result) string {
	switch {
	case r.Result.Started.IsZero():
		return "not started"
	case !succeeded(r.Result):
		return "failed"
	case !r.Changed:
		return "unchanged"
	case r.Plan.Action == resource.Uninstall:
		return "uninstalled"
	}
	return "deployed"
}

// releaseFacts is one release of a stack in the last line of -o json.
type releaseFacts struct {
	Cluster string `json:"cluster,omitempty"`
	Outcome string `json:"outcome"`
	runFacts
}

func releaseFactsOf(r *deploy.Result) []releaseFacts {
	return lo.Map(r.Releases, func(own *deploy.Result, _ int) releaseFacts {
		return releaseFacts{own.Plan.Cluster, standingOf(own), factsOf(own)}
	})
}
