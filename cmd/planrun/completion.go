package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/release"
)

// completionCommand replaces cobra's, which answers an unknown shell with help and exit code 0.
func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion (bash | zsh | fish | powershell)",
		Short: "Print a shell's completion script",
		Long: `Print a script that completes commands, flags, formats, contexts, release names
and revisions. For "kubectl planrun", link kubectl_complete-planrun to this
program on your PATH instead.`,
		Example: `  source <(planrun completion bash)
  planrun completion zsh > "${fpath[1]}/_planrun"
  planrun completion fish > ~/.config/fish/completions/planrun.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); strings.Join(args, " ") {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			case "fish":
				return root.GenFishCompletion(a.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.stdout)
			}
			return usage("name one shell: %s", strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

// completionTime is how long a press of the Tab key may wait for the cluster.
const completionTime = 3 * time.Second

// completeReleases offers nothing, and says nothing, when the cluster is slow or away.
func (a *app) completeReleases(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	_ = flagsFromEnv(cmd.Flags(), os.Getenv)
	a.options.Timeout = completionTime
	found, _ := query(a, cmd, func(ctx context.Context, d *deploy.Deployer) ([]deploy.Revision, error) {
		return d.List(ctx, a.kube.Namespace())
	})
	var names []cobra.Completion
	for _, r := range found {
		if strings.HasPrefix(r.Name, prefix) && release.ValidateName(r.Name) == nil {
			names = append(names, cobra.CompletionWithDesc(r.Name, redact.Text(fmt.Sprintf("revision %d, %s", r.Revision, r.Status))))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeRevisions offers those of the release of -r, newest first.
func (a *app) completeRevisions(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	_ = flagsFromEnv(cmd.Flags(), os.Getenv)
	a.options.Timeout = completionTime
	found, _ := queryRelease(a, cmd, func(ctx context.Context, d *deploy.Deployer, rel deploy.Release) ([]deploy.Revision, error) {
		return d.History(ctx, rel)
	})
	var numbers []cobra.Completion
	for _, r := range slices.Backward(found) {
		if number := strconv.Itoa(r.Revision); strings.HasPrefix(number, prefix) {
			numbers = append(numbers, cobra.CompletionWithDesc(number, text.Cut(redact.Text(fmt.Sprintf("%s, %s", r.Status, r.Description)), 80)))
		}
	}
	return numbers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) completeContexts(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	_ = flagsFromEnv(cmd.Flags(), os.Getenv)
	var names []cobra.Completion
	for _, name := range a.kube.Contexts() {
		if strings.HasPrefix(name, prefix) {
			names = append(names, redact.Text(name))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
