package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/render"
)

func (a *app) listCommand() *cobra.Command {
	var everywhere bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List releases, Helm's too",
		Example: a.examples(`
planrun list -n shop
planrun list -A -o json`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			namespace, where := "", ""
			if !everywhere {
				namespace = a.kube.Namespace()
				where = " in the namespace " + namespace
			}
			found, err := query(a, cmd, func(ctx context.Context, d *deploy.Deployer) ([]deploy.Revision, error) {
				return d.List(ctx, namespace)
			})
			if err != nil {
				return err
			}
			if len(found) == 0 && a.output != render.JSON {
				a.say(redact.Text("No releases" + where + "."))
				return nil
			}
			return a.showRevisions(found, 0)
		},
	}
	a.outputFlag(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "List the releases of all namespaces")
	return cmd
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history -r NAME",
		Short: "List who deployed what and when, oldest first",
		Example: a.examples(`
planrun history -r shop -n shop

# Which commit is deployed
planrun history -r shop -o json | jq -r 'map(select(.status == "deployed"))[-1].labels.commit'`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := queryRelease(a, cmd, func(ctx context.Context, d *deploy.Deployer, rel deploy.Release) ([]deploy.Revision, error) {
				return d.History(ctx, rel)
			})
			if err != nil {
				return err
			}
			const nameColumns = 2
			return a.showRevisions(found, nameColumns)
		},
	}
	a.releaseFlag(cmd)
	a.outputFlag(cmd)
	return cmd
}

// showRevisions leaves out of the table the first skip columns, and those that are empty throughout.
func (a *app) showRevisions(revisions []deploy.Revision, skip int) error {
	if a.output == render.JSON {
		return text.WriteJSON(a.stdout, append([]deploy.Revision{}, revisions...), "  ")
	}
	rows := [][]string{{"NAME", "NAMESPACE", "REVISION", "STATUS", "UPDATED", "USER", "CHART", "APP VERSION", "LABELS", "DESCRIPTION"}}
	for _, r := range revisions {
		updated, description := "", cmp.Or(r.Error, r.Description)
		if !r.Updated.IsZero() {
			updated = r.Updated.UTC().Format(time.RFC3339)
		}
		if len(r.Only) > 0 {
			description = "(only " + strings.Join(r.Only, ", ") + ") " + description
		}
		rows = append(rows, []string{
			r.Name, r.Namespace, strconv.Itoa(r.Revision), string(r.Status), updated, r.User, r.Chart, r.AppVersion,
			labels.Set(r.Labels).String(), text.Cut(description, 200),
		})
	}
	filled := func(column int) bool {
		return slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" })
	}
	shown := lo.Filter(lo.Range(len(rows[0]))[skip:], func(column, _ int) bool { return filled(column) })
	return a.print(text.Table(lo.Map(rows, func(row []string, _ int) []string {
		return lo.Map(shown, func(column, _ int) string { return row[column] })
	}))...)
}
