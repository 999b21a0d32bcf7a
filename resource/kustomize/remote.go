package kustomize

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	kresource "sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/planrun/planrun/resource"
)

var (
	urlForm = regexp.MustCompile(`(?i)^https?:`)
	// What kustomize hands to git, even where a local directory has that name.
	repositoryForm = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|github\.com[:/]|[a-z][a-z0-9-]*@.*[:/])`)
	credentials    = regexp.MustCompile(`://[^/@\s]*@`)
)

func isURL(path string) bool        { return urlForm.MatchString(path) }
func isRepository(path string) bool { return repositoryForm.MatchString(path) }

func (s *survey) refuseRemote(f file, path string) {
	if !s.AllowRemote {
		shown, _, _ := strings.Cut(credentials.ReplaceAllString(firstLine(path), "://"), "?")
		s.fail(f.source(path), "%q is remote; keep a copy beside the kustomization, or pass --allow-remote (AllowRemote in Go)", shown)
	}
}

// generatorSources lists what the ConfigMap and Secret generators read.
func generatorSources(k *types.Kustomization) []types.KvPairSources {
	var sources []types.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	return sources
}

// withoutKey gives the path of "[KEY=]PATH".
func withoutKey(source string) string {
	if _, path, keyed := strings.Cut(source, "="); keyed && !isURL(source) {
		return path
	}
	return source
}

// loadedEntries lists the other fields that hold YAML, or its path or URL.
func loadedEntries(k *types.Kustomization) []string {
	paths := slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Deprecated, but still obeyed.
		paths = append(paths, patch.Path, patch.Patch)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Deprecated, but still obeyed.
		paths = append(paths, string(patch))
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, replacement.Path)
	}
	return paths
}

// plugins surveys an entry of generators, transformers or validators: an inline
// configuration, a file of them, or a kustomization that makes them.
func (s *survey) plugins(f file, entry string) {
	if !s.inline(f, entry) {
		return
	}
	// Kustomize's own reader is used, so that both see the same configuration.
	reader := provider.NewDefaultDepProvider().GetResourceFactory()
	configs, err := reader.SliceFromBytes([]byte(entry))
	if err != nil {
		name, info := s.locate(f, entry)
		if info == nil {
			return
		}
		if f = (file{name: name, dir: f.dir}); info.IsDir() {
			configs = s.builtPlugins(name)
		} else if f.text, _ = s.take(name); f.text != "" {
			configs, _ = reader.SliceFromBytes([]byte(f.text)) // Kustomize will fail in the same way.
		}
	}
	for _, config := range configs {
		if fields, err := config.Map(); err == nil {
			s.pluginPaths(f, "", fields)
		} else {
			s.fail(resource.Source{File: f.name}, "kustomize: %s", s.withoutValues(err.Error()))
		}
	}
}

// builtPlugins builds a directory of configurations: a patch can put a URL into one.
func (s *survey) builtPlugins(dir string) []*kresource.Resource {
	if s.directory(dir); len(s.problems) > 0 || s.AllowRemote {
		return nil
	}
	objects, err := s.run(dir)
	if err != nil {
		s.fail(resource.Source{File: dir}, "kustomize: %s", s.withoutValues(err.Error()))
		return nil
	}
	return objects.Resources()
}

// pluginPaths surveys the fields in which the built-in plugins take a file or a patch.
func (s *survey) pluginPaths(f file, field string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			s.pluginPaths(f, key, value[key])
		}
	case []any:
		for _, item := range value {
			s.pluginPaths(f, field, item)
		}
	case string:
		// Kustomize ignores the letter case of these names.
		switch strings.ToLower(field) {
		case "path", "paths", "targetfilepath", "patch", "patches", "jsonop":
			s.loaded(f, value)
		case "files":
			s.embed(f, withoutKey(value))
		case "envs", "env":
			s.embed(f, value)
			s.envFile(f, value)
		}
	}
}
