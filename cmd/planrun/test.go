package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
)

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test -r NAME",
		Short: "Run a release's test hooks",
		Long: `Run the hooks of the newest revision that are marked helm.sh/hook: test, one at
a time, and show their logs. The first that fails ends the run, with exit code 1.`,
		Example: a.examples(`
planrun test -r shop -n shop`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rel, err := a.target()
			if err == nil {
				err = a.checkRunOutputs()
			}
			if err != nil {
				return err
			}
			return a.run(cmd, func(ctx context.Context, d *deploy.Deployer, opts deploy.Options) (*deploy.Result, error) {
				return d.Test(ctx, rel, opts)
			})
		},
	}
	a.runFlags(cmd)
	a.adoptFlag(cmd)
	a.fieldManagerFlag(cmd)
	return cmd
}

func testOutcome(r *deploy.Result, ok bool) string {
	key := r.Plan.Release
	name := fmt.Sprintf("Release %s/%s, revision %d,", key.Namespace, key.Name, key.Revision)
	took := text.Duration(r.Result.Ended.Sub(r.Result.Started))
	switch {
	case !ok:
		return name + " failed its tests after " + took
	case !r.Changed:
		return name + " has no tests"
	}
	return fmt.Sprintf("%s passed its tests: %s run in %s", name, text.Count(effectCounts(r)[plan.HookRun], "hook"), took)
}
