package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The modes of a new file, before the umask.
const (
	privateFile fs.FileMode = 0o600
	publicFile  fs.FileMode = 0o666
)

// checkWritable reports why writeFile would fail. It leaves nothing behind.
func checkWritable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return cannotWrite(path, errors.New("it is a directory"))
	case err == nil && isStream(info):
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return cannotWrite(path, err)
	}
	return cannotWrite(path, probeDir(filepath.Dir(followLink(path))))
}

// checkWritableDir reports why files could not be written in dir, once it is made.
func checkWritableDir(dir string) error {
	existing := filepath.Clean(dir)
	for {
		_, err := os.Stat(existing)
		if parent := filepath.Dir(existing); errors.Is(err, fs.ErrNotExist) && parent != existing {
			existing = parent
			continue
		}
		return cannotWrite(dir, probeDir(existing))
	}
}

// writeFile replaces the file at path, mode included, with what fill writes. If
// fill fails, its error is returned as it is and the old file stays. A device
// or a pipe, such as /dev/stdout, is written to instead of being replaced.
func writeFile(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && isStream(info) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return cannotWrite(path, err)
		}
		return errors.Join(writeBuffered(path, file, fill), cannotWrite(path, file.Close()))
	}
	target := followLink(path)
	file, err := createIn(filepath.Dir(target), mode)
	if err != nil {
		return cannotWrite(path, err)
	}
	err = writeBuffered(path, file, fill)
	if err == nil {
		err = cannotWrite(path, file.Sync())
	}
	if closeErr := file.Close(); err == nil {
		err = cannotWrite(path, closeErr)
	}
	if err == nil {
		err = cannotWrite(path, os.Rename(file.Name(), target))
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

func writeBuffered(path string, file *os.File, fill func(io.Writer) error) error {
	buffered := bufio.NewWriter(file)
	if err := fill(buffered); err != nil {
		return err
	}
	return cannotWrite(path, buffered.Flush())
}

// isStream also holds for a regular file that the shell opened for us:
// /dev/stdout leads to it, and replacing it would lose the rest of the output.
func isStream(info fs.FileInfo) bool {
	for _, std := range []*os.File{os.Stdout, os.Stderr} {
		if opened, err := std.Stat(); err == nil && os.SameFile(info, opened) {
			return true
		}
	}
	return !info.Mode().IsRegular() && !info.IsDir()
}

// followLink gives the file behind a link, so that the link survives.
func followLink(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// createIn stands in for os.CreateTemp, whose mode is fixed. The name is hidden,
// so that the loader passes over one that a killed run left among manifests.
func createIn(dir string, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, ".planrun-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

func probeDir(dir string) error {
	file, err := createIn(dir, privateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the directory %s does not exist", dir)
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// cannotWrite names the user's path instead of the temporary one.
func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	var pathErr *fs.PathError
	var linkErr *os.LinkError
	switch {
	case errors.As(err, &pathErr):
		err = pathErr.Err
	case errors.As(err, &linkErr):
		err = linkErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
