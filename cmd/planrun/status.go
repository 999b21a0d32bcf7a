package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

func (a *app) statusCommand() *cobra.Command {
	var offline bool
	cmd := &cobra.Command{
		Use:   "status (-r NAME | --offline PATH...)",
		Short: "Say of each object whether it is ready, and why not",
		Long: `Judge a release's objects as they are now or, with --offline, objects in files
as they are given, status included. It exits 0 whatever the verdicts are: to
fail on them, use wait.`,
		Example: a.examples(`
planrun status -r shop -n shop
kubectl get deployments -A -o yaml | planrun status --offline - -o json`),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case offline && cmd.Flags().Changed("release"):
				return usage("give -r or --offline, not both")
			case offline:
				return a.statusOffline(args)
			case len(args) > 0:
				return usage("name a release with -r %s, or judge files with --offline %[1]s", args[0])
			}
			return a.statusLive(cmd)
		},
	}
	a.releaseFlag(cmd)
	a.rulesFlag(cmd)
	a.remoteFlag(cmd)
	a.outputFlag(cmd)
	cmd.Flags().BoolVar(&offline, "offline", false, "Judge the objects in PATH... without a cluster")
	return cmd
}

func (a *app) statusOffline(paths []string) error {
	rules, err := a.readRules()
	if err != nil {
		return err
	}
	resources, err := a.load(paths, resource.LoadOptions{AsGiven: true})
	if err != nil {
		return err
	}
	judged := make([]deploy.ResourceStatus, len(resources))
	for i, r := range resources {
		judged[i] = deploy.ResourceStatus{ID: r.ID, Verdict: readiness.Judge(r, rules)}
	}
	return a.showStatus(nil, judged)
}

func (a *app) statusLive(cmd *cobra.Command) error {
	rel, err := a.target()
	if err != nil {
		return err
	}
	status, err := query(a, cmd, func(ctx context.Context, d *deploy.Deployer) (*deploy.Status, error) { return d.Status(ctx, rel) })
	if err != nil {
		return err
	}
	return a.showStatus(&status.Release, status.Resources)
}

func (a *app) showStatus(revision *deploy.Revision, resources []deploy.ResourceStatus) error {
	if a.output == render.JSON {
		return text.WriteJSON(a.stdout, struct {
			Release   *deploy.Revision        `json:"release,omitempty"`
			Resources []deploy.ResourceStatus `json:"resources"`
		}{revision, append([]deploy.ResourceStatus{}, resources...)}, "  ")
	}
	rows := [][]string{{"KIND", "NAMESPACE", "NAME", "STATE", "REASON"}}
	ready := 0
	for _, r := range resources {
		rows = append(rows, []string{r.Kind, r.Namespace, r.Name, string(r.State), r.Reason})
		if r.State == readiness.Ready {
			ready++
		}
	}
	lines := text.Table(rows)
	for _, r := range resources {
		if report := r.Report(); report != nil {
			lines = append(append(lines, ""), report...)
		}
	}
	if revision != nil {
		title := fmt.Sprintf("Release %s/%s: revision %d, %s; %d of %s ready",
			revision.Namespace, revision.Name, revision.Revision, revision.Status, ready, text.Count(len(resources), "object"))
		heading := []string{redact.Text(title), ""}
		if revision.Status == release.Failed {
			// The object at fault may be gone, as a hook that was cleaned up is.
			heading = slices.Insert(heading, 1, "  "+revision.Description)
		}
		lines = append(heading, lines...)
	}
	return a.print(lines...)
}
