package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
)

// change is an apply, a rollback or an uninstall: each can be planned or run.
type change struct {
	plan func(context.Context, *deploy.Deployer) (*plan.Plan, error)
	run  runFunc
}

func execute(p *plan.Plan) runFunc {
	return func(ctx context.Context, d *deploy.Deployer, opts deploy.Options) (*deploy.Result, error) {
		return d.Execute(ctx, p, opts)
	}
}

func (a *app) change(cmd *cobra.Command, c change) error {
	return a.review(func() (*plan.Plan, error) { return query(a, cmd, c.plan) }, func(p *plan.Plan) error {
		if p != nil {
			return a.run(cmd, execute(p))
		}
		return a.run(cmd, c.run)
	})
}

// review runs a change, or shows its plan, or does both, as --dry-run and --confirm
// say. run gets the plan that was confirmed, or nil.
func (a *app) review(makePlan func() (*plan.Plan, error), run func(*plan.Plan) error) error {
	if a.dryRun {
		p, err := makePlan()
		if err != nil {
			return err
		}
		return a.showPlan(a.stdout, p, a.output)
	}
	if err := a.checkRunOutputs(); err != nil {
		return err
	}
	if !a.confirm {
		return run(nil)
	}

	answers := a.stdin
	if a.stdinRead {
		var err error
		if answers, err = os.Open(terminalDevice); err != nil {
			return usage("--confirm cannot ask: standard input holds the input, and there is no terminal")
		}
		defer func() { _ = answers.Close() }()
	}
	p, err := makePlan()
	if err != nil {
		return err
	}
	if err := a.ask(p, answers); err != nil {
		return err
	}
	return run(p)
}

// ask returns nil only for a yes, or a plan that writes nothing.
func (a *app) ask(p *plan.Plan, answers *os.File) error {
	// Whoever answers must see the plan, and -o json keeps stdout for events.
	var out outputFile = a.stdout
	if a.output == render.JSON || !isTerminal(a.stdout) && isTerminal(a.stderr) {
		out = a.stderr
	}
	if err := a.showPlan(out, p, render.Text); err != nil || !p.HasChanges() {
		return err
	}
	_, _ = fmt.Fprint(a.stderr, "\n", redact.Text(fmt.Sprintf("Run this plan against %s?", a.host)), " [y/N] ")
	answer, err := bufio.NewReader(answers).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read the answer: %w", err)
	}
	if err != nil || !isTerminal(answers) {
		a.say("") // no echo has ended the line
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}
