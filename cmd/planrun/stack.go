package main

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/stack"
)

// stackFlags choose the part of a stack to work on.
type stackFlags struct {
	releases, clusters []string
	prune              bool
}

func (a *app) stackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stack",
		Short: "Deploy many releases, to one cluster or several, as one graph",
		Long: `A stack file lists releases, what each needs, and the clusters that they go to.
All of it is planned before anything is written, and run as one graph.`,
		Example: a.examples(`
planrun stack plan stack.yaml
planrun stack apply stack.yaml --to staging`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.stackApplyCommand(), a.stackPlanCommand(), a.stackGraphCommand(), a.stackStatusCommand(), a.stackUninstallCommand())
	return cmd
}

func ofStack(cmd *cobra.Command) bool { return cmd.HasParent() && cmd.Parent().Name() == "stack" }

// stackHelp is the text of a stack's command.
type stackHelp struct{ use, short, long, example string }

// forStack turns a command for one release into that for a stack, with those of its flags that make sense there.
func (a *app) forStack(cmd *cobra.Command, help stackHelp) *cobra.Command {
	cmd.Use, cmd.Short, cmd.Long, cmd.Example = help.use, help.short, help.long, a.examples(help.example)
	cmd.Args, cmd.ValidArgsFunction = nil, nil
	given := cmd.Flags()
	cmd.ResetFlags()
	f := cmd.Flags()
	given.VisitAll(func(flag *pflag.Flag) {
		// Values and versions are the file's. A password is left out too: it would go to every repository.
		_, ofChart := flag.Annotations[forCharts]
		fetches := slices.Contains([]string{"skip-crds", "devel", "verify", "keyring", "ca-file", "cert-file", "key-file", "plain-http"}, flag.Name)
		if (!ofChart || fetches) && !slices.Contains([]string{"release", "only"}, flag.Name) {
			f.AddFlag(flag)
		}
	})
	f.StringSliceVarP(&a.stack.releases, "release", "r", nil, "Work only on the release `NAME`; repeats")
	f.StringSliceVar(&a.stack.clusters, "to", nil, "Work only on the file's cluster `NAME`; repeats")
	if f.Lookup("create-namespace") != nil {
		f.BoolVar(&a.stack.prune, "prune-releases", false, "Uninstall the releases that have left the file")
	}
	return cmd
}

func (a *app) stackApplyCommand() *cobra.Command {
	cmd := a.forStack(a.applyCommand(), stackHelp{"apply (FILE | --plan FILE)", "Deploy a stack and wait until it is ready",
		`Plan every release of the stack, and then run all of them as one graph. A
failure stops only what depends on it. --timeout counts for each release.

After a failure or a kill, run the same command again.`, `
planrun stack apply stack.yaml --rollback-on-failure
planrun stack apply stack.yaml --to staging --release api
planrun stack apply --plan stack.plan --report run.html`})
	cmd.Flag("rollback-on-failure").Usage = "On failure, take back each release to which this run gave a revision"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if path := cmd.Flag("plan").Value.String(); path != "" {
			return a.applySavedStack(cmd, path, args)
		}
		return a.changeStack(cmd, args, (*stack.Stack).Plan, (*stack.Stack).Apply)
	}
	return cmd
}

func (a *app) stackPlanCommand() *cobra.Command {
	return a.forStack(a.planCommand(), stackHelp{"plan (FILE | --plan FILE)", "Show what stack apply would do, and write nothing",
		`Show one diff for all releases and clusters. Secret values are hidden here; a
plan saved with --out holds them.`, `
planrun stack plan stack.yaml --exit-code
planrun stack plan stack.yaml -o markdown --out stack.plan > comment.md`})
}

func (a *app) stackGraphCommand() *cobra.Command {
	cmd := a.forStack(a.graphCommand(), stackHelp{"graph (FILE | --plan FILE)", "Draw the order of a stack, with or without its clusters",
		`Draw what waits for what, by cluster and release. Without --live no cluster is
needed, and the plan is that of a first install.`, `
planrun stack graph stack.yaml
planrun stack graph stack.yaml --live --out stack.html`})
	cmd.Flag("live").Usage = "Draw the plan against the clusters"
	return cmd
}

func (a *app) stackUninstallCommand() *cobra.Command {
	cmd := a.forStack(a.uninstallCommand(), stackHelp{"uninstall FILE", "Uninstall a stack's releases in reverse order",
		`Uninstall every release of the stack, those that have left the file too, and
delete the stack's record. Namespaces, CRDs, claims and volumes are kept unless
allowDelete or --allow-delete names them.`, `
planrun stack uninstall stack.yaml --dry-run
planrun stack uninstall stack.yaml --to staging`})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.changeStack(cmd, args, (*stack.Stack).PlanUninstall, (*stack.Stack).Uninstall)
	}
	return cmd
}

