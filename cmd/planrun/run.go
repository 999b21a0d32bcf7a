package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/render"
)

// streamsEvents annotates the commands that run a plan.
const streamsEvents = "streams-events"

func streams(cmd *cobra.Command) bool { return cmd.Annotations[streamsEvents] != "" }

type runFunc func(context.Context, *deploy.Deployer, deploy.Options) (*deploy.Result, error)

// checkRunOutputs fails now, for what would otherwise fail after the deploy.
func (a *app) checkRunOutputs() error {
	if a.reportFile != "" {
		if format := formatOf(a.reportFile); format != render.JSON && format != render.HTML {
			return usage("--report: %s must end in .json or .html", a.reportFile)
		}
		if err := checkWritable(a.reportFile); err != nil {
			return usage("--report: %w", err)
		}
	}
	if a.diagnosticsDir != "" {
		if err := checkWritableDir(a.diagnosticsDir); err != nil {
			return usage("--diagnostics: %w", err)
		}
	}
	return nil
}

func (a *app) run(cmd *cobra.Command, run runFunc) error {
	d, err := a.connect()
	if err != nil {
		return err
	}
	return a.follow(cmd, func(ctx context.Context, opts deploy.Options) (*deploy.Result, error) { return run(ctx, d, opts) })
}

// follow shows a run's progress, then its summary, and writes its files.
func (a *app) follow(cmd *cobra.Command, run func(context.Context, deploy.Options) (*deploy.Result, error)) (err error) {
	view := a.newView()
	a.signals.Protect(onSignal{
		Stopping:  func() { view.Notice("interrupted: stopping and running cleanup; a second signal exits at once") },
		Abandoned: view.Close,
	})
	for _, warning := range a.warnings {
		view.Warn(warning)
	}
	a.warnings = nil

	opts := a.runOptions()
	opts.OnEvent = view.Event
	a.result, err = run(cmd.Context(), opts)
	for r := a.result; r != nil; r = r.Rollback {
		for _, warning := range r.Warnings {
			view.Warn(warning)
		}
	}
	view.Close()
	if a.result == nil {
		return err
	}

	if lines := summary(a.result, err); a.output != render.JSON && len(lines) > 0 {
		_ = a.print(lines...) // finish reports a failed write
	}
	saveErr := errors.Join(a.saveReport(), a.saveDiagnostics(err))
	switch {
	case saveErr == nil:
	case err == nil:
		err = fmt.Errorf("the run succeeded, but: %w", saveErr)
	default:
		a.warnings = append(a.warnings, saveErr.Error())
	}
	return err
}

func (a *app) saveReport() error {
	if a.reportFile == "" {
		return nil
	}
	return writeFile(a.reportFile, publicFile, func(w io.Writer) error {
		return render.Report(w, a.result.Report, formatOf(a.reportFile))
	})
}

func (a *app) saveDiagnostics(failure error) error {
	if a.diagnosticsDir == "" || failure == nil {
		return nil
	}
	found := a.result.Diagnostics
	if a.result.Rollback != nil {
		found = slices.Concat(found, a.result.Rollback.Diagnostics)
	}
	return writeDiagnostics(a.diagnosticsDir, failure.Error(), found)
}
