package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
)

func (a *app) rollbackCommand() *cobra.Command {
	var revision int
	cmd := &cobra.Command{
		Use:   "rollback -r NAME [--to N]",
		Short: "Deploy an earlier revision again",
		Long: `Deploy the manifests of an earlier revision as a new one, with its rollback
hooks, and wait until it is ready.`,
		Example: a.examples(`
planrun rollback -r shop -n shop
planrun rollback -r shop --to 3 --dry-run`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rel, err := a.target()
			if err != nil {
				return err
			}
			return a.change(cmd, change{
				plan: func(ctx context.Context, d *deploy.Deployer) (*plan.Plan, error) {
					return d.PlanRollback(ctx, rel, revision, a.runOptions())
				},
				run: func(ctx context.Context, d *deploy.Deployer, opts deploy.Options) (*deploy.Result, error) {
					return d.Rollback(ctx, rel, revision, opts)
				},
			})
		},
	}
	a.writeFlags(cmd)
	a.historyLimitFlag(cmd)
	a.allowDeleteFlag(cmd)
	a.skipWaitFlag(cmd)
	a.noHooksFlag(cmd)
	a.adoptFlag(cmd)
	a.takeOverFlag(cmd)
	a.fieldManagerFlag(cmd)
	a.noteFlags(cmd)
	cmd.Flags().Var(intFlag(&revision, 0), "to", "Revision `N` to return to (default: the last good one before the newest)")
	_ = cmd.RegisterFlagCompletionFunc("to", a.completeRevisions)
	return cmd
}
