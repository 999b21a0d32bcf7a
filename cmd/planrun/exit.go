package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

// The exit codes. Scripts rely on them.
const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitChanges     = 3
	exitConflict    = 4
	exitInterrupted = 130
)

// errChanges is no failure: it only carries the answer to --exit-code.
var errChanges = errors.New("changes are pending")

// usageError is [deploy.ErrInvalid] without that error's words.
type usageError struct{ error }

func (usageError) Is(target error) bool { return target == deploy.ErrInvalid }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func exitCode(err error, interrupted bool) int {
	var run *deploy.RunError
	switch {
	case err == nil:
		return exitDone
	case interrupted:
		return exitInterrupted
	case errors.Is(err, errChanges):
		return exitChanges
	case errors.Is(err, deploy.ErrLocked), errors.Is(err, deploy.ErrStale):
		return exitConflict
	case errors.As(err, &run):
		// Whatever it wraps, 2 would promise that nothing was written.
		return exitFailed
	case errors.Is(err, deploy.ErrInvalid), errors.Is(err, release.ErrNotFound):
		return exitUsage
	}
	return exitFailed
}

// finish tells how the command ended, and gives the exit code.
func (a *app) finish(cmd *cobra.Command, err error) int {
	code := exitCode(err, a.signals.Interrupted())
	if err != nil && code == exitInterrupted && a.result == nil {
		err = errors.New("interrupted")
	}
	err = explainUnauthorized(err, a.host)
	a.showWarnings()
	if err != nil && code != exitChanges {
		a.say(errorText(err))
	}
	if streams(cmd) && a.output == render.JSON && (!a.dryRun || err != nil) {
		_ = text.WriteJSON(a.stdout, newResultLine(a.result, err, code), "")
	}
	if lost := a.stdout.failure(); lost != nil && !errors.Is(err, errOutput) {
		if code == exitDone && a.result != nil {
			lost = fmt.Errorf("the run succeeded, but: %w", lost)
		}
		a.say(errorText(lost))
		if code == exitDone || code == exitChanges {
			code = exitFailed
		}
	}
	return code
}

// errorText indents the lines after an error's first, so that none can pass for
// a message of its own.
func errorText(err error) string {
	var run *deploy.RunError
	if errors.As(err, &run) {
		return strings.Join(text.Lines(err.Error()), "\n")
	}
	messages := []string{err.Error()}
	var problems resource.Problems
	if errors.As(err, &problems) && problems.Error() == err.Error() {
		messages = messages[:0]
		for _, problem := range problems {
			problem.Source.File = redact.Text(problem.Source.File)
			problem.Object.Name = redact.Text(problem.Object.Name)
			messages = append(messages, problem.String())
		}
	}
	for i, message := range messages {
		indented := strings.Join(text.Lines(message), "\n  ")
		messages[i] = "error: " + strings.ReplaceAll(indented, "\n  \n", "\n\n")
	}
	return strings.Join(messages, "\n")
}

// say writes a line to standard error. If that fails, there is nobody to tell.
func (a *app) say(line string) { _, _ = fmt.Fprintln(a.stderr, line) }

func (a *app) showWarnings() {
	for _, warning := range a.warnings {
		a.say("warning: " + redact.Text(warning))
	}
	a.warnings = nil
}

// print writes results to standard output.
func (a *app) print(lines ...string) error {
	_, err := fmt.Fprintln(a.stdout, strings.Join(lines, "\n"))
	return err
}
