package main

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
)

func (a *app) planCommand() *cobra.Command {
	var out, planFile string
	var wantExitCode bool
	cmd := &cobra.Command{
		Use:   "plan (PATH... -r NAME | CHART -r NAME | --plan FILE)",
		Short: "Show what apply would do, and write nothing",
		Long: `Show what apply would do to this cluster, with field diffs from a server-side
dry run. Secret values are hidden here; a plan saved with --out holds them.`,
		Example: a.examples(`
planrun plan manifests/ -r shop -n shop

# Write a pull request comment, and save the plan for apply --plan
planrun plan manifests/ -r shop -o markdown --out shop.plan > comment.md

# Show a saved plan again, without a cluster
planrun plan --plan shop.plan -o markdown

# Exit 3 if anything has changed or drifted
planrun plan manifests/ -r shop --exit-code`),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.planAndSave(cmd, args, planFile, out)
			if err == nil && wantExitCode && p.HasChanges() {
				return errChanges
			}
			return err
		},
	}
	a.releaseFlag(cmd)
	a.shapeFlags(cmd)
	a.historyLimitFlag(cmd)
	a.rulesFlag(cmd)
	a.outputFlag(cmd, render.Markdown)
	cmd.Flags().StringVar(&out, "out", "", "Save the plan in `FILE`, which only you can read")
	cmd.Flags().StringVar(&planFile, "plan", "", "Show the plan saved in `FILE`")
	cmd.Flags().BoolVar(&wantExitCode, "exit-code", false, "Exit 3 if the plan would change anything")
	return cmd
}

func (a *app) planAndSave(cmd *cobra.Command, paths []string, planFile, out string) (*plan.Plan, error) {
	if out == "-" {
		return nil, usage("--out needs a file: a saved plan holds Secrets. For standard output, use -o json")
	}
	if err := checkOut(out, slices.Concat([]string{planFile}, paths, a.chart.values.Files)); err != nil {
		return nil, err
	}
	p, err := a.choosePlan(cmd, paths, planFile, true)
	if err != nil {
		return nil, err
	}
	// Saved first, so that "plan --out FILE | head" still leaves the file.
	if out != "" {
		if err := writeFile(out, privateFile, p.Save); err != nil {
			return nil, err
		}
		defer a.say(redact.Text("Saved. To run exactly this plan: " + a.name + " apply --plan " + out))
	}
	return p, a.showPlan(a.stdout, p, a.output)
}

func (a *app) planLive(cmd *cobra.Command, paths []string) (*plan.Plan, error) {
	rel, input, err := a.loadRelease(cmd, paths)
	if err != nil {
		return nil, err
	}
	return query(a, cmd, func(ctx context.Context, d *deploy.Deployer) (*plan.Plan, error) {
		return d.PlanInput(ctx, rel, input, a.runOptions())
	})
}

func (a *app) showPlan(out outputFile, p *plan.Plan, format render.Format) error {
	a.showWarnings()
	buffered := bufio.NewWriter(out)
	if err := render.Changes(buffered, p, render.ChangesOptions{Format: cmp.Or(format, render.Text), Color: takesColor(out)}); err != nil {
		return err
	}
	return buffered.Flush()
}

// checkOut refuses an --out that cannot be written, or that would replace one of the inputs.
func checkOut(out string, inputs []string) error {
	if out == "" {
		return nil
	}
	if err := checkWritable(out); err != nil {
		return usage("--out: %w", err)
	}
	target, err := os.Stat(out)
	for _, input := range inputs {
		if source, sourceErr := os.Stat(input); err == nil && sourceErr == nil && source.Mode().IsRegular() && os.SameFile(source, target) {
			return usage("--out: %s is also an input", out)
		}
	}
	return nil
}
