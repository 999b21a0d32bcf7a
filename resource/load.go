package resource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// Set is loaded input, in the order in which it was given.
type Set struct {
	Resources []Resource
	// Warnings are what the user should hear of, but does not stop a deploy.
	Warnings []Problem
}

// LoadOptions are the options of [Load]. The zero value works.
type LoadOptions struct {
	// Stdin is read for the path "-". Nil means [os.Stdin].
	Stdin io.Reader
	// Kustomize builds a directory that holds a kustomization file; the
	// kustomize subpackage has such a function. With nil, such a directory is
	// an error. A document of the result may open with a comment "# Source:
	// PATH" that names the file it was made from, relative to dir.
	Kustomize func(dir string) ([]byte, error)
	// AsGiven loads objects to be judged, not deployed: status and the
	// metadata that a server sets stay, a name is optional, and a bad
	// annotation is only a warning.
	AsGiven bool
}

// Load reads files, directories (recursively) and "-" for standard input. It
// flattens lists and parses annotations, but leaves namespaces and duplicates
// to [Resolve]. The error is a [Problems] with everything that is wrong; there
// are no resources beside it. Input without any object is no error, but a
// [Gap]. A piped document is located by its "# Source:" comment, if it has one.
func Load(paths []string, opts LoadOptions) (Set, error) {
	w := walker{loader: &loader{}, files: hostFiles{}, kustomize: opts.Kustomize}
	if opts.AsGiven {
		w.mode = asGiven
	}
	stdin := opts.Stdin
	if stdin == nil {
		stdin = os.Stdin
	}
	for _, name := range paths {
		if name == "-" {
			w.addReader(w.open("stdin", piped, ofAll, nil), stdin, 0)
		} else {
			w.addPath(name)
		}
	}
	return w.result()
}

// LoadFS is [Load] for a file system such as an [embed.FS]. Without paths it
// reads all of it. It cannot build a kustomization.
func LoadFS(fsys fs.FS, paths ...string) (Set, error) {
	w := walker{loader: &loader{}, files: fsys}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, name := range paths {
		w.addPath(path.Clean(name))
	}
	return w.result()
}

// Read is [Load] for one stream of YAML or JSON, which messages call name.
func Read(name string, r io.Reader) (Set, error) {
	l := &loader{}
	l.addReader(&input{Gap: Gap{Path: name}}, r, 0)
	return l.result()
}

// FromObjects is [Load] for objects and lists in memory: unstructured ones, or
// typed ones with their TypeMeta set. It copies them. Messages call the first
// one "objects[0]".
func FromObjects(objects ...runtime.Object) (Set, error) {
	l := &loader{}
	for i, object := range objects {
		name := fmt.Sprintf("objects[%d]", i)
		// By way of JSON, Go's other number, slice and map types become those of an unstructured object.
		switch data, err := json.Marshal(object); {
		case err != nil:
			l.fail(name, "cannot be encoded: %v", err)
		case string(data) == "null":
			l.fail(name, "the object is nil")
		case object.GetObjectKind().GroupVersionKind().Kind == "":
			l.fail(name, "the %T has no valid apiVersion and kind; set its TypeMeta", object)
		default:
			l.addReader(&input{Gap: Gap{Path: name}, form: generated}, bytes.NewReader(data), len(data))
		}
	}
	return l.result()
}

// TemplateOutput is the output of one template of a chart.
type TemplateOutput struct {
	// Source names the template, such as "shop/templates/db.yaml".
	Source string
	// Text holds any number of YAML documents.
	Text string
}

// ReadRendered is [Load] for the output of a chart's templates. What Helm
// accepts is at most a warning: a key given twice takes its last value, a bad
// value of another tool's annotation is ignored, and a hook with an unknown
// event is not applied. A template without output is nothing unusual.
func ReadRendered(outputs []TemplateOutput) (Set, error) {
	l := &loader{mode: rendered}
	for _, r := range outputs {
		l.addReader(&input{Gap: Gap{Path: r.Source}, form: generated}, strings.NewReader(r.Text), len(r.Text))
	}
	l.inputs = nil // A template that a value has turned off is no gap.
	set, err := l.result()
	for i := range set.Resources {
		set.Resources[i].Rendered = set.Resources[i].Object
	}
	return set, err
}

// ReadStored reads the manifest of a release record, leniently, because history
// must never block a deploy: bad annotations are ignored, except that they err
// towards keeping, a repeated key takes its last value, and whatever parses is
// returned beside the error. Each resource is located by its "# Source:" comment.
func ReadStored(name, text string) ([]Resource, error) {
	l := &loader{mode: stored}
	l.addReader(&input{Gap: Gap{Path: name}, form: piped}, strings.NewReader(text), len(text))
	set, err := l.finish()
	return set.Resources, err
}
