package resource

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxDirectoryDepth ends a loop of links in a file system that cannot tell
// whether two directories are the same.
const maxDirectoryDepth = 100

// hostFiles opens paths as the user gave them, which [os.DirFS] would refuse.
type hostFiles struct{}

func (hostFiles) Open(name string) (fs.File, error)     { return os.Open(name) } //nolint:gosec // Reading the user's files is the job.
func (hostFiles) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// walker finds the files to load.
type walker struct {
	*loader
	files     fs.FS
	kustomize func(dir string) ([]byte, error)
	// within is the directory that the user named, while it is being read.
	within *input
}

// tree is what a walk has found.
type tree struct {
	manifests, kustomizations []string
	visited                   []fs.FileInfo
}

func (w *walker) join(dir, name string) string {
	if _, host := w.files.(hostFiles); host {
		return filepath.Join(dir, name)
	}
	return path.Join(dir, name)
}

func (w *walker) addPath(name string) {
	info, err := fs.Stat(w.files, name)
	switch {
	case name == "":
		w.fail("", "a path is empty; is a variable unset?")
	case err != nil && strings.Contains(name, "://"):
		w.fail(name, "planrun does not download manifests; fetch it first, as in: curl -fsSL URL | planrun apply - -r NAME")
	case err != nil:
		w.unreadable(name, err)
	case info.IsDir():
		w.within = w.open(name, written, ofFiles, nil)
		found := tree{visited: []fs.FileInfo{info}}
		w.walk(name, &found, 0)
		w.addTree(found)
		w.within = nil
	case info.Mode().IsRegular() && w.isKustomization(name):
		w.build(name)
	case info.Mode().IsRegular():
		w.addFile(w.open(name, written, ofFiles, nil))
	default:
		w.addFile(w.open(name, piped, ofAll, nil))
	}
}

func (w *walker) addFile(in *input) {
	if w.refusal != nil {
		return
	}
	file, err := w.files.Open(in.Path)
	if err != nil {
		w.unreadable(in.Path, err)
		return
	}
	defer func() { _ = file.Close() }() // Nothing was written.
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	w.addReader(in, file, int(min(size, maxInputBytes+1)))
}

// passOver notes what a walk does not read as a gap.
func (w *walker) passOver(name string) *input {
	in := w.open(name, written, ofNamesake, nil)
	in.Cause = "was passed over"
	return in
}

// passOverHidden notes a manifest that was put aside under the name of a hidden
// file or a backup, or in a hidden directory.
func (w *walker) passOverHidden(name string, entry fs.DirEntry) {
	switch base := entry.Name(); {
	case base == ".git" || strings.HasPrefix(base, "..") || hasExtension(base, ".swp"):
	case manifestSuffix.MatchString(base):
		w.passOver(name)
	case entry.IsDir():
		w.passOver(name)
		entries, _ := fs.ReadDir(w.files, name) // It is no part of the input, so it need not be readable.
		for _, inner := range entries {
			if isManifestName(inner.Name()) {
				w.passOver(w.join(name, inner.Name()))
			}
		}
	}
}

func (w *walker) walk(dir string, found *tree, depth int) {
	if depth > maxDirectoryDepth {
		w.refuse(dir, "directories are nested too deeply; do symbolic links form a loop?")
	}
	if w.refusal != nil {
		return
	}
	entries, err := fs.ReadDir(w.files, dir)
	if err != nil {
		w.unreadable(dir, err)
		return
	}
	for _, entry := range entries {
		if !slices.Contains(kustomizationNames, entry.Name()) {
			continue
		}
		if name := w.join(dir, entry.Name()); w.isKustomization(name) {
			found.kustomizations = append(found.kustomizations, name)
			return
		}
	}
	// A chart is refused once, and not again for each of its templates.
	chart := w.join(dir, "Chart.yaml")
	if head := w.head(chart); strings.Contains(head, "version:") && !looksLikeManifest(head) {
		w.fail(chart, "%s", chartMessage)
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
			return slices.Contains([]string{"Chart.yaml", "templates", "charts"}, e.Name())
		})
	}
	empty := depth > 0 // as a Git submodule is until it is checked out
	for _, entry := range entries {
		if name := w.join(dir, entry.Name()); isHidden(entry.Name()) {
			w.passOverHidden(name, entry)
		} else {
			empty = false
			w.visit(name, entry.Type(), found, depth)
		}
	}
	if empty {
		w.open(dir, written, ofNamesake, nil)
	}
}

func (w *walker) visit(name string, kind fs.FileMode, found *tree, depth int) {
	if linked := kind&fs.ModeSymlink != 0; linked || kind.IsDir() {
		info, err := fs.Stat(w.files, name)
		switch {
		case err != nil && linked && !isManifestName(name) && filepath.Ext(name) != "":
			w.passOver(name).Cause = "is a link that leads nowhere"
			return
		case linked && errors.Is(err, fs.ErrNotExist):
			w.fail(name, "this symbolic link leads nowhere; mend or remove it")
			return
		case err != nil:
			w.unreadable(name, err)
			return
		case info.IsDir():
			if !linked || !slices.ContainsFunc(found.visited, func(seen fs.FileInfo) bool { return os.SameFile(seen, info) }) {
				found.visited = append(found.visited, info)
				w.walk(name, found, depth+1)
			}
			return
		}
		kind = info.Mode()
	}
	switch {
	case isManifestName(name) && kind.IsRegular():
		found.manifests = append(found.manifests, name)
	case isManifestName(name):
		w.fail(name, "this is not a regular file; to read a pipe, name it as a path of its own")
	case !isDocumentation(name) && looksLikeManifest(w.head(name)):
		w.warn(name, "passed over, though it looks like a manifest: in a directory only .yaml, .yml, .json, .jsonl and .ndjson files are read")
		w.passOver(name).names = namesIn(w.start(name, maxStoredBytes))
	case manifestSuffix.MatchString(filepath.Base(name)):
		w.passOver(name)
	}
}

// head returns enough of a regular file to tell what it is, or nothing.
func (w *walker) head(name string) string { return w.start(name, 8<<10) }

func (w *walker) start(name string, size int64) string {
	if info, err := fs.Stat(w.files, name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := w.files.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }() // Nothing was written.
	data, _ := io.ReadAll(io.LimitReader(file, size))
	return string(data)
}

var kindLine = regexp.MustCompile(`(?m)^kind:|"kind" *:`)

func looksLikeManifest(text string) bool {
	return strings.Contains(text, "apiVersion") && kindLine.MatchString(text)
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

func isManifestName(name string) bool {
	return hasExtension(name, ".yaml", ".yml", ".json", ".jsonl", ".ndjson")
}

func isDocumentation(name string) bool {
	base := filepath.Base(name)
	return hasExtension(name, ".md", ".markdown", ".mdx", ".rst", ".adoc", ".html", ".sh") ||
		strings.HasPrefix(strings.ToUpper(base), "README") || base == "NOTES.txt" || base == "Kptfile"
}

// isHidden knows hidden files, and what editors, patch and archivers leave
// behind. The "..data" of a mounted ConfigMap is hidden; its files are reached
// through the links beside it.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || name == "__MACOSX" ||
		strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#") ||
		hasExtension(name, ".bak", ".orig", ".rej", ".swp")
}
