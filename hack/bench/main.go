// Command bench times planrun beside its peers. Each run of each tool gets a
// cluster of its own, which bench starts. Run it with make bench.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

const (
	defaultWorkloads = "chain lanes apps configs configs-10x stack stack-10x chart"
	defaultTools     = "floor planrun helm-tuned kubectl fluxssa helmfile"
)

func main() {
	workloadNames := flag.String("workloads", "", `workloads, or "all" (default "`+defaultWorkloads+`")`)
	toolNames := flag.String("tools", "", `tools, or "all" (default "`+defaultTools+`")`)
	runs := flag.Int("runs", 3, "runs to take the median of")
	show := flag.Bool("print", false, "print the workloads' manifests instead, for profiling")
	flag.Parse()
	if err := bench(cmp.Or(*workloadNames, defaultWorkloads), cmp.Or(*toolNames, defaultTools), *runs, *show); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func pick[T any](what, list string, known map[string]T) ([]string, error) {
	all := slices.Sorted(maps.Keys(known))
	if list == "all" {
		return all, nil
	}
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("no %s %q; there are %s", what, name, strings.Join(all, ", "))
		}
	}
	return names, nil
}

func bench(workloadList, toolList string, runs int, show bool) error {
	workloadNames, workloadErr := pick("workload", workloadList, workloads())
	toolNames, toolErr := pick("tool", toolList, tools())
	self, selfErr := os.Executable()
	if err := errors.Join(workloadErr, toolErr, selfErr); err != nil {
		return err
	}
	if runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	var failures []error
	if _, err := exec.LookPath("helmfile"); err != nil && !show && slices.Contains(toolNames, "helmfile") {
		fmt.Fprintln(os.Stderr, "bench: helmfile is not on PATH, and is left out; conda-forge has it")
		toolNames = slices.DeleteFunc(toolNames, func(tool string) bool { return tool == "helmfile" })
	}
	for _, name := range workloadNames {
		w := workloads()[name]
		if show {
			fmt.Print(render(w.objects(1)))
			continue
		}
		able := slices.DeleteFunc(slices.Clone(toolNames), func(tool string) bool { return !w.suits(tools()[tool]) })
		results := map[string][][]sample{}
		// The tools take turns, so that a slow minute of the machine is not one tool's.
		for run := 1; run <= runs; run++ {
			for _, tool := range able {
				fmt.Fprintf(os.Stderr, "%s, run %d of %d: %s\n", name, run, runs, tool)
				samples, err := race(ctx, filepath.Dir(self), w, tools()[tool])
				if err != nil {
					return fmt.Errorf("%s with %s: %w", name, tool, err)
				}
				results[tool] = append(results[tool], samples)
				if tool == "planrun" && slices.ContainsFunc(samples, func(s sample) bool { return !s.OK }) {
					failures = append(failures, fmt.Errorf("planrun failed run %d of %s", run, name))
				}
			}
		}
		fmt.Println(table(name, w.steps, able, results))
	}
	return errors.Join(failures...)
}
