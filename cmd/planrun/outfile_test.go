//go:build unix

package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filler(content string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return errors.Join(err, result)
	}
}

func wantFile(t *testing.T, path, content string, mode fs.FileMode, siblings int) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	if string(data) != content || info.Mode().Perm() != mode || len(entries) != siblings+1 {
		t.Errorf("got %q with mode %o among %v", data, info.Mode().Perm(), entries)
	}
}

func TestWriteIsAllOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	must(t, os.Chmod(path, 0o644))
	must(t, checkWritable(path))

	broken := errors.New("broken")
	if err := writeFile(path, privateFile, filler(strings.Repeat("half", 5000), broken)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	wantFile(t, path, "old", 0o644, 0)

	must(t, writeFile(path, privateFile, filler("new", nil)))
	wantFile(t, path, "new", 0o600, 0)
}

func TestWriteKeepsALink(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	must(t, os.WriteFile(target, nil, 0o644))
	must(t, os.Symlink(target, link))
	must(t, writeFile(link, privateFile, filler("new", nil)))
	wantFile(t, target, "new", 0o600, 1)
}

func TestWriteFeedsAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	must(t, writeFile(path, privateFile, filler("through", nil)))
	data, err := io.ReadAll(reader)
	must(t, errors.Join(err, reader.Close()))
	if string(data) != "through" {
		t.Errorf("the pipe gave %q", data)
	}
}

func TestChecks(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for _, tt := range []struct {
		err  error
		want string
	}{
		{checkWritable(dir), "it is a directory"},
		{checkWritable(filepath.Join(dir, "missing", "x")), "does not exist"},
		{checkWritable(filepath.Join(file, "x")), "not a directory"},
		{checkWritableDir(file), "not a directory"},
	} {
		if tt.err == nil || !strings.Contains(tt.err.Error(), tt.want) || strings.Contains(tt.err.Error(), ".planrun-") {
			t.Errorf("got %v, want %q", tt.err, tt.want)
		}
	}
	must(t, checkWritableDir(filepath.Join(dir, "not", "yet")))
	wantFile(t, file, "", 0o600, 0)
}
