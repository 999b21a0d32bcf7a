package main

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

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
		Use:               "history -r NAME",
		Short:             "List a release's revisions, oldest first",
		Example:           a.examples(`planrun history -r shop -n shop`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rel, err := a.target()
			if err != nil {
				return err
			}
			found, err := query(a, cmd, func(ctx context.Context, d *deploy.Deployer) ([]deploy.Revision, error) {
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

// showRevisions leaves the first skip columns out of the table.
func (a *app) showRevisions(revisions []deploy.Revision, skip int) error {
	if a.output == render.JSON {
		return text.WriteJSON(a.stdout, append([]deploy.Revision{}, revisions...), "  ")
	}
	rows := [][]string{[]string{"NAME", "NAMESPACE", "REVISION", "STATUS", "UPDATED", "CHART", "DESCRIPTION"}[skip:]}
	for _, r := range revisions {
		updated := ""
		if !r.Updated.IsZero() {
			updated = r.Updated.UTC().Format(time.RFC3339)
		}
		row := []string{r.Name, r.Namespace, strconv.Itoa(r.Revision), string(r.Status), updated, r.Chart, text.Cut(cmp.Or(r.Error, r.Description), 200)}
		rows = append(rows, row[skip:])
	}
	return a.print(text.Table(rows)...)
}
