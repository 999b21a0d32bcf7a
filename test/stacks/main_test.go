// Package stacks_test runs the stack commands against real API servers.
package stacks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { scene.Main(m, 6) }

// site is a directory of files and a namespace. planrun goes through the proxy, and the test itself does not.
type site struct {
	*testing.T
	cluster *testbed.Cluster
	proxy   *proxy.Proxy
	// ns replaces $NS in every file.
	dir, ns string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	c := testbed.Shared(t)
	return &site{T: t, cluster: c, proxy: proxy.Start(t, c, proxy.Options{}), dir: t.TempDir(), ns: c.Namespace(t)}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name string, documents ...string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o750))
	s.must(os.WriteFile(s.path(name), []byte(strings.ReplaceAll(strings.Join(documents, "\n---\n")+"\n", "$NS", s.ns)), 0o600))
}

func stackFile(name string, releases ...string) string {
	return "apiVersion: planrun.dev/v1\nkind: Stack\nname: " + name + "\nnamespace: $NS\nreleases:\n- " + strings.Join(releases, "\n- ")
}

func (s *site) stack(releases ...string) {
	s.Helper()
	s.write("stack.yaml", stackFile("test", releases...))
}

// plain is the entry of a release whose manifests are in NAME.yaml.
func plain(name string, more ...string) string {
	return "{" + strings.Join(append([]string{"name: " + name, "manifests: [" + name + ".yaml]"}, more...), ", ") + "}"
}

func (s *site) chart(name string, templates ...string) {
	s.Helper()
	s.write(name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: 1.0.0")
	s.write(name+"/templates/all.yaml", templates...)
}

// planrun runs the program, which must exit with code, and returns all that it printed.
func (s *site) planrun(code int, args ...string) string {
	s.Helper()
	out := s.proxy.Run(s, "", testbed.Binary(s), args...)
	if out.Code != code {
		s.Fatalf("%v: exit code %d, want %d\n%s%s", args, out.Code, code, out.Stderr, out.Stdout)
	}
	return out.Stderr + out.Stdout
}

func (s *site) run(code int, verb string, flags ...string) string {
	s.Helper()
	return s.planrun(code, append([]string{"stack", verb, s.path("stack.yaml")}, flags...)...)
}

// reads is run for a command that must write nothing, not even a lock.
func (s *site) reads(code int, verb string, flags ...string) string {
	s.Helper()
	s.proxy.ResetRequests()
	out := s.run(code, verb, flags...)
	if writes := s.proxy.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
		s.Errorf("%s wrote:\n%s\n%s", verb, writes, out)
	}
	return out
}

func (s *site) says(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, strings.ReplaceAll(part, "$NS", s.ns)) {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (s *site) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got %q, want %q", got, want)
	}
}

// get gives a field of an object, or "" if there is no such object.
func (s *site) get(object, field string) string {
	s.Helper()
	return s.cluster.Kubectl(s, "get", "-n", s.ns, object, "--ignore-not-found", "-o", "jsonpath={"+field+"}")
}

// revisions lists each release's records, as "db:1:superseded db:2:deployed".
func (s *site) revisions() string {
	s.Helper()
	secrets, err := s.cluster.Client.CoreV1().Secrets(s.ns).List(s.Context(), metav1.ListOptions{LabelSelector: "owner=helm"})
	s.must(err)
	var all []string
	for _, secret := range secrets.Items {
		all = append(all, secret.Labels["name"]+":"+secret.Labels["version"]+":"+secret.Labels["status"])
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// inOrder checks that the first of these writes since the last reset, each "resource/name", came in this order.
func (s *site) inOrder(verb string, objects ...string) {
	s.Helper()
	writes := s.proxy.Requests().Where(proxy.Match{Verb: verb, If: proxy.Request.Writes})
	places := make([]int, len(objects))
	for i, object := range objects {
		places[i] = slices.IndexFunc(writes, func(r proxy.Request) bool { return r.Resource+"/"+r.Name == object })
	}
	if places[0] < 0 || !slices.IsSorted(places) {
		s.Errorf("want the order %v, got the places %v in:\n%s", objects, places, writes)
	}
}

func (s *site) removeAtEnd(objects ...string) {
	s.Cleanup(func() {
		s.cluster.Kubectl(s, append([]string{"delete", "--ignore-not-found", "--wait=false"}, objects...)...)
	})
}

func object(apiVersion, kind, name, body string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s", apiVersion, kind, name, body)
}

func configMap(name, value string) string {
	return object("v1", "ConfigMap", name, "data: {v: '"+value+"'}")
}

func pod(name, annotations, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %s}, annotations: {%s}}, spec: {containers: [{name: main, image: app, readinessProbe: {tcpSocket: {port: 80}}}], %s}}", name, annotations, spec)
}

func deployment(name, after, spec string) string {
	return object("apps/v1", "Deployment", name, fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s}", name, pod(name, "testbed/after: "+after, spec)))
}

func failingJob(name string) string {
	return object("batch/v1", "Job", name, "spec: {backoffLimit: 0, template: "+pod(name, "testbed/outcome: fail", "restartPolicy: Never")+"}")
}

// held is a ConfigMap that is written only once the test has called open.
func held(name, value string) string {
	return strings.Replace(configMap(name, value), "}\n", ", annotations: {planrun.dev/after-external: configmap/gate}}\n", 1)
}

func (s *site) open() {
	s.Helper()
	s.cluster.Apply(s, s.ns, configMap("gate", ""))
}

func (s *site) await(part string) {
	s.Helper()
	testbed.Eventually(s, func() error {
		if now := s.revisions(); !strings.Contains(now, part) {
			return fmt.Errorf("the revisions are %q, without %q", now, part)
		}
		return nil
	})
}

// start runs a command in the background. wait returns what it printed, and signal sends it one.
func (s *site) start(args ...string) (wait func(code int) string, signal func(os.Signal)) {
	s.Helper()
	var out strings.Builder
	cmd := s.proxy.Command(s.Context(), testbed.Binary(s), args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	s.must(cmd.Start())
	return func(code int) string {
		s.Helper()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code {
			s.Fatalf("%v: exit code %d, want %d\n%s", args, cmd.ProcessState.ExitCode(), code, &out)
		}
		return out.String()
	}, func(signal os.Signal) { s.must(cmd.Process.Signal(signal)) }
}

func (s *site) crd(kind, scope string) string {
	plural := strings.ToLower(kind) + "s"
	s.removeAtEnd("crd/" + plural + "." + s.ns + ".example.com")
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+".$NS.example.com", fmt.Sprintf(
		"spec: {group: $NS.example.com, scope: %s, names: {kind: %s, plural: %s}, versions: [{name: v1, served: true, storage: true, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", scope, kind, plural))
}
