package chart_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/provenance"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/chart"
)

// server is a chart repository and a registry on loopback.
type server struct {
	*httptest.Server
	t      *testing.T
	signer *openpgp.Entity

	mutex    sync.Mutex
	files    map[string][]byte
	entries  map[string][]map[string]any
	tags     map[string][]string
	password string
	// requests lists the paths that were fetched with GET, and authorized counts all that carried credentials.
	requests   []string
	authorized int
}

func newServer(t *testing.T, tls bool) *server {
	s := &server{t: t, files: map[string][]byte{}, entries: map[string][]map[string]any{}, tags: map[string][]string{}, signer: newKey(t)}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if tls {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, password, given := r.BasicAuth()
	if given {
		s.authorized++
	}
	data, ok := s.files[r.URL.Path]
	switch {
	case s.password != "" && password != s.password:
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	case !ok:
		w.WriteHeader(http.StatusNotFound)
		return
	case bytes.HasPrefix(data, []byte("http")):
		http.Redirect(w, r, string(data), http.StatusFound)
		return
	case strings.Contains(r.URL.Path, "/manifests/"):
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		w.Header().Set("Docker-Content-Digest", digestOf(data))
	case strings.HasSuffix(r.URL.Path, ".tgz"):
		w.Header().Set("Content-Encoding", "gzip") // as some object stores say of an archive
	}
	if r.Method == http.MethodGet {
		s.requests = append(s.requests, r.URL.Path)
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(data)))
	_, _ = w.Write(data)
}

func (s *server) edit(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
}

// fetched counts the GET requests whose path holds part.
func (s *server) fetched(part string) (n int) {
	s.edit(func() {
		for _, path := range s.requests {
			if strings.Contains(path, part) {
				n++
			}
		}
	})
	return n
}

