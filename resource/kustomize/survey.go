package kustomize

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// survey goes through a kustomization and all that it takes in before kustomize
// does: kustomize has no switch against fetching, and its errors have no lines.
type survey struct {
	Options
	problems resource.Problems
	// The maps are keyed by real paths.
	visited  map[string]bool
	prepared map[string][]byte
	embedded map[string]bool
	secrets  []string
	// empty lists the files of resources that hold no document.
	empty []string
}

func newSurvey(opts Options) *survey {
	return &survey{Options: opts, visited: map[string]bool{}, prepared: map[string][]byte{}, embedded: map[string]bool{}}
}

// file is a kustomization or a plugin's configuration.
type file struct {
	name, text string
	// dir is what the paths in it are relative to.
	dir string
}

// root surveys the directory to be built, and has it record where each object
// comes from. It reports whether the author asked for that too.
func (s *survey) root(dir string) (name string, wantsOrigins bool) {
	name, k := s.directory(dir)
	if k == nil {
		return name, false
	}
	if wantsOrigins = slices.Contains(k.BuildMetadata, types.OriginAnnotations); !wantsOrigins && k.CheckEmpty() == nil {
		k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
		s.prepare(name, k)
	}
	return name, wantsOrigins
}

func (s *survey) directory(dir string) (string, *types.Kustomization) {
	if s.visited[realPath(dir)] {
		return dir, nil
	}
	s.visited[realPath(dir)] = true
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := filepath.Join(dir, base)
		if info, err := os.Stat(name); err != nil || info.IsDir() {
			continue
		}
		text, _ := s.read(name)
		if text == "" {
			return name, nil
		}
		var k types.Kustomization
		if err := k.Unmarshal([]byte(text)); err != nil {
			s.fail(resource.Source{File: name}, "%s", s.withoutValues(err.Error()))
			return name, nil
		}
		k.FixKustomization()
		s.kustomization(file{name, text, dir}, &k)
		s.prepare(name, &k)
		return name, &k
	}
	s.fail(resource.Source{File: dir}, "the directory has no kustomization.yaml")
	return dir, nil
}

// prepare respells the deprecated fields that have an exact successor, about
// which kustomize would otherwise write to standard error.
//
//nolint:staticcheck // Reading the deprecated field is the point.
func (s *survey) prepare(name string, k *types.Kustomization) {
	if len(k.CommonLabels) > 0 {
		k.Labels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true})
		k.CommonLabels = nil
	}
	if data, err := json.Marshal(k); err == nil {
		s.prepared[realPath(name)] = data
	}
}

func (s *survey) kustomization(f file, k *types.Kustomization) {
	if len(k.HelmCharts) > 0 {
		s.fail(f.source("helmChart"), "planrun does not run Helm for a kustomization; use: kustomize build --enable-helm DIR | planrun apply - -r NAME")
	}
	for _, path := range slices.Concat(k.Resources, k.Components) {
		switch name, info := s.locate(f, path); {
		case info == nil:
		case info.IsDir():
			s.directory(name)
		default:
			if _, documents := s.take(name); documents == 0 {
				s.empty = append(s.empty, name)
			}
		}
	}
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		s.plugins(f, entry)
	}
	for _, generator := range k.SecretGenerator {
		for _, literal := range generator.LiteralSources {
			s.secrets = append(s.secrets, literal[strings.Index(literal, "=")+1:])
		}
	}
	for _, source := range generatorSources(k) {
		for _, path := range source.EnvSources {
			s.embed(f, path)
			s.envFile(f, path)
		}
		for _, keyed := range source.FileSources {
			s.embed(f, withoutKey(keyed))
		}
	}
	for _, entry := range loadedEntries(k) {
		s.loaded(f, entry)
	}
}

// embed notes a file whose bytes a generator takes as they are.
func (s *survey) embed(f file, path string) {
	s.embedded[realPath(f.resolve(path))] = true
	if isURL(path) {
		s.refuseRemote(f, path)
	}
}

// locate finds a file or directory that f names. info is nil if it is remote or missing.
func (s *survey) locate(f file, path string) (name string, info os.FileInfo) {
	name = f.resolve(path)
	info, err := os.Stat(name)
	switch {
	case isURL(path) || isRepository(path):
		s.refuseRemote(f, path)
		return name, nil
	case err != nil:
		s.fail(f.source(path), "%q does not exist, or cannot be read", firstLine(path))
		return name, nil
	}
	return name, info
}

// take reads a file of YAML, and has kustomize read it as UTF-8.
func (s *survey) take(name string) (text string, documents int) {
	if text, documents = s.read(name); text != "" {
		s.prepared[realPath(name)] = []byte(text)
	}
	return text, documents
}

// fits refuses a file that is too large to read, or might never end.
func (s *survey) fits(name string) bool {
	if info, err := os.Stat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > yamldoc.MaxYAMLBytes) {
		s.fail(resource.Source{File: name}, "kustomize takes in only regular files of up to %d MiB", yamldoc.MaxYAMLBytes>>20)
		return false
	}
	return true
}

// read checks a file's syntax, and returns it as UTF-8; "" if it is at fault.
func (s *survey) read(name string) (text string, count int) {
	if !s.fits(name) {
		return "", 0
	}
	data, err := os.ReadFile(name) //nolint:gosec // Reading the user's files is the job.
	if err == nil {
		text, err = yamldoc.DecodeString(string(data))
	}
	if err != nil {
		s.fail(resource.Source{File: name}, "%v", err)
		return "", 0
	}
	documents, issues := parse(text)
	for _, issue := range issues {
		s.fail(resource.Source{File: name, Line: issue.Line}, "%s", issue.Message)
	}
	if len(issues) > 0 {
		return "", 0
	}
	for _, document := range documents {
		if s.noteSecrets(document.Value); document.Value != nil {
			count++
		}
	}
	return text, count
}

func parse(text string) (documents []yamldoc.Document, issues []yamldoc.Issue) {
	expansion := 0
	for chunk := range yamldoc.Split(text) {
		result := chunk.Parse()
		documents = append(documents, result.Documents...)
		issues = append(issues, slices.DeleteFunc(result.Issues, func(i yamldoc.Issue) bool { return i.Severity == yamldoc.Odd })...)
		if expansion += result.Expansion; expansion > yamldoc.MaxExpansion {
			message := fmt.Sprintf("aliases expand to more than the limit of %d MiB in one file", yamldoc.MaxExpansion>>20)
			return nil, []yamldoc.Issue{{Line: chunk.Line, Message: message}}
		}
	}
	return documents, issues
}

func (s *survey) fail(at resource.Source, format string, args ...any) {
	if problem := (resource.Problem{Source: at, Message: fmt.Sprintf(format, args...)}); !slices.Contains(s.problems, problem) {
		s.problems = append(s.problems, problem)
	}
}

// source gives the line on which text is first written.
func (f file) source(text string) resource.Source {
	at := resource.Source{File: f.name}
	if before, _, found := strings.Cut(f.text, text); found {
		at.Line = 1 + strings.Count(before, "\n")
	}
	return at
}

// resolve finds what kustomize finds, which goes up from a directory's real
// place, but keeps the user's spelling where that is the same.
func (f file) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	short, exact := filepath.Join(f.dir, path), filepath.Join(realPath(f.dir), path)
	if realPath(short) == realPath(exact) {
		return short
	}
	return exact
}

func realPath(name string) string {
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}
