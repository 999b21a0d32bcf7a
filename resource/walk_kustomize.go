package resource

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// Flux's Kustomization is an object for the cluster, and is often saved under the same name.
var fluxKustomization = regexp.MustCompile(`(?m)^apiVersion: *["']?kustomize\.toolkit\.fluxcd\.io/`)

func (w *walker) isKustomization(file string) bool {
	return slices.Contains(kustomizationNames, filepath.Base(file)) && !fluxKustomization.MatchString(w.head(file))
}

// addTree loads what a walk found. Whatever a kustomization takes in is applied
// only through it.
func (w *walker) addTree(found tree) {
	inputs := map[string]map[string]bool{}
	used := map[string]bool{}
	for _, file := range found.kustomizations {
		inputs[file] = map[string]bool{}
		w.collectInputs(file, inputs[file], 0)
		for input := range inputs[file] {
			// Kustomizations that take each other in are built, so that kustomize reports the cycle.
			used[input] = used[input] || !inputs[file][w.canonical(file)]
		}
	}
	for _, file := range found.manifests {
		if len(used) == 0 || !used[w.canonical(file)] {
			w.addFile(w.open(file, written, ofFiles, w.within))
		}
	}
	var roots []string
	for _, file := range found.kustomizations {
		if !used[w.canonical(file)] {
			roots = append(roots, file)
		}
	}
	for i, file := range roots {
		if other := w.overlayOfSameBase(file, roots[:i], inputs); other != "" {
			w.fail(file, "this and %s are overlays of one base, and so probably alternatives; name the directory of each overlay that you want",
				other)
		} else if len(found.visited) > 1 && w.isComponent(file) {
			w.warn(file, "passed over: no kustomization here uses this component")
			w.passOver(filepath.Dir(file))
		} else {
			w.build(file)
		}
	}
}

func (w *walker) overlayOfSameBase(file string, others []string, inputs map[string]map[string]bool) string {
	for _, other := range others {
		for input := range inputs[file] {
			if inputs[other][input] && w.isKustomization(input) && !w.isComponent(input) {
				return other
			}
		}
	}
	return ""
}

func (w *walker) isComponent(file string) bool {
	return textAt(w.kustomization(file), "kind") == "Component"
}

// collectInputs adds the files and kustomizations that a kustomization takes
// in, at any remove. Every string in it that names a path counts.
func (w *walker) collectInputs(file string, inputs map[string]bool, depth int) {
	var visit func(value any, bases bool)
	visit = func(value any, bases bool) {
		switch value := value.(type) {
		case map[string]any:
			for _, child := range value {
				visit(child, false)
			}
		case []any:
			for _, item := range value {
				visit(item, bases)
			}
		case string:
			name := w.join(filepath.Dir(file), value)
			if isManifestName(name) {
				inputs[w.canonical(name)] = true
			}
			for _, base := range kustomizationNames {
				base = w.join(name, base)
				if _, err := fs.Stat(w.files, base); bases && err == nil && !inputs[w.canonical(base)] && depth < maxDirectoryDepth {
					inputs[w.canonical(base)] = true
					w.collectInputs(base, inputs, depth+1)
				}
			}
		}
	}
	for key, value := range w.kustomization(file) {
		visit(value, slices.Contains([]string{"resources", "bases", "components", "generators", "transformers", "validators"}, key))
	}
}

// kustomization reads the file as far as it can; kustomize reports its faults.
func (w *walker) kustomization(file string) map[string]any {
	return firstMapping(w.start(file, yamldoc.MaxYAMLBytes))
}

// firstMapping returns the first document of YAML that is a mapping, or nil.
func firstMapping(text string) map[string]any {
	text, _ = yamldoc.DecodeString(text)
	for chunk := range yamldoc.Split(text) {
		for _, document := range chunk.Parse().Documents {
			if content, ok := document.Value.(map[string]any); ok {
				return content
			}
		}
	}
	return nil
}

// canonical gives a file one name, however it was reached.
func (w *walker) canonical(name string) string {
	if _, host := w.files.(hostFiles); !host {
		return name
	}
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

func (w *walker) build(file string) {
	if w.kustomize == nil {
		w.fail(file, "this directory is a kustomization, and must be built: pass the output of kustomize build, or call Load with LoadOptions.Kustomize set")
		return
	}
	data, err := w.kustomize(filepath.Dir(file))
	if problems, ok := errors.AsType[Problems](err); ok && len(problems) > 0 {
		w.note().problems = problems
	} else if err != nil {
		w.fail(file, "%v", err)
	} else {
		w.addReader(w.open(file, built, ofFiles, w.within), bytes.NewReader(data), len(data))
	}
}