func (s *server) oci(path string) string {
	return "oci://" + s.Listener.Addr().String() + "/charts/" + path
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// publish adds a signed chart whose ConfigMap tells its version and mark, and returns its manifest's digest.
func (s *server) publish(name, version, mark string) string {
	dir := write(s.t, s.t.TempDir(), fmt.Sprintf("-- Chart.yaml --\n{apiVersion: v2, name: %s, version: %s}\n", name, version)+
		strings.Replace(configMap("x", `print .Chart.Version "`+mark+`"`), "name: x", `name: "{{ .Chart.Name }}"`, 1))
	path := must(chartutil.Save(must(loader.LoadDir(dir)), s.t.TempDir()))
	data, file := must(os.ReadFile(path)), filepath.Base(path)
	signature := []byte(must((&provenance.Signatory{Entity: s.signer}).ClearSign(data, file, []byte("name: "+name+"\n"))))

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.files["/"+file], s.files["/"+file+".prov"] = data, signature
	s.entries[name] = append(s.entries[name], map[string]any{"name": name, "version": version, "urls": []string{file}, "digest": digestOf(data)[7:]})
	s.files["/index.yaml"] = must(json.Marshal(map[string]any{"apiVersion": "v1", "entries": s.entries}))

	root := "/v2/charts/" + name
	blob := func(mediaType string, data []byte) map[string]any {
		s.files[root+"/blobs/"+digestOf(data)] = data
		return map[string]any{"mediaType": mediaType, "digest": digestOf(data), "size": len(data)}
	}
	manifest := must(json.Marshal(map[string]any{
		"schemaVersion": 2, "config": blob(registry.ConfigMediaType, []byte(`{"name": "`+name+`"}`)),
		"layers": []any{blob(registry.ChartLayerMediaType, data), blob(registry.ProvLayerMediaType, signature)},
	}))
	tag := strings.ReplaceAll(version, "+", "_")
	s.files[root+"/manifests/"+tag], s.files[root+"/manifests/"+digestOf(manifest)] = manifest, manifest
	s.tags[name] = append(s.tags[name], tag)
	s.files[root+"/tags/list"] = must(json.Marshal(map[string]any{"tags": s.tags[name]}))
	return digestOf(manifest)
}

func newKey(t *testing.T) *openpgp.Entity {
	t.Helper()
	return must(openpgp.NewEntity("signer", "", "signer@example.invalid", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
}

func keyring(t *testing.T, key *openpgp.Entity) string {
	t.Helper()
	var public bytes.Buffer
	path := filepath.Join(t.TempDir(), "pubring.gpg")
	if err := errors.Join(key.Serialize(&public), os.WriteFile(path, public.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// got loads and renders a chart, and returns what its named ConfigMap says.
func got(t *testing.T, ref string, opts chart.Options, name string) string {
	t.Helper()
	c, err := chart.Load(t.Context(), ref, opts)
	if err != nil {
		t.Fatal(err)
	}
	return valueOf(t, install(t, chart.Input{Chart: c}), name)
}

func refused(t *testing.T, ref string, opts chart.Options, parts ...string) error {
	t.Helper()
	_, err := chart.Load(t.Context(), ref, opts)
	if wantError(t, err, parts...); !errors.Is(err, resource.ErrInvalid) {
		t.Errorf("%v is not ErrInvalid", err)
	}
	return err
}

func TestEachSourcePicksTheVersionAsHelmDoes(t *testing.T) {
	home, s := isolate(t), newServer(t, false)
	first := s.publish("app", "1.0.0", "")
	for _, version := range []string{"1.2.0+build", "2.0.0", "3.0.0-rc.1"} {
		s.publish("app", version, "")
	}
	write(t, home, "-- repositories.yaml --\nrepositories: [{name: mine, url: '"+s.URL+"'}]\n")
	for _, source := range []struct{ ref, repo string }{{"app", s.URL}, {"mine/app", ""}, {s.oci("app"), ""}} {
		for want, opts := range map[string]chart.Options{
			"2.0.0": {}, "3.0.0-rc.1": {Devel: true}, "1.2.0+build": {Version: "^1"}, "1.0.0": {Version: "1.0.0", Devel: true},
		} {
			opts.Repo, opts.PlainHTTP = source.repo, true
			if version := got(t, source.ref, opts, "app"); version != want {
				t.Errorf("%s with %+v gave %s, want %s", source.ref, opts, version, want)
			}
		}
		_ = refused(t, source.ref, chart.Options{Repo: source.repo, PlainHTTP: true, Version: "^9"}, "^9")
	}
	for _, ref := range []string{s.oci("app:1.0.0"), s.oci("app@" + first), s.oci("app:1.0.0@" + first), s.URL + "/app-1.0.0.tgz"} {
		if version := got(t, ref, chart.Options{PlainHTTP: true}, "app"); version != "1.0.0" || !chart.Is(ref) {
			t.Errorf("%s gave %s", ref, version)
		}
	}
	if !chart.Is("mine/app") || chart.Is("theirs/app") || chart.Is(home) {
		t.Error("only a known repository makes REPO/NAME a chart")
	}
	_ = refused(t, s.oci("app:2.0.0@"+first), chart.Options{PlainHTTP: true}, "mismatch")
	_ = refused(t, "apq", chart.Options{Repo: s.URL}, `no chart "apq"`)
	_ = refused(t, "theirs/app", chart.Options{}, "--repo")
	_ = refused(t, s.oci("app"), chart.Options{}, "--plain-http")
}

func TestAnArchiveIsDownloadedOnceAndAMovedTagIsSeen(t *testing.T) {
	home, s := isolate(t), newServer(t, false)
	s.publish("app", "1.0.0", "")
	var done []string
	opts := chart.Options{PlainHTTP: true, Version: "1.0.0", OnProgress: func(p chart.Progress) {
		if p.Done && p.Bytes == p.Total {
			done = append(done, p.Name)
		}
	}}
	inRepo := opts
	inRepo.Repo = s.URL
	for range 2 {
		got(t, "app", inRepo, "app")
		got(t, s.oci("app"), opts, "app")
	}
	if archives, blobs := s.fetched(".tgz"), s.fetched("/blobs/"); archives != 1 || blobs != 2 {
		t.Errorf("fetched %d archives and %d blobs, want 1, and a config and a layer", archives, blobs)
	}
	if all := strings.Join(done, " "); !strings.Contains(all, s.URL+"/app-1.0.0.tgz") || !strings.Contains(all, s.oci("app:1.0.0")) {
		t.Errorf("progress ended for %q", done)
	}

	for _, path := range must(filepath.Glob(filepath.Join(home, "content", "*", "*.chart"))) {
		if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got(t, "app", inRepo, "app")
	s.publish("app", "1.0.0", "-again")
	if version := got(t, s.oci("app"), opts, "app"); version != "1.0.0-again" {
		t.Errorf("the moved tag gave %s", version)
	}
}

func TestAnArchiveMustMatchItsIndex(t *testing.T) {
	isolate(t)
	s := newServer(t, false)
	s.publish("app", "1.0.0", "")
	s.publish("app", "2.0.0", "")
	s.edit(func() { s.files["/app-2.0.0.tgz"] = s.files["/app-1.0.0.tgz"] })
	_ = refused(t, "app", chart.Options{Repo: s.URL}, "digest")
}

func TestCredentialsAndTLS(t *testing.T) {
	home, s := isolate(t), newServer(t, true)
	s.publish("app", "1.0.0", "")
	s.edit(func() { s.password = "hunter2" })
	ca := filepath.Join(home, "ca.pem")
	write(t, home, "-- ca.pem --\n"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))

	for _, source := range []struct{ ref, repo string }{{"app", s.URL}, {s.oci("app"), ""}} {
		_ = refused(t, source.ref, chart.Options{Repo: source.repo, Username: "u", Password: "hunter2"}, "certificate")
		_ = refused(t, source.ref, chart.Options{Repo: source.repo, CAFile: ca}, "--username")
		got(t, source.ref, chart.Options{Repo: source.repo, Username: "u", Password: "hunter2", CAFile: ca}, "app")
		got(t, source.ref, chart.Options{Repo: source.repo, Username: "u", Password: "hunter2", InsecureSkipTLSVerify: true}, "app")
	}
	inURL := strings.Replace(s.URL, "//", "//u:hunter2@", 1)
	if err := refused(t, "other", chart.Options{Repo: inURL, CAFile: ca}, "no chart"); strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the password shows: %v", err)
	}

	write(t, home, fmt.Sprintf("-- repositories.yaml --\nrepositories: [{name: mine, url: %q, username: u, password: hunter2, caFile: %q}]\n"+
		"-- registry/config.json --\n{\"auths\": {%q: {\"auth\": %q}}}\n", s.URL, ca, s.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("u:hunter2"))))
	got(t, "mine/app", chart.Options{}, "app")
	got(t, "app", chart.Options{Repo: s.URL}, "app")
	got(t, s.oci("app"), chart.Options{CAFile: ca}, "app")
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	s, mirror := newServer(t, false), newServer(t, false)
	s.publish("app", "1.0.0", "")
	s.edit(func() {
		mirror.edit(func() { mirror.files["/a.tgz"] = s.files["/app-1.0.0.tgz"] })
		s.files["/app-1.0.0.tgz"], s.password = []byte(mirror.URL+"/a.tgz"), "hunter2"
	})
	for want, pass := range []bool{false, true} {
		isolate(t)
		got(t, "app", chart.Options{Repo: s.URL, Username: "u", Password: "hunter2", PassCredentials: pass}, "app")
		mirror.edit(func() {
			if mirror.authorized != want {
				t.Errorf("with PassCredentials %t the mirror saw credentials %d times", pass, mirror.authorized)
			}
		})
	}
}

func TestVerify(t *testing.T) {
	home, s := isolate(t), newServer(t, false)
	s.publish("app", "1.0.0", "")
	file := filepath.Join(home, "app-1.0.0.tgz")
	if err := errors.Join(os.WriteFile(file, s.files["/app-1.0.0.tgz"], 0o600), os.WriteFile(file+".prov", s.files["/app-1.0.0.tgz.prov"], 0o600)); err != nil {
		t.Fatal(err)
	}
	right, wrong := keyring(t, s.signer), keyring(t, newKey(t))
	for _, source := range []struct{ ref, repo string }{{"app", s.URL}, {s.oci("app"), ""}, {file, ""}} {
		got(t, source.ref, chart.Options{Repo: source.repo, PlainHTTP: true, Verify: true, Keyring: right}, "app")
		_ = refused(t, source.ref, chart.Options{Repo: source.repo, PlainHTTP: true, Verify: true, Keyring: wrong}, "does not verify")
	}
	s.edit(func() { delete(s.files, "/app-1.0.0.tgz.prov") })
	_ = refused(t, "app", chart.Options{Repo: s.URL, Verify: true, Keyring: right}, "provenance")
	_ = refused(t, write(t, t.TempDir(), chartYAML), chart.Options{Verify: true, Keyring: right}, "directory")
}

func TestADownloadIsBoundedInSizeAndTime(t *testing.T) {
	isolate(t)
	ctx, cancel := context.WithCancel(t.Context())
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/declared.tgz":
			w.Header().Set("Content-Length", fmt.Sprint(1<<40))
		case "/endless.tgz":
			for block := make([]byte, 1<<20); r.Context().Err() == nil; {
				_, _ = w.Write(block)
			}
		default:
			cancel()
			<-r.Context().Done()
		}
	}))
	defer s.Close()
	_ = refused(t, s.URL+"/declared.tgz", chart.Options{}, "100 MiB")
	_ = refused(t, s.URL+"/endless.tgz", chart.Options{}, "100 MiB")
	if _, err := chart.Load(ctx, s.URL+"/silent.tgz", chart.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMissingDependenciesComeAsTheLockPinsThem(t *testing.T) {
	isolate(t)
	s := newServer(t, false)
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		s.publish("db", version, "")
		s.publish("queue", version, "")
	}
	registryURL := strings.TrimSuffix(s.oci(""), "/")
	root := write(t, t.TempDir(), fmt.Sprintf(`-- app/Chart.yaml --
apiVersion: v2
name: app
version: 1.0.0
dependencies:
- {name: db, version: ^1, repository: %[1]q}
- {name: db, version: ^2, repository: %[1]q, alias: newer}
- {name: queue, version: ^1, repository: %[2]q}
- {name: near, version: ^1, repository: "file://../near"}
-- near/Chart.yaml --
{apiVersion: v2, name: near, version: 1.0.0}
-- near/templates/a.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: near}, data: {v: here}}
`, s.URL, registryURL))
	dir := filepath.Join(root, "app")
	versions := func() (string, []resource.Problem) {
		r := install(t, chart.Input{Chart: must(chart.Load(t.Context(), dir, chart.Options{PlainHTTP: true}))})
		return strings.Join([]string{valueOf(t, r, "db"), valueOf(t, r, "newer"), valueOf(t, r, "queue"), valueOf(t, r, "near")}, " "), r.Warnings
	}
	if all, warnings := versions(); all != "1.1.0 2.0.0 1.1.0 here" || len(warnings) != 3 {
		t.Errorf("without a lock: %s, %v", all, warnings)
	}
	lock := fmt.Sprintf("-- Chart.lock --\ndependencies:\n- {name: db, version: 1.0.0, repository: %[1]q}\n- {name: db, version: 2.0.0, repository: %[1]q}\n"+
		"- {name: queue, version: 1.0.0, repository: %[2]q}\n", s.URL, registryURL)
	write(t, dir, strings.Replace(lock, "2.0.0", "3.0.0", 1))
	_ = refused(t, dir, chart.Options{PlainHTTP: true}, "helm dependency update")
	write(t, dir, lock)
	for range 2 {
		if all, warnings := versions(); all != "1.0.0 2.0.0 1.0.0 here" || len(warnings) != 0 {
			t.Errorf("with a lock: %s, %v", all, warnings)
		}
		s.Close() // What is pinned is cached.
	}
	if _, err := os.Stat(filepath.Join(dir, "charts")); err == nil {
		t.Error("the chart's directory was written to")
	}
}

func TestWhatCannotBeDeployedIsRefused(t *testing.T) {
	isolate(t)
	for want, files := range map[string]string{
		"library":    "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, type: library}\n",
		"version":    "-- Chart.yaml --\n{apiVersion: v2, name: app}\n",
		"SOPS":       chartYAML + "-- values.yaml --\nsops: {mac: x}\n",
		"repository": "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db}]}\n",
		"circle":     "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: app, repository: 'file://.'}]}\n",
	} {
		_ = refused(t, write(t, t.TempDir(), files), chart.Options{}, want)
	}
	_ = refused(t, filepath.Join(write(t, t.TempDir(), "-- a.tgz --\n<html>\n"), "a.tgz"), chart.Options{}, "archive")
	_ = refused(t, "./missing.tgz", chart.Options{}, "no such file")
}
