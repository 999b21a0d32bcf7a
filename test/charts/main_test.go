// Package charts_test deploys charts with the planrun program, and has the helm
// programs judge the result.
package charts_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a namespace for the release "app", and a directory for its charts.
type site struct {
	*testing.T
	cluster        *testbed.Cluster
	namespace, dir string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	c := testbed.Shared(t)
	return &site{T: t, cluster: c, namespace: c.Namespace(t), dir: t.TempDir()}
}

// write unpacks a txtar archive below the site's directory, and returns where.
func (s *site) write(dir, archive string) string {
	s.Helper()
	dir = filepath.Join(s.dir, dir)
	for _, file := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			s.Fatal(err)
		}
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			s.Fatal(err)
		}
	}
	return dir
}

// chart writes that version of the chart "shop".
func (s *site) chart(version, archive string) string {
	s.Helper()
	return s.write(version, "-- Chart.yaml --\n{apiVersion: v2, name: shop, version: "+version+", appVersion: v"+version+"}\n"+archive)
}

// exits runs planrun on the release, and returns all that it printed.
func (s *site) exits(code int, args ...string) string {
	s.Helper()
	out := s.run(code, args...)
	return out.Stdout + out.Stderr
}

func (s *site) run(code int, args ...string) testbed.Output {
	s.Helper()
	out := s.cluster.Run(s, "", testbed.Binary(s), append(args, "-r", "app", "-n", s.namespace, "--timeout", "2m")...)
	if out.Code != code {
		s.Fatalf("planrun %s: exit code %d, want %d\n%s%s", strings.Join(args, " "), out.Code, code, out.Stdout, out.Stderr)
	}
	return out
}

func (s *site) apply(args ...string) string {
	s.Helper()
	return s.exits(0, append([]string{"apply"}, args...)...)
}

// noOp asserts that neither plan nor apply finds anything to do.
func (s *site) noOp(args ...string) string {
	s.Helper()
	s.exits(0, append([]string{"plan", "--exit-code"}, args...)...)
	out := s.apply(args...)
	s.wantText(out, "nothing changed")
	return out
}

// helm runs the program "helm" or "helm3", which must succeed.
func (s *site) helm(program string, args ...string) string {
	s.Helper()
	out := s.cluster.Run(s, "", program, append(args, "-n", s.namespace)...)
	if out.Code != 0 {
		s.Fatalf("%s %s: exit code %d\n%s%s", program, strings.Join(args, " "), out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// unvalidated spares Helm the download of the cluster's schema.
const unvalidated = "--disable-openapi-validation"

func (s *site) kubectl(args ...string) string {
	s.Helper()
	return s.cluster.Kubectl(s, append(args, "-n", s.namespace)...)
}

// get returns a field of an object, or nothing if the object is gone.
func (s *site) get(object, path string) string {
	s.Helper()
	return s.kubectl("get", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

func (s *site) want(object, path, want string) {
	s.Helper()
	if got := s.get(object, path); got != want {
		s.Errorf("%s of %s is %q, want %q", path, object, got, want)
	}
}

func (s *site) password() string {
	s.Helper()
	password, err := base64.StdEncoding.DecodeString(s.get("secret/login", ".data.password"))
	if err != nil || len(password) == 0 {
		s.Fatalf("there is no password: %v", err)
	}
	return string(password)
}

func (s *site) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// configMap is a template whose data has the one key v.
func configMap(name, value string) string {
	return "-- templates/" + name + ".yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  v: {{ " + value + " | toString | quote }}\n"
}

// runOnce is a Job or Pod that fails if .Values.outcome is "fail".
func runOnce(kind, name, annotations string) string {
	const spec = `spec: {restartPolicy: Never, containers: [{name: main, image: "localhost/busybox:1"}]}`
	const outcome = `testbed/outcome: "{{ .Values.outcome }}"`
	head := "-- templates/" + name + ".yaml --\nkind: " + kind + "\n"
	if kind == "Pod" {
		return head + "apiVersion: v1\nmetadata: {name: " + name + ", annotations: {" + outcome + ", " + annotations + "}}\n" + spec + "\n"
	}
	return head + "apiVersion: batch/v1\nmetadata: {name: " + name + ", annotations: {" + annotations + "}}\n" +
		"spec: {backoffLimit: 0, template: {metadata: {annotations: {" + outcome + "}}, " + spec + "}}\n"
}

// login keeps the password that it finds, as most charts of databases do.
const login = `-- templates/login.yaml --
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ dig "data" "password" (randAlpha 16 | b64enc) $old | b64dec }}
`
