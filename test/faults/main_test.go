// Package faults_test makes each thing go wrong at a chosen request, and checks
// that a run still ends as it should. Package soak does the same by chance.
package faults_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for time-outs. The command line still has the last word.
	lo.Must0(flag.Set("test.parallel", "12"))
	testbed.Main(m)
}

const (
	releaseName = "shop"
	patience    = 3 * time.Minute
	// lockDuration is that of the real program, whose locks the tests wait out.
	lockDuration = 3 * time.Second
)

// scene is a release in a namespace of its own, behind a proxy and under the checker.
type scene struct {
	*proxy.Proxy
	t        *testing.T
	direct   *testbed.Cluster
	rel      deploy.Release
	check    *invariant.Checker
	deployer *deploy.Deployer
	opts     deploy.Options
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return sceneOn(t, testbed.Shared(t))
}

func sceneOn(t *testing.T, c *testbed.Cluster) *scene {
	t.Helper()
	s := &scene{t: t, direct: c, rel: deploy.Release{Name: releaseName, Namespace: c.Namespace(t)}, opts: deploy.Options{Timeout: patience}}
	s.Proxy = proxy.Start(t, c, proxy.Options{})
	s.check = invariant.Watch(t, c, s.rel.Namespace, releaseName).Through(s.Proxy)
	var err error
	s.deployer, err = deploy.New(s.Config(), deploy.Config{})
	s.must(err)
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// strike adds a rule, and fails the test if it never applies.
func (s *scene) strike(rule proxy.Rule) *proxy.Injection {
	injection := s.Inject(rule)
	s.t.Cleanup(func() {
		if injection.Hits() < max(rule.Times, 1) {
			s.t.Errorf("the rule %+v struck only %d times", rule, injection.Hits())
		}
	})
	return injection
}

func (s *scene) read(manifests string) ([]resource.Resource, invariant.Intent) {
	s.t.Helper()
	set, err := resource.Read("manifests.yaml", strings.NewReader(manifests))
	s.must(err)
	var intent invariant.Intent
	for _, r := range set.Resources {
		if r.ID.Namespace = s.rel.Namespace; len(r.Policy.Hooks) == 0 && !r.Policy.Skip {
			intent.Wanted = append(intent.Wanted, r.ID)
		}
	}
	return set.Resources, intent
}

func (s *scene) try(manifests string) (*deploy.Result, error) {
	s.t.Helper()
	resources, intent := s.read(manifests)
	run := s.check.Begin(intent)
	result, err := s.deployer.Apply(s.t.Context(), s.rel, resources, s.opts)
	run.End(invariant.OutcomeOf(err))
	return result, err
}

func (s *scene) apply(manifests string) *deploy.Result {
	s.t.Helper()
	result, err := s.try(manifests)
	s.must(err)
	return result
}

func (s *scene) uninstall() {
	s.t.Helper()
	run := s.check.Begin(invariant.Intent{})
	_, err := s.deployer.Uninstall(s.t.Context(), s.rel, s.opts)
	run.End(invariant.OutcomeOf(err))
	s.must(err)
}

// process is a run of the real program.
type process struct {
	signal func(os.Signal)
	wait   func() testbed.Output
}

// start runs planrun through the proxy. The rule, if any, is made from the process
// that it is to strike, and is in force before that starts.
func (s *scene) start(manifests string, rule func(*process) proxy.Rule, args ...string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	var output strings.Builder
	cmd := s.Command(ctx, testbed.Binary(s.t), append(args, "-r", releaseName, "-n", s.rel.Namespace, "--lock-duration", lockDuration.String())...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(manifests), &output, &output
	started := make(chan struct{})
	p := &process{
		signal: func(signal os.Signal) {
			<-started
			_ = cmd.Process.Signal(signal) // it may have ended
		},
		wait: sync.OnceValue(func() testbed.Output {
			<-started
			_ = cmd.Wait() // the exit code tells
			return testbed.Output{Stderr: output.String(), Code: cmd.ProcessState.ExitCode()}
		}),
	}
	if rule != nil {
		s.strike(rule(p))
	}
	s.must(cmd.Start())
	close(started)
	return p
}

// killAfter runs planrun, and kills it when the server has answered a request.
func (s *scene) killAfter(match proxy.Match, manifests string, args ...string) {
	s.t.Helper()
	out := s.start(manifests, func(p *process) proxy.Rule {
		return proxy.Rule{Match: match, Times: 1, After: func(proxy.Request) { p.signal(os.Kill) }}
	}, args...).wait()
	if out.Code != -1 {
		s.t.Fatalf("the run was not killed: %+v", out)
	}
}

// holds checks all of the namespace's ConfigMaps, Secrets and Leases, as in
// "a=1", "v2 deployed", "chunk of v2" and "lock free".
func (s *scene) holds(want ...string) {
	s.t.Helper()
	ctx, core, all := s.t.Context(), s.direct.Client.CoreV1(), metav1.ListOptions{}
	var got []string
	configs, err := core.ConfigMaps(s.rel.Namespace).List(ctx, all)
	s.must(err)
	for _, o := range configs.Items {
		if o.Name != "kube-root-ca.crt" {
			got = append(got, o.Name+"="+o.Data["value"])
		}
	}
	secrets, err := core.Secrets(s.rel.Namespace).List(ctx, all)
	s.must(err)
	for _, o := range secrets.Items {
		if revision, ok := o.Labels["planrun.dev/chunk-revision"]; ok {
			got = append(got, "chunk of v"+revision)
		} else {
			got = append(got, "v"+o.Labels["version"]+" "+o.Labels["status"])
		}
	}
	leases, err := s.direct.Client.CoordinationV1().Leases(s.rel.Namespace).List(ctx, all)
	s.must(err)
	for _, o := range leases.Items {
		got = append(got, lo.Ternary(lo.FromPtr(o.Spec.HolderIdentity) == "", "lock free", "lock held"))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(slices.Compact(got), want) {
		s.t.Fatalf("the namespace holds %q, want %q", got, want)
	}
}

func configMap(name string, value int, annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: '%d'}}\n",
		name, strings.Join(annotations, ", "), value)
}

// slowDeployment is ready a while after it is written, so only a watch can tell.
const slowDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}, annotations: {testbed/after: 1s}}
    spec: {containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}, image: api}]}
`

func isRecord(r proxy.Request) bool { return strings.HasPrefix(r.Name, "sh.helm.release.") }
