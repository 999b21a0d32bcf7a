package resource

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Gap is a part of the input that gave no object, though it might have: it was
// empty, or passed over. That an object is missing from the input is then no
// evidence that its author removed it.
type Gap struct {
	Path string
	// Cause completes a sentence about Path, as in "is empty".
	Cause string

	reach reach
	// names are the values of the name keys in a file that was passed over.
	names []string
}

// A reach says which missing objects a gap may have held.
type reach int

const (
	// ofNamesake is for what was passed over: the objects that the last revision
	// took from a file or directory of much the same name.
	ofNamesake reach = iota
	// ofFiles is for an empty file, named directory or kustomization: any object,
	// since moving one between files makes no revision that would tell of it.
	ofFiles
	// ofAll is for a pipe, whose producer may have failed: any object.
	ofAll
)

// Gaps is what the loads behind some resources know of their gaps.
type Gaps struct {
	list []Gap
	// read holds the files that gave objects.
	read map[string]bool
}

// GapsOf collects the gaps of resources, which may come from several loads.
func GapsOf(resources []Resource) Gaps {
	var g Gaps
	seen := map[*Gap]bool{}
	for i := range resources {
		if gaps := resources[i].Gaps; len(gaps) > 0 && !seen[&gaps[0]] {
			seen[&gaps[0]] = true
			g.list = append(g.list, gaps...)
		}
	}
	if len(g.list) > 0 {
		g.read = map[string]bool{}
		for i := range resources {
			g.read[slashed(resources[i].Source.File)] = true
		}
	}
	return g
}

// Paths lists the gaps, sorted, for a revision to remember.
func (g Gaps) Paths() []string {
	var paths []string
	for _, gap := range g.list {
		paths = append(paths, slashed(gap.Path))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Explain returns a gap that may hold gone, a resource of an earlier revision
// that is not in the input. known are the [Gaps.Paths] of that revision: what
// was a gap then did not hold the object. known is nil if the revision recorded
// none, as Helm's do not; an empty file then explains only the objects of a file
// that gives none now.
func (g Gaps) Explain(gone Resource, known []string) (Gap, bool) {
	from := slashed(gone.Source.File)
	lost, stem, folders := !g.read[from], stemOf(from), strings.Split(path.Dir(from), "/")
	for _, gap := range g.list {
		at := slashed(gap.Path)
		namesake := stemOf(at) == stem || slices.Contains(folders, strings.TrimLeft(path.Base(at), "."))
		// A file of the same stem beside one that is still read is its template or its copy.
		moved := !namesake && slices.Contains(gap.names, gone.ID.Name)
		inReach := gap.reach == ofAll || gap.reach == ofFiles && (lost || known != nil) || lost && namesake
		if (inReach || moved) && !slices.Contains(known, at) {
			return gap, true
		}
	}
	return Gap{}, false
}

func slashed(file string) string { return path.Clean(filepath.ToSlash(file)) }

// manifestSuffix matches a manifest's extension, with whatever was put after it.
var manifestSuffix = regexp.MustCompile(`(?i)\.(ya?ml|jsonl?|ndjson)([^a-z].*)?$`)

// stemOf gives "db" for "m/db.yaml", "db.yaml.tmpl", ".db.yml" and "db.txt".
func stemOf(file string) string {
	base := strings.TrimLeft(path.Base(file), ".#")
	if at := manifestSuffix.FindStringIndex(base); at != nil {
		return base[:at[0]]
	}
	return strings.TrimSuffix(base, path.Ext(base))
}

var nameValue = regexp.MustCompile(`\b(?:name|generateName)"?: *["']?([^\s"',}]+)`)

// namesIn finds the names in text that need not be valid YAML.
func namesIn(text string) []string {
	var names []string
	for _, match := range nameValue.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.Clone(match[1]))
	}
	return unique(names)
}
