package main

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
)

func (a *app) driftCommand() *cobra.Command {
	var wantExitCode bool
	cmd := &cobra.Command{
		Use:   "drift -r NAME",
		Short: "Show how the cluster differs from the deployed revision",
		Long: `Show the objects and fields that were changed, removed or added since the last
good deploy, and the field manager that wrote each. It needs no manifests and
writes nothing. What controllers and the server fill in does not count.`,
		Example: a.examples(`
planrun drift -r shop -n shop

# Exit 3 if anything has drifted
planrun drift -r shop --exit-code -o json`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			drift, err := queryRelease(a, cmd, func(ctx context.Context, d *deploy.Deployer, rel deploy.Release) (*deploy.Drift, error) {
				return d.Drift(ctx, rel)
			})
			if err != nil {
				return err
			}
			a.warnings = append(a.warnings, drift.Warnings...)
			if a.output == render.JSON {
				err = text.WriteJSON(a.stdout, drift, "  ")
			} else {
				err = a.print(driftText(drift, text.Painter(takesColor(a.stdout)))...)
			}
			if err == nil && wantExitCode && len(drift.Objects) > 0 {
				return errChanges
			}
			return err
		},
	}
	a.releaseFlag(cmd)
	a.outputFlag(cmd)
	a.fieldManagerFlag(cmd)
	cmd.Flags().BoolVar(&wantExitCode, "exit-code", false, "Exit 3 if anything has drifted")
	return cmd
}

func driftText(d *deploy.Drift, paint text.Painter) []string {
	title := paint.Paint(text.Bold, redact.Text(fmt.Sprintf("Release %s/%s, revision %d", d.Release.Namespace, d.Release.Name, d.Release.Revision)))
	if len(d.Objects) == 0 {
		return []string{fmt.Sprintf("%s: no drift in %s", title, text.Count(d.Checked, "object"))}
	}
	lines := []string{fmt.Sprintf("%s: %d of %s drifted (- deployed, + live)", title, len(d.Objects), text.Count(d.Checked, "object"))}
	for _, object := range d.Objects {
		name := redact.Text(object.Resource.String())
		if object.Missing {
			lines = append(lines, "", paint.Paint(text.Red, "- "+name+": deleted"))
			continue
		}
		lines = append(lines, "", paint.Paint(text.Yellow, "~ "+name))
		for _, fields := range lo.PartitionBy(object.Fields, authorOf) {
			lines = append(lines, "  "+authorOf(fields[0])+":")
			lines = append(lines, fieldLines(paint, lo.Map(fields, func(f plan.FieldDrift, _ int) plan.FieldDiff { return f.FieldDiff })...)...)
		}
	}
	return lines
}

func authorOf(f plan.FieldDrift) string {
	switch {
	case f.Stays:
		return "added by " + f.Manager + " (apply leaves this)"
	case f.After == "":
		return "removed"
	case f.Manager == "":
		return "changed"
	}
	return "changed by " + f.Manager
}
