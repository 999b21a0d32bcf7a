// Package kustomize builds a kustomization for [resource.Load]. It is a package
// of its own so that a program without kustomizations need not link kustomize.
//
// Kustomize's library writes to standard error by itself when a kustomization
// uses patchesStrategicMerge, patchesJson6902 or vars, which are deprecated.
package kustomize

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/planrun/planrun/resource"
)

// Options are the options of [Build]. The zero value reads local files only.
type Options struct {
	// AllowRemote lets kustomizations fetch URLs and clone Git repositories.
	AllowRemote bool
}

// Build does what "kustomize build dir" does, without plugins and Helm charts.
// Each document of the result opens with a comment that names the file it was
// made from, and an empty file of resources gives a null document. The error
// is a [resource.Problems].
func Build(dir string, opts Options) ([]byte, error) {
	s := newSurvey(opts)
	file, keepOrigins := s.root(dir)
	if len(s.problems) > 0 {
		return nil, s.problems
	}
	objects, err := s.run(dir)
	var out []byte
	if err == nil {
		out, err = write(objects, keepOrigins)
	}
	if err != nil {
		return nil, resource.Problems{{Source: resource.Source{File: file}, Message: "kustomize: " + s.withoutValues(err.Error())}}
	}
	for _, name := range s.empty {
		if path, err := filepath.Rel(realPath(dir), realPath(name)); err == nil && !strings.ContainsAny(path, "\r\n") {
			out = append(out, "---\n# Source: "+path+"\nnull\n"...)
		}
	}
	return out, nil
}

func (s *survey) run(dir string) (objects resmap.ResMap, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashed on this input: %v", cause)
		}
	}()
	// An absolute path is never taken for a Git repository.
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(overlay{filesys.MakeFsOnDisk(), s}, realPath(dir))
}

// overlay serves the files that the survey has prepared.
type overlay struct {
	filesys.FileSystem
	survey *survey
}

func (o overlay) ReadFile(path string) ([]byte, error) {
	// What a generator embeds must keep its bytes, even if it is a manifest too.
	if data, ok := o.survey.prepared[path]; ok && !o.survey.embedded[path] {
		return data, nil
	}
	return o.FileSystem.ReadFile(path)
}

func write(objects resmap.ResMap, keepOrigins bool) ([]byte, error) {
	var out bytes.Buffer
	for _, object := range objects.Resources() {
		out.WriteString("---\n")
		if origin, err := object.GetOrigin(); err == nil && origin != nil && origin.Repo == "" {
			if path := cmp.Or(origin.Path, origin.ConfiguredIn); path != "" && !strings.ContainsAny(path, ":\r\n") {
				out.WriteString("# Source: " + path + "\n")
			}
		}
		if !keepOrigins {
			if err := object.SetOrigin(nil); err != nil {
				return nil, err
			}
		}
		data, err := object.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.CurId(), err)
		}
		out.Write(data)
		out.WriteByte('\n')
	}
	return out.Bytes(), nil
}
