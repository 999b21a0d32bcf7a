package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/render"
)

// app is one invocation: its streams, its flags and what it has done so far.
type app struct {
	stdin, stderr *os.File
	stdout        *resultWriter
	signals       *signalHandler
	// name is what the user typed: "planrun" or "kubectl planrun".
	name   string
	kube   *kubeconfigFlags
	logger *zap.Logger
	flags
	// understood is set once cobra has accepted the command line.
	understood bool
	// stdinRead is set once standard input has been used up for manifests.
	stdinRead bool
	// host is the API server's address, once it is known.
	host string
	// warnings are those of the input, until they are shown.
	warnings []string
	// result is that of the run, for the last line of -o json.
	result *deploy.Result
}

func (a *app) main(ctx context.Context, argv []string) int {
	args := argv[1:]
	a.name = "planrun"
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl_complete-planrun":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
		fallthrough
	case "kubectl-planrun":
		a.name = "kubectl planrun"
	}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	pprof.StopCPUProfile()
	if err != nil && !a.understood {
		err = usage("%w\nSee '%s --help'.", err, cmd.CommandPath())
		a.output = requestedOutput(args)
	}
	return a.finish(cmd, err)
}

// requestedOutput finds -o on a command line that was refused before the parser reached it.
func requestedOutput(args []string) render.Format {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.ParseErrorsAllowlist.UnknownFlags = true
	set.BoolP("help", "h", false, "")
	output := set.StringP("output", "o", os.Getenv(variableOf("output")), "")
	_ = set.Parse(args)
	return render.Format(*output)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "planrun",
		Short: "Deploy Kubernetes manifests as a graph",
		Long: `planrun deploys Kubernetes manifests as a graph of small operations: it shows
the graph, runs it as fast as the dependencies allow, and says why a step failed.

Each flag can also be set by a variable: --lock-timeout by PLANRUN_LOCK_TIMEOUT.

Exit codes: 0 done; 1 the deploy or wait failed; 2 bad usage or input, nothing
written; 3 changes pending, or drift; 4 locked by another run, or a stale plan;
130 interrupted.`,
		Example: a.examples(`
# See what would change, then deploy and wait until all is ready
planrun plan manifests/ -r shop -n shop
planrun apply manifests/ -r shop -n shop --create-namespace`),
		Version:           buildInfo().Version,
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.prepare,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("planrun {{.Version}}\n")

	global := root.PersistentFlags()
	a.kube = addKubeconfig(global)
	foldConnectionFlags(root)
	a.options.Timeout, a.options.Parallelism = deploy.DefaultTimeout, deploy.DefaultParallelism
	global.Var(durationFlag(&a.options.Timeout, time.Millisecond), "timeout", "Time limit of the command")
	global.Var(intFlag(&a.options.Parallelism, 1), "parallelism", "Most writes at once; waits do not count")
	global.Var(rateFlag(&a.config.QPS), "qps", "Most requests a second (default: no limit)")
	global.BoolVar(&a.debug, "debug", false, "Write debug logs to standard error")
	global.StringVar(&a.cpuProfile, "cpu-profile", "", "Write a CPU profile to this file")
	global.Lookup("cpu-profile").Hidden = true
	_ = root.RegisterFlagCompletionFunc("context", a.completeContexts)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Deploy:", []*cobra.Command{a.applyCommand(), a.stackCommand(), a.rollbackCommand(), a.uninstallCommand(), a.waitCommand(), a.testCommand()}},
		{"Look:", []*cobra.Command{
			a.planCommand(), a.graphCommand(), a.renderCommand(), a.statusCommand(), a.driftCommand(),
			a.listCommand(), a.historyCommand(), a.getCommand(), a.diffCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand(), a.completionCommand())
	return root
}

// foldConnectionFlags keeps the twenty flags that every kubectl user knows out
// of each command's help, where they would bury its own.
func foldConnectionFlags(root *cobra.Command) {
	var rare []*pflag.Flag
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name) {
			rare = append(rare, flag)
		}
	})
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		for _, flag := range rare {
			flag.Hidden = cmd.HasParent()
		}
		help(cmd, args)
		if cmd.HasParent() {
			cmd.Printf("\nkubectl's other flags (--as, --token, ...) work too: see '%s --help'.\n", root.DisplayName())
		}
	})
}

func (a *app) prepare(cmd *cobra.Command, _ []string) error {
	a.understood = true
	a.routeLogs(false)
	if cmd.Name() == cobra.ShellCompRequestCmd || cmd.Name() == "help" {
		return nil
	}
	if err := flagsFromEnv(cmd.Flags(), os.Getenv); err != nil {
		return usage("%w", err)
	}
	if err := a.readPolicy(); err != nil {
		return err
	}
	if streams(cmd) {
		surviveClosedPipes()
	}
	if a.debug {
		a.routeLogs(true)
	}
	if a.cpuProfile == "" {
		return nil
	}
	file, err := os.Create(a.cpuProfile) // open until the process ends
	if err != nil {
		return usage("--cpu-profile: %w", err)
	}
	return pprof.StartCPUProfile(file)
}

// examples indents a command's examples, and spells them as the user would.
func (a *app) examples(s string) string {
	s = strings.ReplaceAll(strings.TrimSpace(s), "planrun ", a.name+" ")
	return strings.ReplaceAll("  "+strings.ReplaceAll(s, "\n", "\n  "), "\n  \n", "\n\n")
}

// noArguments stands in for cobra.NoArgs, which would call the release of
// Helm's "history NAME" an unknown command.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("release") != nil:
		return fmt.Errorf("%s takes no arguments: name the release with -r %s", cmd.Name(), args[0])
	}
	return errors.New(cmd.Name() + " takes no arguments")
}
