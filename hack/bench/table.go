package main

import (
	"fmt"
	"slices"
	"strings"
)

// table gives a workload's medians in Markdown. results holds, by tool, each run's steps.
func table(workload string, steps []step, tools []string, results map[string][][]sample) string {
	var text strings.Builder
	row := func(cells ...any) {
		fmt.Fprintf(&text, "| %-13s | %-7s | %-10s | %4s | %7s | %11s | %7s | %6s | %5s | %8s |\n", cells...)
	}
	row("workload", "step", "tool", "done", "seconds", "range", "x floor", "CPU s", "MiB", "requests")
	row("---", "---", "---", "---:", "---:", "---:", "---:", "---:", "---:", "---:")
	for i, step := range steps {
		figures := func(tool string, of func(sample) float64) (values []float64) {
			for _, run := range results[tool] {
				values = append(values, of(run[i]))
			}
			return values
		}
		done := func(tool string) int {
			return len(slices.DeleteFunc(slices.Clone(results[tool]), func(run []sample) bool { return !run[i].OK }))
		}
		seconds := func(s sample) float64 { return s.Seconds }
		for _, tool := range tools {
			times, ratio := figures(tool, seconds), "-"
			// A time that includes a failure, or an early return, compares with nothing.
			if done(tool) == len(times) && done("floor") == len(times) {
				ratio = fmt.Sprintf("%.2f", median(times)/median(figures("floor", seconds)))
			}
			row(workload, step.name, tool, fmt.Sprintf("%d/%d", done(tool), len(times)),
				fmt.Sprintf("%.2f", median(times)), fmt.Sprintf("%.2f-%.2f", slices.Min(times), slices.Max(times)), ratio,
				fmt.Sprintf("%.2f", median(figures(tool, func(s sample) float64 { return s.CPU }))),
				fmt.Sprintf("%.0f", median(figures(tool, func(s sample) float64 { return s.MiB }))),
				fmt.Sprintf("%.0f", median(figures(tool, func(s sample) float64 { return s.Requests }))))
		}
	}
	return text.String()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
