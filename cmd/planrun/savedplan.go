package main

import (
	"io"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/planrun/planrun/plan"
)

// isSavedPlan looks only at the first bytes, so that a damaged plan is reported
// as one. It opens nothing but a regular file: a pipe can be read only once.
func isSavedPlan(path string) bool {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 64))
	return regexp.MustCompile(`^\x{feff}?\s*\{\s*"format":\s*"planrun-plan"`).Match(head)
}

// readPlan loads a saved plan, and refuses the flags that contradict it.
func (a *app) readPlan(cmd *cobra.Command, path string, args []string) (*plan.Plan, error) {
	if len(args) > 0 {
		return nil, usage("give manifests or --plan, not both")
	}
	if err := settled(cmd); err != nil {
		return nil, err
	}
	file := a.stdin
	if a.stdinRead = path == "-"; !a.stdinRead {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, usage("--plan: %w", err)
		}
		defer func() { _ = file.Close() }()
	}
	p, err := plan.Load(file)
	if err != nil {
		return nil, usage("%s: %w", path, err)
	}
	if p.Stack != nil {
		for _, name := range []string{"release", "to", "prune-releases"} {
			if cmd.Flags().Changed(name) {
				return nil, usage("--%s cannot change a stack's saved plan: give it when the plan is made", name)
			}
		}
		return p, nil
	}
	for _, pair := range [][2]string{{"release", p.Release.Name}, {"namespace", p.Release.Namespace}} {
		if flag := cmd.Flag(pair[0]); flag.Changed && flag.Value.String() != pair[1] {
			return nil, usage("%s is a plan for the %s %s, not %s", path, pair[0], pair[1], flag.Value)
		}
	}
	return p, nil
}
