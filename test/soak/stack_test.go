package soak_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/planrun/planrun/test/proxy"
)

// baseName is that of a stack, of the release in it that the soak's release needs, and of that release's one object.
const baseName = "base"

func baseOf(v version) object { return object{kind: "ConfigMap", name: baseName, edition: v.number} }

func ofBase(r proxy.Request) bool { return strings.Contains(r.Name, baseName) }

// stacked reports whether a command is for the whole stack. A rollback is for the one release.
func (s *sequence) stacked(c command) bool {
	return s.form == asStack && c.actor != neighbour && c.verb != "rollback"
}

// stack writes a version as a stack of two releases, and returns its file.
func (s *sequence) stack(v version) string {
	dir := s.t.TempDir()
	for name, text := range map[string]string{
		"base.yaml": baseOf(v).manifest(), "soak.yaml": v.manifests(),
		"stack.yaml": fmt.Sprintf(`{apiVersion: planrun.dev/v1, kind: Stack, name: %[1]s, releases: [
  {name: %[1]s, manifests: [base.yaml]}, {name: %[2]s, manifests: [soak.yaml], needs: [%[1]s]}]}`, baseName, releaseName),
	} {
		s.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return filepath.Join(dir, "stack.yaml")
}

func (s *sequence) verifyBase(c command, after state) {
	base := baseOf(c.wanted)
	live := after.objects[base.key()]
	if c.verb == "apply" && (live == nil || traits(live) != traits(base.parsed())) {
		s.breach("%s is not that of %s", base.key(), c)
	}
	for key := range after.objects {
		keptHistory := len(c.flags) > 0 && strings.Contains(key, "sh.helm.release")
		if c.verb == "uninstall" && strings.Contains(key, baseName) && !keptHistory && !strings.HasPrefix(key, "Lease/") {
			s.breach("%s is left over after %s", key, c)
		}
	}
}
