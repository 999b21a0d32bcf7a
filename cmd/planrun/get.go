package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/render"
)

func (a *app) getCommand() *cobra.Command {
	var opts deploy.ContentOptions
	parts := []string{"manifest", "values", "notes", "hooks"}
	cmd := &cobra.Command{
		Use:   "get (manifest | values | notes | hooks) -r NAME",
		Short: "Print what a revision holds",
		Long: `Print a revision's manifests or hooks, the values that its chart was given, or
the chart's notes. Secret values are hidden wherever they appear, and so are
values that are named like a credential.`,
		Example: a.examples(`
planrun get manifest -r shop -n shop
planrun get values -r shop --revision 3 -o json

# Recover a password that the chart generated
planrun get notes -r shop --show-secrets`),
		ValidArgs: parts,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || !slices.Contains(parts, args[0]):
				return fmt.Errorf("say what to get: %s", strings.Join(parts, ", "))
			case len(args) > 1:
				return fmt.Errorf("get %s takes no further arguments: name the release with -r %s", args[0], args[1])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			content, err := queryRelease(a, cmd, func(ctx context.Context, d *deploy.Deployer, rel deploy.Release) (*deploy.Content, error) {
				return d.Content(ctx, rel, opts)
			})
			if err != nil {
				return err
			}
			return a.showContent(content, args[0])
		},
	}
	a.releaseFlag(cmd)
	a.outputFlag(cmd)
	a.revisionFlag(cmd, &opts.Revision, "revision", "Revision `N` (default: the newest)")
	showSecretsFlag(cmd, &opts.ShowSecrets)
	return cmd
}

func (a *app) showContent(c *deploy.Content, part string) error {
	asJSON := a.output == render.JSON
	switch {
	case part == "manifest":
		return a.printManifests(c.Manifests)
	case part == "hooks":
		return a.printManifests(c.Hooks)
	case part == "values" && asJSON:
		return text.WriteJSON(a.stdout, c.Values, "  ")
	case part == "values":
		document, err := text.AppendYAML(nil, c.Values)
		if err == nil {
			_, err = a.stdout.Write(document)
		}
		return err
	case asJSON:
		return text.WriteJSON(a.stdout, map[string]string{"notes": c.Notes}, "  ")
	case c.Notes == "":
		a.say(fmt.Sprintf("Revision %d has no notes.", c.Revision.Revision))
		return nil
	}
	return a.print(text.Lines(c.Notes)...)
}

// queryRelease is [query] about the release that -r names.
func queryRelease[T any](a *app, cmd *cobra.Command, ask func(context.Context, *deploy.Deployer, deploy.Release) (T, error)) (answer T, err error) {
	rel, err := a.target()
	if err != nil {
		return answer, err
	}
	return query(a, cmd, func(ctx context.Context, d *deploy.Deployer) (T, error) { return ask(ctx, d, rel) })
}