// loadStack reads the file, and refuses the flags that contradict it.
func (a *app) loadStack(cmd *cobra.Command, args []string) (*stack.Stack, error) {
	switch {
	case len(args) != 1:
		return nil, usage("name one stack file")
	case isSavedPlan(args[0]):
		return nil, usage("%s is a saved plan, not a stack file: run it with '%s stack apply --plan %[1]s'", args[0], a.name)
	}
	s, err := stack.Load(args[0])
	if err != nil {
		return nil, err
	}
	if flag := cmd.Flag("namespace"); flag.Changed && s.Namespace() != "" && flag.Value.String() != s.Namespace() {
		return nil, usage("%s gives the namespace %s, not %s", args[0], s.Namespace(), flag.Value)
	}
	for _, name := range []string{"context", "cluster", "server"} {
		if cmd.Flag(name).Changed && len(s.Clusters()) > 0 {
			return nil, usage("--%s has no effect on a stack that names its clusters (%s); --to picks among them", name, strings.Join(s.Clusters(), ", "))
		}
	}
	return s, nil
}

// stackOptions gives the options of a call. run may have a callback for events.
func (a *app) stackOptions(run deploy.Options) (stack.Options, error) {
	config, err := a.deployerConfig()
	charts := a.chart.source
	charts.OnProgress = a.downloadProgress()
	return stack.Options{
		Options: run, Config: config, Contexts: contexts{a},
		Releases: a.stack.releases, Clusters: a.stack.clusters, PruneReleases: a.stack.prune,
		Charts: charts, SkipCRDs: a.chart.input.SkipCRDs, AllowRemote: a.allowRemote,
	}, err
}

// contexts is the kubeconfig as the flags describe it.
type contexts struct{ *app }

func (c contexts) Namespace(name string) string { return c.kube.In(name).Namespace() }

func (c contexts) Config(name string) (*rest.Config, error) {
	hosts := strings.Split(c.host, " and ")
	config, err := c.restConfig(c.kube.In(name))
	c.host = strings.Join(lo.Uniq(lo.Compact(append(hosts, c.host))), " and ")
	return config, err
}

// stackCall is one of a stack's methods.
type stackCall[T any] func(*stack.Stack, context.Context, stack.Options) (T, error)

func callStack[T any](ctx context.Context, a *app, s *stack.Stack, run deploy.Options, call stackCall[T]) (none T, err error) {
	opts, err := a.stackOptions(run)
	if err != nil {
		return none, err
	}
	return call(s, ctx, opts)
}

// planStack makes the plan of "stack plan" and "stack graph".
func (a *app) planStack(cmd *cobra.Command, args []string, live bool) (*plan.Plan, error) {
	s, err := a.loadStack(cmd, args)
	if err != nil {
		return nil, err
	}
	if live {
		return callStack(cmd.Context(), a, s, a.runOptions(), (*stack.Stack).Plan)
	}
	return callStack(cmd.Context(), a, s, a.runOptions(), (*stack.Stack).Graph)
}

func (a *app) changeStack(cmd *cobra.Command, args []string, planned stackCall[*plan.Plan], run stackCall[*deploy.Result]) error {
	s, err := a.loadStack(cmd, args)
	if err != nil {
		return err
	}
	return a.review(func() (*plan.Plan, error) { return callStack(cmd.Context(), a, s, a.runOptions(), planned) }, func(p *plan.Plan) error {
		if p != nil {
			return a.executeStack(cmd, p)
		}
		return a.follow(cmd, func(ctx context.Context, opts deploy.Options) (*deploy.Result, error) {
			return callStack(ctx, a, s, opts, run)
		})
	})
}

// applySavedStack takes the stack file beside the plan, and then checks that the two belong together.
func (a *app) applySavedStack(cmd *cobra.Command, path string, args []string) error {
	p, err := a.readPlan(cmd, path, nil)
	if err != nil {
		return err
	}
	if stack.NameOf(p) == "" {
		return usage("%s is the plan of one release: run it with '%s apply --plan %[1]s'", path, a.name)
	}
	if len(args) > 0 {
		s, err := a.loadStack(cmd, args)
		if err != nil {
			return err
		}
		if s.Name() != stack.NameOf(p) {
			return usage("%s is a plan for the stack %s, not %s", path, stack.NameOf(p), s.Name())
		}
	}
	return a.runSavedStack(cmd, p)
}

func (a *app) runSavedStack(cmd *cobra.Command, p *plan.Plan) error {
	if cmd.Flags().Changed("history-limit") {
		return usage("--history-limit cannot change a stack's saved plan: give it when the plan is made")
	}
	a.host = "the plan's clusters"
	return a.review(func() (*plan.Plan, error) { return p, nil }, func(*plan.Plan) error {
		a.host = ""
		return a.executeStack(cmd, p)
	})
}

func (a *app) executeStack(cmd *cobra.Command, p *plan.Plan) error {
	return a.follow(cmd, func(ctx context.Context, run deploy.Options) (*deploy.Result, error) {
		opts, err := a.stackOptions(run)
		if err != nil {
			return nil, err
		}
		return stack.Execute(ctx, p, opts)
	})
}
