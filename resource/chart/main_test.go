package chart_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/chart"
)

// isolate gives the test a Helm home of its own, and returns it.
func isolate(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG", "GNUPGHOME"} {
		t.Setenv(name, home)
	}
	for name, path := range map[string]string{
		"HELM_REPOSITORY_CONFIG": "repositories.yaml", "HELM_REPOSITORY_CACHE": "repository",
		"HELM_CONTENT_CACHE": "content", "HELM_REGISTRY_CONFIG": "registry/config.json", "HELM_PLUGINS": "plugins",
	} {
		t.Setenv(name, filepath.Join(home, path))
	}
	// With no logins at all, the registry client would ask the machine's credential helper.
	write(t, home, "-- config.json --\n{\"auths\": {\"unused.invalid\": {}}}\n-- registry/config.json --\n{\"auths\": {\"unused.invalid\": {}}}\n")
	return home
}

// write unpacks a txtar archive into dir.
func write(t *testing.T, dir, archive string) string {
	t.Helper()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const chartYAML = "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0}\n"

// local loads a chart that is called app, unless the archive has a Chart.yaml of its own.
func local(t *testing.T, archive string) *chart.Chart {
	t.Helper()
	c, err := chart.Load(t.Context(), write(t, t.TempDir(), chartYAML+archive), chart.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// configMap is a template whose data has the one key v.
func configMap(name, value string) string {
	return "-- templates/" + name + ".yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  v: {{ " + value + " | toString | quote }}\n"
}

func install(t *testing.T, in chart.Input) resource.Rendering {
	t.Helper()
	rendering, err := in.Render(t.Context(), resource.Request{Name: "rel", Namespace: "ns", Revision: 1, Install: true})
	if err != nil {
		t.Fatal(err)
	}
	return rendering
}

// valueOf returns data.v of the named object.
func valueOf(t *testing.T, r resource.Rendering, name string) string {
	t.Helper()
	for _, res := range r.Resources {
		if data, ok := res.Object.Object["data"].(map[string]any); ok && res.ID.Name == name {
			return data["v"].(string)
		}
	}
	t.Fatalf("no object %s", name)
	return ""
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
