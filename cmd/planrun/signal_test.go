//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planrun/planrun/test/testbed"
)

// job gives the manifest of a Job with these annotations, whose pod has those.
func job(name, annotations, podAnnotations string) string {
	return `---
apiVersion: batch/v1
kind: Job
metadata: {name: ` + name + `, annotations: {` + annotations + `}}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {` + podAnnotations + `}}
    spec: {restartPolicy: Never, containers: [{name: main, image: example.test/job}]}
`
}

type process struct {
	*exec.Cmd
	t      *testing.T
	output *os.File
	lines  *bufio.Scanner
}

// startApply gives stdout and stderr one pipe, as "2>&1 |" does.
func startApply(t *testing.T, c *testbed.Cluster, namespace, manifests string) *process {
	t.Helper()
	program, err := exec.LookPath("planrun")
	if err != nil {
		t.Fatal(err)
	}
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := c.Command(ctx, program, "apply", "-", "-r", "app", "-n", namespace)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(manifests), write, write
	if err := errors.Join(cmd.Start(), write.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = read.Close() })
	return &process{cmd, t, read, bufio.NewScanner(read)}
}

func (p *process) await(text string) {
	p.t.Helper()
	for p.lines.Scan() {
		p.t.Log(p.lines.Text())
		if strings.Contains(p.lines.Text(), text) {
			return
		}
	}
	p.t.Fatalf("the output ended without %q", text)
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) exits(code int) {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		p.t.Fatalf("ended with %v, want exit code %d", err, code)
	}
}

func wantStatus(t *testing.T, c *testbed.Cluster, namespace, want string) {
	t.Helper()
	got := c.Kubectl(t, "-n", namespace, "get", "secret", "sh.helm.release.v1.app.v1", "-o", "jsonpath={.metadata.labels.status}")
	if got != want {
		t.Errorf("the release is %s, want %s", got, want)
	}
}

func TestFirstSignalCleansUp(t *testing.T) {
	// Under nohup the program would inherit an ignored SIGHUP. One that is handled here reaches it with its default.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangUps) })
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			c := testbed.Shared(t)
			ns := c.Namespace(t)
			p := startApply(t, c, ns, job("stuck", "", "testbed/outcome: hang"))
			p.await("created")
			p.signal(s)
			p.await("running cleanup")
			p.exits(exitInterrupted)
			wantStatus(t, c, ns, "failed")
		})
	}
}

// The failure hook never ends, so only the second signal can end the process.
func TestSecondSignalExitsAtOnce(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	p := startApply(t, c, c.Namespace(t), job("broken", "", "testbed/outcome: fail")+
		job("alarm", "argocd.argoproj.io/hook: SyncFail", "testbed/outcome: hang"))
	p.await("/alarm")
	p.signal(os.Interrupt)
	p.await("running cleanup")
	time.Sleep(100 * time.Millisecond) // so that it is not taken for a copy of the first
	p.signal(os.Interrupt)
	for p.lines.Scan() {
		if strings.HasPrefix(p.lines.Text(), "Release ") {
			t.Errorf("the run went on to its summary: %s", p.lines.Text())
		}
	}
	p.exits(exitInterrupted)
}

func TestDeployOutlivesItsPipe(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	p := startApply(t, c, ns, job("first", "helm.sh/hook: pre-install", "testbed/after: 1s")+job("second", "", ""))
	p.await("Installing")
	if err := p.output.Close(); err != nil {
		t.Fatal(err)
	}
	p.exits(exitFailed) // its result was lost
	wantStatus(t, c, ns, "deployed")
}
