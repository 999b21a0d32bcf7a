package main

import (
	"math"
	"slices"
)

// tool is what a careful user runs to deploy and wait.
type tool struct {
	// command gets a chart whose only template is the workload. Its program is
	// the testbed's kubectl or helm, or else lies beside bench.
	command func(chart, timeout string) []string
	// orders says that it can start one Deployment after another.
	orders bool
	// renders says that it takes a chart in place of a file.
	renders bool
	// stack deploys the stack in a directory, if it has at most mostLanes.
	stack     func(dir, timeout string) []string
	mostLanes int
}

const template = "/templates/all.yaml"

func tools() map[string]tool {
	helm := func(flags ...string) tool {
		return tool{renders: true, command: func(chart, timeout string) []string {
			return slices.Concat([]string{"helm", "upgrade", "--install", "app", chart, "-n", namespace, "--wait", "--wait-for-jobs", "--timeout", timeout}, flags)
		}}
	}
	return map[string]tool{
		"planrun": {orders: true, renders: true, command: func(chart, timeout string) []string {
			return []string{"planrun", "apply", chart + template, "-n", namespace, "-r", "app", "--timeout", timeout}
		}, mostLanes: math.MaxInt, stack: func(dir, timeout string) []string {
			return []string{"planrun", "stack", "apply", dir + "/stack.yaml", "--timeout", timeout}
		}},
		// helmfile starts a Helm for each release of a level at once, so it gets only the small stack.
		"helmfile":   {mostLanes: 8, stack: func(dir, _ string) []string { return []string{"helmfile", "sync", "-f", dir + "/helmfile.yaml"} }},
		"floor":      {orders: true, command: func(chart, _ string) []string { return []string{"floor", chart + template} }},
		"fluxssa":    {command: func(chart, timeout string) []string { return []string{"fluxssa", chart + template, timeout} }},
		"helm":       helm(),
		"helm-tuned": helm("--qps", "10000", "--burst-limit", "10000"),
		// kubectl waits for nothing, so it may be reported as not done.
		"kubectl": {command: func(chart, _ string) []string {
			return []string{"kubectl", "apply", "--server-side", "-f", chart + template}
		}},
	}
}
