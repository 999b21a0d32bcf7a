package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/render"
)

func (a *app) diffCommand() *cobra.Command {
	var opts deploy.DiffOptions
	cmd := &cobra.Command{
		Use:   "diff -r NAME --from N [--to N]",
		Short: "Compare two revisions of a release",
		Long: `Compare the manifests, hooks and values that two revisions hold. To compare the
cluster with a revision, use drift; with new manifests, use plan.`,
		Example: a.examples(`
# What has changed since revision 3
planrun diff -r shop -n shop --from 3
planrun diff -r shop --from 3 --to 4 -o json`),
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.From == 0 {
				return usage("name the earlier revision with --from N; '%s history' lists them", a.name)
			}
			found, err := queryRelease(a, cmd, func(ctx context.Context, d *deploy.Deployer, rel deploy.Release) (*deploy.Diff, error) {
				return d.Diff(ctx, rel, opts)
			})
			switch {
			case err != nil:
				return err
			case a.output == render.JSON:
				return text.WriteJSON(a.stdout, found, "  ")
			}
			return a.print(diffText(found, text.Painter(takesColor(a.stdout)))...)
		},
	}
	a.releaseFlag(cmd)
	a.outputFlag(cmd)
	a.revisionFlag(cmd, &opts.From, "from", "Revision `N` to compare from")
	a.revisionFlag(cmd, &opts.To, "to", "Revision `N` to compare with (default: the newest)")
	showSecretsFlag(cmd, &opts.ShowSecrets)
	return cmd
}

func diffText(d *deploy.Diff, paint text.Painter) []string {
	words := map[plan.Effect]string{plan.Created: "added", plan.Updated: "changed", plan.Deleted: "removed"}
	signs := map[plan.Effect]diff.Sign{plan.Created: diff.Added, plan.Updated: diff.Changed, plan.Deleted: diff.Removed}
	counts := lo.CountValuesBy(d.Changes, func(c plan.Change) plan.Effect { return c.Effect })
	summary := lo.FilterMap([]plan.Effect{plan.Created, plan.Updated, plan.Deleted}, func(effect plan.Effect, _ int) (string, bool) {
		return fmt.Sprint(counts[effect], " ", words[effect]), counts[effect] > 0
	})
	title := fmt.Sprintf("Release %s/%s, revision %d to %d", d.To.Namespace, d.To.Name, d.From.Revision, d.To.Revision)
	lines := []string{paint.Paint(text.Bold, redact.Text(title)) + ": " + cmp.Or(strings.Join(summary, ", "), "no object differs")}
	if from, to := chartText(d.From), chartText(d.To); from != to {
		lines = append(lines, "", "Chart: "+from+" to "+to)
	}
	if len(d.Values) > 0 {
		lines = append(append(lines, "", paint.Paint(text.Bold, "Values")), fieldLines(paint, d.Values...)...)
	}
	for _, c := range d.Changes {
		heading := paint.Paint(signStyles[signs[c.Effect]], redact.Text(string(signs[c.Effect])+" "+c.Resource.String()))
		lines = append(append(lines, "", heading+"  "+paint.Paint(text.Dim, redact.Text(c.Source.File))), fieldLines(paint, c.Diff...)...)
	}
	return lines
}

func chartText(r deploy.Revision) string {
	if r.AppVersion != "" {
		return r.Chart + " (app " + r.AppVersion + ")"
	}
	return cmp.Or(r.Chart, "none")
}

var signStyles = map[diff.Sign]text.Style{diff.Added: text.Green, diff.Removed: text.Red, diff.Changed: text.Yellow, diff.Context: text.Dim}

// fieldLines gives changed fields as a plan shows them, below their object.
func fieldLines(paint text.Painter, fields ...plan.FieldDiff) []string {
	return lo.Map(diff.Lines(fields), func(line diff.Line, _ int) string { return "    " + paint.Paint(signStyles[line.Sign], line.String()) })
}
