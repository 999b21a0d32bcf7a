package testbed

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const commandLimit = 3 * time.Minute

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Env returns the variables that point kubectl, helm and planrun at the cluster,
// put the first two on PATH, and keep their caches out of the caller's home.
func (c *Cluster) Env() []string {
	return []string{
		"KUBECONFIG=" + c.Kubeconfig,
		"PATH=" + filepath.Join(c.Dir, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"KUBECACHEDIR=" + filepath.Join(c.Dir, "cache"),
		"HELM_CACHE_HOME=" + filepath.Join(c.Dir, "helm"),
		"HELM_CONFIG_HOME=" + filepath.Join(c.Dir, "helm"),
		"HELM_DATA_HOME=" + filepath.Join(c.Dir, "helm"),
	}
}

// Command prepares a program to run against the cluster until ctx ends. The
// program is "kubectl", "helm", "helm3" or a path, such as that from [Binary].
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if program == "kubectl" || program == "helm" || program == "helm3" {
		program = filepath.Join(c.Dir, "bin", program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), choosesCluster), c.Env()...)
	cmd.WaitDelay = time.Second
	return cmd
}

// Run runs a [Cluster.Command] with the given standard input. Any exit code is
// the caller's to judge; the test fails if there is none within three minutes.
func (c *Cluster) Run(t testing.TB, stdin, program string, args ...string) Output {
	t.Helper()
	// Not t.Context: that has ended when a test's clean-up functions run.
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.Command(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); ctx.Err() != nil || err != nil && !errors.As(err, &exit) {
		t.Fatalf("%s: %v\n%s%s", cmd, errors.Join(ctx.Err(), err), &stdout, &stderr)
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (c *Cluster) succeed(t testing.TB, stdin, program string, args ...string) string {
	t.Helper()
	out := c.Run(t, stdin, program, args...)
	if out.Code != 0 {
		t.Fatalf("%s %s: exit code %d\n%s%s", program, strings.Join(args, " "), out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// Kubectl returns the standard output of a kubectl command that must succeed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return c.succeed(t, "", "kubectl", args...)
}

// Helm returns the standard output of a helm command that must succeed.
func (c *Cluster) Helm(t testing.TB, args ...string) string {
	t.Helper()
	return c.succeed(t, "", "helm", args...)
}

// Apply writes manifests with a server-side kubectl apply, as somebody else would.
func (c *Cluster) Apply(t testing.TB, namespace, manifests string) {
	t.Helper()
	c.succeed(t, manifests, "kubectl", "apply", "--server-side", "--force-conflicts", "--validate=false", "-n", namespace, "-f", "-")
}
