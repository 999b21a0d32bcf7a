package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
)

func (a *app) applyCommand() *cobra.Command {
	var planFile string
	cmd := &cobra.Command{
		Use:   "apply (PATH... -r NAME | CHART -r NAME | --plan FILE)",
		Short: "Deploy manifests or a chart, and wait until all is ready",
		Long: `Install or upgrade a release, wait until it is ready, and prune what has left
the manifests. PATH is a directory (read recursively, or built if it holds a
kustomization), a file, or - for standard input. CHART is a Helm chart's
directory or archive, oci://..., REPO/NAME, or NAME with --repo.

After a failure or a kill, run the same command again.`,
		Example: a.examples(`
planrun apply manifests/ -r shop -n shop --create-namespace

# Deploy a chart, and return to the last good revision if it fails
planrun apply ./chart -r shop -f prod.yaml --set image.tag=1.4 --rollback-on-failure

# Run exactly the plan that was reviewed
planrun apply --plan shop.plan --report run.html`),
		RunE: func(cmd *cobra.Command, args []string) error {
			if planFile != "" {
				return a.applySaved(cmd, planFile, args)
			}
			return a.applyManifests(cmd, args)
		},
	}
	a.writeFlags(cmd)
	a.shapeFlags(cmd)
	a.historyLimitFlag(cmd)
	f := cmd.Flags()
	f.StringVar(&planFile, "plan", "", "Run the plan saved in `FILE`, or exit 4 if it is stale")
	f.BoolVar(&a.options.Validate, "validate", false, "Dry-run everything on the server before the first write")
	f.BoolVar(&a.options.RollbackOnFailure, "rollback-on-failure", false, "On failure, return to the last good revision, or uninstall if there is none")
	return cmd
}

func (a *app) applyManifests(cmd *cobra.Command, paths []string) error {
	rel, input, err := a.loadRelease(cmd, paths)
	if err != nil {
		return err
	}
	return a.change(cmd, change{
		plan: func(ctx context.Context, d *deploy.Deployer) (*plan.Plan, error) {
			return d.PlanInput(ctx, rel, input, a.runOptions())
		},
		run: func(ctx context.Context, d *deploy.Deployer, opts deploy.Options) (*deploy.Result, error) {
			return d.ApplyInput(ctx, rel, input, opts)
		},
	})
}

func (a *app) applySaved(cmd *cobra.Command, path string, args []string) error {
	p, err := a.readPlan(cmd, path, args)
	if err != nil {
		return err
	}
	if p.Stack != nil {
		return a.runSavedStack(cmd, p)
	}
	if cmd.Flags().Changed("history-limit") {
		p = p.WithHistoryLimit(a.runOptions().HistoryLimit)
	}
	a.options.HistoryLimit = cmp.Or(p.Shape.HistoryLimit, plan.DefaultHistoryLimit)
	if a.dryRun {
		return a.showPlan(a.stdout, p, a.output)
	}
	return a.change(cmd, change{
		plan: func(context.Context, *deploy.Deployer) (*plan.Plan, error) { return p, nil },
		run:  execute(p),
	})
}
