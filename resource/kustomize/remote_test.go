package kustomize

import "testing"

// The spellings are only classified here, so that a fault cannot start a clone.
func TestIsRepository(t *testing.T) {
	for path, want := range map[string]bool{
		"github.com/org/repo//base?ref=v1": true, "GitHub.com:org/repo": true, "git@host.invalid:org/repo.git": true,
		"ssh://host.invalid/org/repo": true, "git::https://host.invalid/org/repo": true, "file:///srv/repo": true,
		"../base": false, "github.yaml": false, "user@2x.yaml": false, "vendor/github.com/org/repo": false,
	} {
		if got := isRepository(path); got != want {
			t.Errorf("isRepository(%q) = %v", path, got)
		}
	}
}
