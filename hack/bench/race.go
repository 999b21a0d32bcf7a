package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

const toolTimeout = 10 * time.Minute

// sample is one step of one run.
type sample struct {
	Seconds, CPU, MiB, Requests float64
	// OK means that the tool said it was done, and the cluster agreed.
	OK bool
}

// racer deploys with one tool to one cluster.
type racer struct {
	tool     tool
	workload workload
	// bin holds planrun, the peers and measure.
	bin, scratch string
	// The tool goes through seen, which may be further away than cluster.
	cluster, seen *testbed.Cluster
}

// race returns a sample for each of the workload's steps.
func race(ctx context.Context, bin string, w workload, t tool) (samples []sample, err error) {
	r := racer{tool: t, workload: w, bin: bin}
	if r.scratch, err = os.MkdirTemp("", "planrun-bench-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.scratch)) }()
	if r.cluster, err = testbed.Start(filepath.Join(r.scratch, "cluster"), w.mode); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.cluster.Stop()) }()
	if err := prepare(ctx, r.cluster, w); err != nil {
		return nil, err
	}

	if r.seen = r.cluster; w.roundTrip > 0 {
		config, path := r.cluster.Config(), filepath.Join(r.scratch, "kubeconfig")
		relay, err := proxy.NewRelay(strings.TrimPrefix(config.Host, "https://"), w.roundTrip)
		if err != nil {
			return nil, err
		}
		defer relay.Close()
		config.Host = "https://" + relay.Addr()
		if err := testbed.WriteKubeconfig(path, config); err != nil {
			return nil, err
		}
		if r.seen, err = r.cluster.Through(path); err != nil {
			return nil, err
		}
	}

	for version := 1; version <= w.history; version++ {
		if _, err := r.deploy(ctx, version); err != nil {
			return nil, err
		}
	}
	for _, step := range w.steps {
		s, err := r.deploy(ctx, step.version)
		if err != nil {
			return nil, err
		}
		samples = append(samples, s)
	}
	return samples, nil
}

func (r racer) deploy(ctx context.Context, version int) (sample, error) {
	objects, chart, figures := r.workload.objects(version), filepath.Join(r.scratch, "app"), filepath.Join(r.scratch, "figures")
	if err := errors.Join(
		os.MkdirAll(filepath.Dir(chart+template), 0o700),
		os.WriteFile(chart+"/Chart.yaml", []byte("apiVersion: v2\nname: app\nversion: 1.0.0\n"), 0o600),
		os.WriteFile(chart+template, []byte(render(objects)), 0o600),
	); err != nil {
		return sample{}, err
	}
	var command []string
	if lanes := r.workload.lanes; lanes == 0 {
		command = r.tool.command(chart, toolTimeout.String())
	} else if err := writeStack(chart, lanes, version); err != nil {
		return sample{}, err
	} else {
		command = r.tool.stack(r.scratch, toolTimeout.String())
	}
	if r.workload.chart != nil && r.tool.renders {
		dir := filepath.Join(r.scratch, "chart")
		for name, text := range r.workload.chart(version) {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				return sample{}, err
			}
		}
		command[slices.IndexFunc(command, func(arg string) bool { return strings.HasPrefix(arg, chart) })] = dir
	}
	if !slices.Contains([]string{"helm", "kubectl", "helmfile"}, command[0]) {
		command[0] = filepath.Join(r.bin, command[0])
	}
	cmd := r.seen.Command(ctx, filepath.Join(r.bin, "measure"), append([]string{figures, (toolTimeout + 30*time.Second).String()}, command...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	// The tool's discovery cache is cold at its first step, whatever the testbed has cached.
	cmd.Env = append(cmd.Env, "KUBECACHEDIR="+filepath.Join(r.scratch, "cache"), "HELMFILE_UPGRADE_NOTICE_DISABLED=1")

	before, err := settle(ctx, r.cluster)
	if err != nil {
		return sample{}, err
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return sample{}, fmt.Errorf("%w: %s", err, output)
	}
	// This comes first: a moment later an early answer may have come true.
	missing, deployedErr := notDeployed(ctx, r.cluster, objects)
	after, countErr := requestsServed(ctx, r.cluster)
	data, readErr := os.ReadFile(figures)
	s := sample{Requests: after - before}
	if err := errors.Join(deployedErr, countErr, readErr, json.Unmarshal(data, &s)); err != nil {
		return sample{}, err
	}
	if !s.OK {
		fmt.Fprintf(os.Stderr, "  it failed: %s\n", output[max(0, len(output)-400):])
	} else if missing != "" {
		s.OK = false
		fmt.Fprintf(os.Stderr, "  it returned before %s was rolled out\n", missing)
	}
	return s, nil
}
