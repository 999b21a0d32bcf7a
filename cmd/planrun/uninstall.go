package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

func (a *app) uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall -r NAME",
		Short: "Delete a release's objects and history",
		Long: `Delete a release's objects in reverse order, and wait until they are gone.
Namespaces, CRDs, claims and volumes are kept unless --allow-delete names them.
A release that does not exist is no error.`,
		Example: a.examples(`
planrun uninstall -r shop -n shop --dry-run
planrun uninstall -r shop -n shop --allow-delete pvc/data`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              a.uninstall,
	}
	a.writeFlags(cmd)
	a.allowDeleteFlag(cmd)
	a.noHooksFlag(cmd)
	a.takeOverFlag(cmd)
	a.fieldManagerFlag(cmd)
	cmd.Flags().BoolVar(&a.options.KeepHistory, "keep-history", false, "Keep the history, so that the release can be rolled back")
	return cmd
}

func (a *app) uninstall(cmd *cobra.Command, _ []string) error {
	rel, err := a.target()
	if err != nil {
		return err
	}
	err = a.change(cmd, change{
		plan: func(ctx context.Context, d *deploy.Deployer) (*plan.Plan, error) {
			return d.PlanUninstall(ctx, rel, a.runOptions())
		},
		run: func(ctx context.Context, d *deploy.Deployer, opts deploy.Options) (*deploy.Result, error) {
			return d.Uninstall(ctx, rel, opts)
		},
	})
	if !errors.Is(err, release.ErrNotFound) || a.result != nil {
		return err
	}
	// The same command must finish cleanly after a kill that came just after its last write.
	message := redact.Text("Release " + rel.Namespace + "/" + rel.Name + " does not exist: nothing to uninstall")
	if a.output != render.JSON {
		_ = a.print(message)
		return nil
	}
	a.say(message)
	if a.dryRun {
		return a.showPlan(a.stdout, &plan.Plan{Action: resource.Uninstall, Release: release.Key{Namespace: rel.Namespace, Name: rel.Name}}, render.JSON)
	}
	return nil
}
