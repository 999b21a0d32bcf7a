// Package order_test checks on a real API server that manifests of every
// dialect are deployed, and removed, in the order that their authors meant.
package order_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is one release in a namespace of its own, deployed through a proxy that
// logs the requests in order.
type site struct {
	*testing.T
	cluster  *testbed.Cluster
	proxy    *proxy.Proxy
	deployer *deploy.Deployer
	release  deploy.Release
}

func newSite(t *testing.T) *site {
	t.Helper()
	c := testbed.Shared(t)
	s := siteIn(t, c, c.Namespace(t))
	invariant.Watch(t, c, s.release.Namespace, s.release.Name).Through(s.proxy)
	return s
}

func siteIn(t *testing.T, c *testbed.Cluster, namespace string) *site {
	t.Helper()
	p := proxy.Start(t, c, proxy.Options{})
	deployer, err := deploy.New(p.Config(), deploy.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return &site{t, c, p, deployer, deploy.Release{Name: "app", Namespace: namespace}}
}

func (s *site) try(opts deploy.Options, documents ...string) (*deploy.Result, error) {
	s.Helper()
	set, err := resource.Read("app.yaml", strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		s.Fatal(err)
	}
	if opts.Timeout == 0 {
		opts.Timeout = 2 * time.Minute
	}
	return s.deployer.Apply(s.Context(), s.release, set.Resources, opts)
}

func (s *site) apply(documents ...string) *deploy.Result {
	s.Helper()
	result, err := s.try(deploy.Options{}, documents...)
	if err != nil {
		s.Fatal(err)
	}
	return result
}

func (s *site) kubectl(args ...string) string {
	s.Helper()
	return strings.TrimSpace(s.cluster.Kubectl(s, append([]string{"-n", s.release.Namespace}, args...)...))
}

// removeLater deletes a cluster-scoped object when the test ends.
func (s *site) removeLater(object string) {
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if out, err := s.cluster.Command(ctx, "kubectl", "delete", object, "--ignore-not-found", "--wait=false").CombinedOutput(); err != nil {
			s.Errorf("delete %s: %v: %s", object, err, out)
		}
	})
}

// inOrder checks the order of first successful requests, each given as "verb resource/name".
func (s *site) inOrder(steps ...string) {
	s.Helper()
	first := map[string]int{}
	for i, r := range s.proxy.Requests() {
		if key := r.Verb + " " + r.Resource + "/" + r.Name; first[key] == 0 && r.Writes() && r.Status < 300 {
			first[key] = i + 1
		}
	}
	for i, step := range steps {
		if first[step] == 0 || (i > 0 && first[step] < first[steps[i-1]]) {
			s.Fatalf("want the order %q, but %q is missing or early:\n%s", steps, step, s.proxy.Requests().Where(proxy.Match{Verb: proxy.Write}))
		}
	}
}

// waited checks that the first operation on later started after the last one on earlier ended.
func (s *site) waited(result *deploy.Result, earlier, later string) {
	s.Helper()
	var ended, started time.Time
	for i, op := range result.Plan.Operations {
		step := result.Result.Steps[i]
		switch name := op.Resource.Kind + "/" + op.Resource.Name; {
		case name == earlier && op.Cause == "" && step.Ended.After(ended):
			ended = step.Ended
		case name == later && (started.IsZero() || step.Started.Before(started)):
			started = step.Started
		}
	}
	if ended.IsZero() || started.Before(ended) {
		s.Errorf("%s started at %v, before %s was ready at %v", later, started, earlier, ended)
	}
}

// object is a manifest; annotations are "key: value" pairs, and body is YAML.
func object(apiVersion, kind, name, body string, annotations ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\n%s", apiVersion, kind, name, strings.Join(annotations, ", "), body)
}

func configMap(name string, annotations ...string) string {
	return object("v1", "ConfigMap", name, "data: {a: b}", annotations...)
}

// pod is a pod template that is ready, or ends, after 300ms; spec adds to its spec.
func pod(name, outcome, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %s}, annotations: {testbed/after: 300ms, testbed/outcome: %s}}, "+
		"spec: {containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}, image: busybox}], %s}}", name, strconv.Quote(outcome), spec)
}

func deployment(name, spec string, annotations ...string) string {
	return object("apps/v1", "Deployment", name,
		fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s}", name, pod(name, "", spec)), annotations...)
}

func job(name, outcome, spec string, annotations ...string) string {
	return object("batch/v1", "Job", name,
		"spec: {backoffLimit: 0, template: "+pod(name, outcome, "restartPolicy: Never, "+spec)+"}", annotations...)
}
