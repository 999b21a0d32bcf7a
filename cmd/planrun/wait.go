package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
)

func (a *app) waitCommand() *cobra.Command {
	var reportAll bool
	states := []string{"ready", "absent"}
	state := states[0]
	cmd := &cobra.Command{
		Use:   "wait (-r NAME | PATH... | KIND/NAME...)",
		Short: "Wait for a release to be healthy, or for any objects",
		Long: `Wait until objects are ready, by the rules of a deploy, or until they are gone.
It writes nothing. With -r the objects are those of a release's newest revision,
and a deploy that is under way is waited for first.`,
		Example: a.examples(`
planrun wait -r shop -n shop --timeout 2m
planrun wait deployment/api job/migrate -n shop
kubectl apply -f manifests/ && planrun wait manifests/ --report-all
planrun wait namespace/preview-42 --for absent --timeout 2m`),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.wait(cmd, args, deploy.WaitOptions{Absent: state == "absent", ReportAll: reportAll})
		},
	}
	a.releaseFlag(cmd)
	a.trackFlags(cmd)
	a.remoteFlag(cmd)
	cmd.Flags().Var(choiceFlag(&state, states...), "for", "`STATE` to wait for: ready or absent")
	cmd.Flags().BoolVar(&reportAll, "report-all", false, "Go on after a failure, to report every one")
	_ = cmd.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) wait(cmd *cobra.Command, args []string, wait deploy.WaitOptions) error {
	paths, targets, err := splitWaitArgs(args)
	switch {
	case err != nil:
		return err
	case len(args) == 0 && a.release == "":
		return usage("name what to wait for: a release with -r, manifests, or KIND/NAME")
	case len(args) > 0 && cmd.Flags().Changed("release"):
		return usage("give -r or objects, not both")
	case len(args) == 0 && wait.Absent:
		return usage("--for absent takes manifests or KIND/NAME; uninstall itself waits until a release is gone")
	}
	wait.Namespace = a.kube.Namespace()
	var resources []resource.Resource
	if len(paths) > 0 {
		if resources, err = a.load(paths, resource.LoadOptions{}); err != nil {
			return err
		}
		if len(resources) == 0 {
			return usage("there is no object to wait for in %s", strings.Join(paths, ", "))
		}
	}
	if err := a.checkRunOutputs(); err != nil {
		return err
	}
	return a.run(cmd, func(ctx context.Context, d *deploy.Deployer, opts deploy.Options) (*deploy.Result, error) {
		wait.Timeout, wait.LogsSince, wait.SkipLogs = opts.Timeout, opts.LogsSince, opts.SkipLogs
		wait.Diagnose, wait.OnEvent = opts.Diagnose, opts.OnEvent
		if len(args) == 0 {
			return d.WaitRelease(ctx, deploy.Release{Name: a.release, Namespace: wait.Namespace}, wait)
		}
		if len(targets) > 0 {
			return d.WaitFor(ctx, targets, wait)
		}
		return d.Wait(ctx, resources, wait)
	})
}

func splitWaitArgs(args []string) (paths []string, targets []resource.Selector, err error) {
	for _, arg := range args {
		if isPath(arg) {
			paths = append(paths, arg)
			continue
		}
		target, err := resource.ParseSelector(arg)
		if err != nil || target.Name == "" {
			return nil, nil, usage("%s is neither a path that exists nor KIND/NAME", arg)
		}
		targets = append(targets, target)
	}
	if len(paths) > 0 && len(targets) > 0 {
		return nil, nil, usage("give manifests or KIND/NAME, not both: %s is a path, and %s is not", paths[0], targets[0])
	}
	return paths, targets, nil
}

// isPath also holds for what only looks like one, so that a mistyped
// "manifests/api.yaml" is a missing file and not a wait for an unknown kind.
func isPath(arg string) bool {
	if _, err := os.Stat(arg); err == nil || arg == "-" {
		return true
	}
	return strings.HasPrefix(arg, ".") || filepath.IsAbs(arg) ||
		slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(arg)))
}
