package releases_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
)

func TestSecretValuesAppearNowhere(t *testing.T) {
	s := newSite(t)
	const live, dropped, wanted, number = "live-Zq81kW0x", "dropped-7hGt55Lp", "wanted-Xc3Vb9Nm", "4815162342108"
	encoded := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
	secret := func(body string) string { return object("v1", "Secret", "login", body) }
	search := func(where, text string) {
		t.Helper()
		for _, value := range []string{live, dropped, wanted, number} {
			if strings.Contains(text, value) || strings.Contains(text, strings.TrimRight(encoded(value), "=")) {
				t.Errorf("%s shows %s:\n%s", where, value, text)
			}
		}
	}
	saved := t.TempDir()
	run := func(code int, command string, args ...string) {
		t.Helper()
		out := s.planrun(command, append(args, "--debug")...)
		if out.Code != code || !strings.Contains(out.Stdout+out.Stderr, "login") {
			t.Errorf("%s %v: want exit code %d and a word of the Secret, got %+v", command, args, code, out)
		}
		search(fmt.Sprint(command, args), out.Stdout+out.Stderr)
	}

	// Client-side kubectl copies the values into an annotation.
	theirs := s.file(secret(fmt.Sprintf("stringData: {password: %s, dropped: %s}", live, dropped)))
	s.cluster.Kubectl(t, "apply", "--validate=false", "-n", s.release.Namespace, "-f", theirs)
	good := s.file(secret("stringData: {password: " + wanted + "}"))
	for _, format := range []string{"text", "json", "markdown"} {
		run(0, "plan", good, "--adopt", "-o", format)
	}
	run(0, "graph", good, "--adopt", "--live", "-o", "html")
	run(0, "apply", good, "--adopt", "-o", "json", "--report", filepath.Join(saved, "good.html"))

	for i, body := range []string{
		"type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: " + wanted + "}",
		"stringData: {'not a key': " + wanted + "}",
		"data: {password: " + wanted + "}",
		"data: {password: " + number + "}",
		"data: {password: [" + encoded(wanted) + "]}",
		"data: " + wanted,
		"stringDate: {password: " + wanted + "}",
	} {
		set, err := resource.Read("app.yaml", strings.NewReader(secret(body)))
		if err != nil {
			search("the loader's error", err.Error())
			continue
		}
		_, err = s.deployer.Plan(t.Context(), s.release, set.Resources, deploy.Options{})
		s.wantError(err, deploy.ErrInvalid, "login")
		search("the plan's error", err.Error())
		// A change of the type is refused before the first write.
		run(lo.Ternary(strings.HasPrefix(body, "type"), 2, 1), "apply", s.file(secret(body)), "-o", "json",
			"--report", filepath.Join(saved, fmt.Sprint(i, ".json")), "--diagnostics", filepath.Join(saved, fmt.Sprint(i)))
	}
	history, err := s.deployer.History(t.Context(), s.release)
	s.must(err)
	search("the history", fmt.Sprint(history))

	files := 0
	s.must(fs.WalkDir(os.DirFS(saved), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(os.DirFS(saved), path)
		files++
		search(path, string(text))
		return err
	}))
	if files < 3 {
		t.Errorf("only %d reports and diagnostics were saved", files)
	}
}
