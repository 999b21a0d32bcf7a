package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
)

// flags holds what several commands share. A process runs one command, so they
// all bind to the same fields.
type flags struct {
	options deploy.Options
	config  deploy.Config
	chart   chartFlags

	release string
	stack   stackFlags
	// output is empty when -o is not given, which means text.
	output         render.Format
	rulesFile      string
	policyFile     string
	allowRemote    bool
	dryRun         bool
	confirm        bool
	reportFile     string
	diagnosticsDir string
	statusInterval time.Duration
	debug          bool
	cpuProfile     string
}

func (a *app) releaseFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(checkedFlag(&a.release, release.ValidateName), "release", "r", "`NAME` of the release")
	_ = cmd.RegisterFlagCompletionFunc("release", a.completeReleases)
}

func (a *app) outputFlag(cmd *cobra.Command, more ...render.Format) {
	formats := append([]render.Format{render.Text, render.JSON}, more...)
	names := choiceNames(formats)
	cmd.Flags().VarP(choiceFlag(&a.output, formats...), "output", "o", "`FORMAT`: "+strings.Join(names, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func (a *app) remoteFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.allowRemote, "allow-remote", false, "Let a kustomization fetch remote bases")
}

func (a *app) rulesFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.rulesFile, "readiness-rules", "", "`FILE` of CEL readiness rules by kind")
}

func (a *app) allowDeleteFlag(cmd *cobra.Command) {
	cmd.Flags().Var(selectorsFlag(&a.options.AllowDelete), "allow-delete", "Consent to delete the Namespace, CRD, claim or volume `KIND[/NAME]`; repeats")
}

func (a *app) skipWaitFlag(cmd *cobra.Command) {
	cmd.Flags().Var(selectorsFlag(&a.options.SkipWait), "skip-wait", "Do not wait for `KIND[/NAME]` to be ready; repeats")
}

func (a *app) noHooksFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.options.NoHooks, "no-hooks", false, "Run no hooks")
}

func (a *app) takeOverFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.options.TakeOverPending, "take-over-pending", false, "Go on although Helm left the newest revision pending")
}

func (a *app) adoptFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.options.Adopt, "adopt", false, "Take over objects that are not ours, or let manifests replace a chart")
}

func (a *app) fieldManagerFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.config.FieldManager, "field-manager", "helm", "`NAME` under which fields are owned")
}

// shapeFlags adds the flags that decide what a deploy's plan holds. A saved plan
// has settled them: see [settled].
func (a *app) shapeFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&a.options.CreateNamespace, "create-namespace", false, "Create the release's namespace if it is missing")
	f.BoolVar(&a.options.AllowEmpty, "allow-empty", false, "Prune what is missing although an input is empty or passed over")
	f.BoolVar(&a.options.RerunHooks, "rerun-hooks", false, "Render anew, make a revision and run its hooks even if nothing changed")
	a.adoptFlag(cmd)
	a.takeOverFlag(cmd)
	a.allowDeleteFlag(cmd)
	a.skipWaitFlag(cmd)
	a.policyFlag(cmd)
	a.onlyFlag(cmd)
	a.noteFlags(cmd)
	a.noHooksFlag(cmd)
	a.remoteFlag(cmd)
	a.fieldManagerFlag(cmd)
	a.chartFlags(cmd)
}

// settled refuses the flags that a saved plan would silently ignore.
func settled(cmd *cobra.Command) error {
	for _, name := range []string{
		"policy", "only", "description", "label",
		"create-namespace", "allow-empty", "rerun-hooks", "adopt", "take-over-pending", "allow-delete", "skip-wait", "allow-remote", "live",
		"no-hooks", givenChartFlag(cmd),
	} {
		if cmd.Flags().Changed(name) {
			return usage("--%s cannot change a saved plan: give it when the plan is made", name)
		}
	}
	return nil
}

// trackFlags adds the flags of a command that follows objects and shows its progress.
func (a *app) trackFlags(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{streamsEvents: "true"}
	a.statusInterval = 5 * time.Second
	f := cmd.Flags()
	f.Var(durationFlag(&a.statusInterval, 0), "status-interval", "Time between status tables when not on a terminal; 0 for none")
	f.Var(durationFlag(&a.options.LogsSince, 0), "logs-since", "Show container logs from this long before the start")
	f.BoolVar(&a.options.SkipLogs, "skip-logs", false, "Stream no container logs; a failure still shows the last lines")
	f.StringVar(&a.diagnosticsDir, "diagnostics", "", "On failure, save objects, events and logs in `DIR`")
	_ = cmd.MarkFlagDirname("diagnostics")
	a.rulesFlag(cmd)
	a.outputFlag(cmd)
}

// writeFlags adds the flags of a command that changes a release.
func (a *app) writeFlags(cmd *cobra.Command) {
	a.runFlags(cmd)
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "Show the plan and write nothing")
	cmd.Flags().BoolVar(&a.confirm, "confirm", false, "Show the plan, ask, and run exactly that plan")
}

// runFlags adds the flags of a command that runs a plan under a release's lock.
func (a *app) runFlags(cmd *cobra.Command) {
	a.releaseFlag(cmd)
	a.trackFlags(cmd)
	o := &a.options
	o.LockTimeout, o.LockDuration, o.CleanupTimeout = deploy.DefaultLockTimeout, deploy.DefaultLockDuration, deploy.DefaultCleanupTimeout
	f := cmd.Flags()
	f.StringVar(&a.reportFile, "report", "", "Write a report of the run to `FILE` (.json or .html), on failure too")
	f.Var(durationFlag(&o.LockTimeout, 0), "lock-timeout", "Time to wait for another run of the release; 0 does not wait")
	f.Var(durationFlag(&o.LockDuration, time.Second), "lock-duration", "Time for which the lock outlives a killed run")
	f.Var(durationFlag(&o.CleanupTimeout, time.Millisecond), "cleanup-timeout", "Time limit of each deletion after a failure")
	_ = cmd.MarkFlagFilename("report", "json", "html")
}

func (a *app) historyLimitFlag(cmd *cobra.Command) {
	a.options.HistoryLimit = plan.DefaultHistoryLimit
	cmd.Flags().Var(intFlag(&a.options.HistoryLimit, 0), "history-limit", "Revisions to keep; 0 keeps all")
}

// runOptions translates the zeros: to the library they mean "the default", and
// on the command line "none".
func (f *flags) runOptions() deploy.Options {
	o := f.options
	if o.LockTimeout == 0 {
		o.LockTimeout = -1
	}
	if o.HistoryLimit == 0 {
		o.HistoryLimit = -1
	}
	o.Diagnose = f.diagnosticsDir != ""
	return o
}

// target is the release that -r and -n name.
func (a *app) target() (deploy.Release, error) {
	if a.release == "" {
		return deploy.Release{}, usage("name the release with -r NAME")
	}
	return deploy.Release{Name: a.release, Namespace: a.kube.Namespace()}, nil
}
