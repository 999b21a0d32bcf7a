package main

import (
	"bufio"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

type graphFlags struct {
	render.GraphOptions
	out, planFile string
	live          bool
	fail, why     []resource.Selector
	// whyAt is the place among the arguments of the word that follows the value of --why.
	whyAt int
}

func (a *app) graphCommand() *cobra.Command {
	var g graphFlags
	cmd := &cobra.Command{
		Use:   "graph (PATH... | CHART | --plan FILE)",
		Short: "Draw the order of a deploy, with or without a cluster",
		Long: `Draw what waits for what. Without --live no cluster is needed, and the plan is
that of a first install.`,
		Example: a.examples(`
planrun graph manifests/
planrun graph manifests/ --out graph.html

# What does the API wait for, and what waits for it?
planrun graph manifests/ --focus deployment/api

# By which chain of reasons does the web front end wait for the database?
planrun graph manifests/ --why deployment/web statefulset/database

# What would be skipped and cleaned up if the migration failed?
planrun graph manifests/ --fail job/migrate`),
		RunE: func(cmd *cobra.Command, args []string) error { return a.graph(cmd, args, g) },
	}
	a.releaseFlag(cmd)
	a.shapeFlags(cmd)
	a.offlineFlags(cmd)
	a.outputFlag(cmd, render.DOT, render.Mermaid, render.SVG, render.PNG, render.HTML)
	f := cmd.Flags()
	f.StringVar(&g.out, "out", "", "Write to `FILE`; without -o, its extension picks the format")
	f.StringVar(&g.planFile, "plan", "", "Draw the plan saved in `FILE`")
	f.BoolVar(&g.live, "live", false, "Draw the plan against the cluster; needs -r")
	f.BoolVar(&g.Operations, "operations", false, "Draw every operation instead of one node for each object")
	f.Var(selectorsFlag(&g.Focus), "focus", "Draw only `KIND/NAME`, what it waits for and what waits for it; repeats")
	f.Var(selectorsFlag(&g.fail), "fail", "Show what is skipped, and the failure plan, if `KIND/NAME` fails; repeats")
	f.Func("why", "Show why `A B` are ordered: the reasons by which A waits for B, each a KIND/NAME", func(value string) error {
		g.whyAt = cmd.Flags().NArg()
		return selectorsFlag(&g.why).Set(value)
	})
	return cmd
}

// formatOf is the format that a file's extension asks for, or "".
func formatOf(path string) render.Format {
	return map[string]render.Format{
		".txt": render.Text, ".json": render.JSON, ".dot": render.DOT, ".gv": render.DOT,
		".mmd": render.Mermaid, ".mermaid": render.Mermaid, ".svg": render.SVG, ".png": render.PNG,
		".html": render.HTML, ".htm": render.HTML,
	}[strings.ToLower(filepath.Ext(path))]
}

func (a *app) graph(cmd *cobra.Command, args []string, g graphFlags) error {
	args, err := g.takeWhy(args)
	if err != nil {
		return err
	}
	if g.out == "-" {
		g.out = ""
	}
	g.Format = cmp.Or(a.output, formatOf(g.out), render.Text)
	if !cmd.Flags().Changed("output") {
		// An extension on the command line says more than PLANRUN_OUTPUT does.
		g.Format = cmp.Or(formatOf(g.out), g.Format)
	}
	switch {
	case g.out == "" && g.Format == render.PNG && isTerminal(a.stdout):
		return usage("a PNG is not for a terminal: give --out FILE, or redirect the output")
	case a.output == "" && formatOf(g.out) == "" && filepath.Ext(g.out) != "":
		return usage("--out: no format is known by the extension of %s: choose one with -o", g.out)
	}
	if err := checkOut(g.out, slices.Concat([]string{g.planFile}, args, a.chart.values.Files)); err != nil {
		return err
	}
	p, err := a.choosePlan(cmd, args, g.planFile, g.live)
	if err != nil {
		return err
	}
	a.warnings = append(a.warnings, p.Warnings...)
	g.Color = g.out == "" && takesColor(a.stdout)
	draw, err := a.drawing(p, g)
	if err != nil {
		return err
	}
	a.showWarnings()
	if g.out != "" {
		return writeFile(g.out, publicFile, draw)
	}
	buffered := bufio.NewWriter(a.stdout)
	if err := draw(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// takeWhy completes "--why A B", whose B the parser has left among the arguments, and returns the rest.
func (g *graphFlags) takeWhy(args []string) ([]string, error) {
	if len(g.why) == 1 && g.whyAt < len(args) && !isPath(args[g.whyAt]) {
		if err := selectorsFlag(&g.why).Set(args[g.whyAt]); err != nil {
			return nil, usage("--why: %w", err)
		}
		args = slices.Delete(args, g.whyAt, g.whyAt+1)
	}
	switch {
	case len(g.why) == 0:
	case len(g.why) != 2 || g.why[0] == g.why[1]:
		return nil, usage("--why takes two objects, as in --why deployment/web job/migrate")
	case len(g.fail)+len(g.Focus) > 0:
		return nil, usage("--why cannot be combined with --fail or --focus")
	}
	return args, nil
}

// choosePlan reads a saved plan, or makes one against the cluster or offline.
func (a *app) choosePlan(cmd *cobra.Command, args []string, planFile string, live bool) (*plan.Plan, error) {
	switch {
	case planFile != "":
		return a.readPlan(cmd, planFile, args)
	case len(args) == 1 && isSavedPlan(args[0]):
		return a.readPlan(cmd, args[0], nil)
	case ofStack(cmd):
		return a.planStack(cmd, args, live)
	case live && (cmd.Flags().Changed("kube-version") || cmd.Flags().Changed("api-versions")):
		return nil, usage("with --live a chart sees the real cluster: leave out --kube-version and --api-versions")
	case live:
		return a.planLive(cmd, args)
	}
	rel := deploy.Release{Name: cmp.Or(a.release, "release"), Namespace: a.kube.Namespace()}
	rendering, err := a.renderOffline(cmd, args, resource.Request{Name: rel.Name, Namespace: rel.Namespace, Revision: 1, Install: true})
	if err != nil {
		return nil, err
	}
	in := a.offlineInput(rel, rendering.Resources)
	in.Origin = rendering.Origin
	return builder.Deploy(in)
}

func (a *app) drawing(p *plan.Plan, g graphFlags) (func(io.Writer) error, error) {
	for _, selector := range g.Focus {
		if _, err := matching(p, "--focus", selector); err != nil {
			return nil, err
		}
	}
	for _, selector := range g.why {
		if _, err := matching(p, "--why", selector); err != nil {
			return nil, err
		}
	}
	if len(g.why) > 0 {
		return func(w io.Writer) error { return render.Why(w, p, g.why[0], g.why[1], g.GraphOptions) }, nil
	}
	if len(g.fail) == 0 {
		return func(w io.Writer) error { return render.Graph(w, p, g.GraphOptions) }, nil
	}
	failing, err := a.failing(p, g.fail)
	if err != nil {
		return nil, err
	}
	result := p.Simulate(failing...)
	report := plan.Report{Plan: p, Result: result, FailurePlan: builder.Failure(p, result)}
	return func(w io.Writer) error { return render.WhatIf(w, report, g.GraphOptions) }, nil
}
