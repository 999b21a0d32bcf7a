package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	library = `package lib
import "example.test/m/internal/inner"
const Limit = 10
type Options struct{ Size int }
type Store interface{ Get(key string) string }
type Shown = inner.Shown
func (Options) Valid() bool { return true }
func Open(name string) error { return nil }
func Spare() {}
`
	manual = "Use `lib.Open`, `Close`, `Limit`, `Options.Size`, `Count`, `Valid`, `Store` and `inner.Shown.Depth`. Spare is only a word."
	inner  = `package inner
type Shown struct{ Depth int }
func Hidden() {}
`
)

func writeModule(t *testing.T, dir string, edit *strings.Replacer) {
	t.Helper()
	for name, text := range map[string]string{"go.mod": "module example.test/m\ngo 1.24\n", "lib/a.go": library, "internal/inner/a.go": inner, "docs/lib.md": manual} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(edit.Replace(text)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCheck(t *testing.T) {
	const incompatible, unlisted = "incompatible change", "shown in the docs but not in"
	for _, tc := range []struct{ name, old, now, want string }{
		{"a parameter is renamed", "name string", "path string", ""},
		{"an internal function goes", "func Hidden() {}", "", ""},
		{"a function that no doc shows goes", "func Spare() {}", "", ""},
		{"or is added", "func Spare", "func Extra() {}\nfunc Spare", ""},
		{"a function is added", "func Open", "func Close() {}\nfunc Open", unlisted},
		{"a field is added", "Size int", "Size, Count int", unlisted},
		{"a function goes", "func Open", "func open", incompatible},
		{"a parameter changes type", "name string", "name []byte", incompatible},
		{"a constant changes", "= 10", "= 11", incompatible},
		{"an interface gains a method", "Get(key string) string", "Get(key string) string; Put()", incompatible},
		{"a receiver becomes a pointer", "(Options)", "(*Options)", incompatible},
		{"a struct stops being comparable", "Size int", "Size int; tags []string", incompatible},
		{"an aliased internal type loses a field", "Depth int", "", incompatible},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			writeModule(t, dir, strings.NewReplacer())
			if err := run(dir, true, false); err != nil {
				t.Fatal(err)
			}
			writeModule(t, dir, strings.NewReplacer(tc.old, tc.now))
			if err := run(dir, false, false); (err == nil) != (tc.want == "") || err != nil && !strings.HasPrefix(err.Error(), tc.want) {
				t.Errorf("check: got %v, want %q", err, tc.want)
			}
			if err := run(dir, true, false); (err != nil) != (tc.want == incompatible) {
				t.Errorf("update without -break: %v", err)
			}
		})
	}
}
