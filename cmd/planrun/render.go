package main

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

func (a *app) renderCommand() *cobra.Command {
	var includeCRDs, upgrade bool
	cmd := &cobra.Command{
		Use:   "render (CHART | PATH...) -r NAME",
		Short: "Print the manifests of a chart, without a cluster",
		Long: `Print the objects that helm template prints, Secrets included. No cluster is
asked, so lookup finds nothing. With -o json they are the items of a List.`,
		Example: a.examples(`
planrun render ./chart -r shop -n shop -f prod.yaml

# Render for a cluster that has the Prometheus operator
planrun render ./chart -r shop --kube-version 1.34.0 --api-versions monitoring.coreos.com/v1`),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := resource.Request{Name: cmp.Or(a.release, "release"), Namespace: a.kube.Namespace(), Revision: 1, Install: !upgrade}
			rendering, err := a.renderOffline(cmd, args, request)
			if err != nil {
				return err
			}
			a.showWarnings()
			hooks, resources := lo.FilterReject(rendering.Resources, func(r resource.Resource, _ int) bool {
				return r.Policy.Skip || len(r.Policy.Hooks) > 0 && len(r.Policy.On) == 0
			})
			if !a.options.NoHooks {
				resources = append(resources, hooks...)
			}
			return a.printManifests(slices.DeleteFunc(resources, func(r resource.Resource) bool { return r.Policy.Unowned && !includeCRDs }))
		},
	}
	a.releaseFlag(cmd)
	a.chartFlags(cmd)
	a.offlineFlags(cmd)
	a.remoteFlag(cmd)
	a.outputFlag(cmd)
	f := cmd.Flags()
	f.BoolVar(&a.options.NoHooks, "no-hooks", false, "Leave out the hooks")
	f.BoolVar(&includeCRDs, "include-crds", false, "Print the chart's crds/ too")
	f.BoolVar(&upgrade, "is-upgrade", false, "Render for an upgrade instead of an install")
	return cmd
}

func (a *app) printManifests(resources []resource.Resource) (err error) {
	if a.output == render.JSON {
		return text.WriteJSON(a.stdout, struct {
			APIVersion string           `json:"apiVersion"`
			Kind       string           `json:"kind"`
			Items      []map[string]any `json:"items"`
		}{"v1", "List", lo.Map(resources, func(r resource.Resource, _ int) map[string]any { return r.Object.Object })}, "  ")
	}
	var stream []byte
	for _, r := range resources {
		stream = append(stream, "---\n# Source: "+redact.Text(r.Source.File)+"\n"...)
		if stream, err = r.AppendYAML(stream); err != nil {
			return err
		}
	}
	_, err = a.stdout.Write(stream)
	return err
}
