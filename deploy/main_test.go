package deploy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/scene"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == quietCommand {
		os.Exit(deployQuietly(os.Args[2]))
	}
	scene.Main(m, 8)
}

// site is a scene whose deployer goes through a proxy. The test's own requests do not.
type site struct {
	*scene.Scene
	proxy *proxy.Proxy
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{Scene: scene.New(t)}
	s.proxy = proxy.Start(t, s.Cluster, proxy.Options{})
	s.Checker.Through(s.proxy)
	s.configure(deploy.Config{})
	return s
}

func (s *site) configure(config deploy.Config) {
	s.Helper()
	var err error
	s.Deployer, err = deploy.New(s.proxy.Config(), config)
	s.Must(err)
}

func (s *site) apply(opts deploy.Options, documents ...string) (*deploy.Result, error) {
	s.Helper()
	return s.Deployer.Apply(s.Context(), s.Release, s.Load(documents...), opts)
}

// readOnly fails the test if call writes to the cluster.
func (s *site) readOnly(call func()) {
	s.Helper()
	s.proxy.ResetRequests()
	call()
	if writes := s.proxy.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
		s.Errorf("want no writes, got:\n%s", writes)
	}
}

func (s *site) tryPlan(opts deploy.Options, documents ...string) (p *plan.Plan, err error) {
	s.Helper()
	s.readOnly(func() { p, err = s.Deployer.Plan(s.Context(), s.Release, s.Load(documents...), opts) })
	return p, err
}

func (s *site) plan(opts deploy.Options, documents ...string) *plan.Plan {
	s.Helper()
	p, err := s.tryPlan(opts, documents...)
	s.Must(err)
	return p
}

func (s *site) execute(p *plan.Plan) *deploy.Result {
	s.Helper()
	result, err := s.Deployer.Execute(s.Context(), p, deploy.Options{Timeout: scene.Patience})
	s.Must(err)
	return result
}

func (s *site) kubectl(stdin string, args ...string) string {
	s.Helper()
	out := s.Cluster.Run(s, stdin, "kubectl", append([]string{"-n", s.Release.Namespace}, args...)...)
	if out.Code != 0 {
		s.Fatalf("kubectl %s: %s", args, out.Stderr)
	}
	return out.Stdout
}

// holds checks the data of a ConfigMap, given as fmt prints a map.
func (s *site) holds(name, want string) {
	s.Helper()
	live, err := s.Cluster.Client.CoreV1().ConfigMaps(s.Release.Namespace).Get(s.Context(), name, metav1.GetOptions{})
	s.Must(err)
	if got := fmt.Sprint(live.Data); got != "map["+want+"]" {
		s.Errorf("ConfigMap %s holds %s, want %s", name, got, want)
	}
}

// history checks the statuses of the revisions, oldest first.
func (s *site) history(want ...release.Status) {
	s.Helper()
	revisions, err := s.Deployer.History(s.Context(), s.Release)
	s.Must(err)
	var got []release.Status
	for _, r := range revisions {
		got = append(got, r.Status)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("the history is %v, want %v", got, want)
	}
}

func configMap(name, data string, annotations ...string) string {
	return scene.Manifest("v1", "ConfigMap", name, "data: {"+data+"}", annotations...)
}

func secret(name, data string) string {
	return scene.Manifest("v1", "Secret", name, "stringData: {"+data+"}")
}

func service(name, spec string, annotations ...string) string {
	return scene.Manifest("v1", "Service", name, "spec: {"+spec+"}", annotations...)
}

// deployment has one container, called main; container is the rest of it.
func deployment(name string, replicas int, container string, annotations ...string) string {
	return scene.Manifest("apps/v1", "Deployment", name, strings.ReplaceAll(fmt.Sprintf(
		"spec: {replicas: %d, selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}, %s}]}}}",
		replicas, container), "NAME", name), annotations...)
}

// job succeeds unless outcome is "fail".
func job(name, image, outcome string, annotations ...string) string {
	return scene.Manifest("batch/v1", "Job", name, fmt.Sprintf(
		"spec: {backoffLimit: 0, template: {metadata: {annotations: {testbed/outcome: %q}}, spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}}",
		outcome, image), annotations...)
}
