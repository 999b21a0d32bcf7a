// Package resource turns manifests into typed resources: an identity, a source
// line, and the annotations of every dialect parsed once into a [Policy].
package resource

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/text"
)

// Resource is one object of the input. Nothing changes Object after loading:
// code that needs another form of it makes a copy.
type Resource struct {
	// ID holds the namespace as written until [Resolve] has settled it. For an
	// object with only a generateName, Name is that prefix.
	ID     ID                         `json:"id"`
	Object *unstructured.Unstructured `json:"object"`
	Source Source                     `json:"source,omitzero"`
	Policy Policy                     `json:"policy,omitzero"`
	// Rendered is the object as a chart's template gave it, before a namespace or
	// an annotation was added to Object. It is nil for a plain manifest.
	Rendered *unstructured.Unstructured `json:"-"`
	// Text is the document that a template or a record had for the object. It is
	// empty for an item of a list.
	Text string `json:"-"`
	// Variants are all definitions of an object that a chart defines more than
	// once, such as for two hook events. [Resolve] merges them into this resource.
	Variants []Resource `json:"-"`
	// Gaps are those of the whole load that the object came from. Every
	// resource has them, so that they reach a deploy with any part of the set.
	Gaps []Gap `json:"-"`
}

// Digest is a short hash of Object. It does not depend on how the manifest was
// written: format, comments and the order of keys make no difference.
func (r Resource) Digest() string {
	var content map[string]any
	if r.Object != nil {
		content = r.Object.Object
	}
	hash := sha256.New()
	if json.NewEncoder(hash).Encode(content) != nil {
		// Only an object that did not come through the loader can fail to encode.
		_, _ = fmt.Fprint(hash, content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// AppendYAML adds Object as a YAML document: in the chart's own words, if it is still as it was rendered.
func (r Resource) AppendYAML(to []byte) ([]byte, error) {
	if r.Object == r.Rendered && strings.HasSuffix(r.Text, "\n") {
		return append(to, r.Text...), nil
	}
	return text.AppendYAML(to, r.Object.Object)
}

// Hidden gives the object together with its policy's [Policy.Hidden].
func (r Resource) Hidden() (object *unstructured.Unstructured, all bool, paths []string) {
	return r.Object, r.Policy.Sensitive, r.Policy.SensitivePaths
}

// Source is a place in the input. Line is 0 when it is not known.
type Source struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// String gives "file:line".
func (s Source) String() string {
	if s.Line == 0 {
		return s.File
	}
	return s.File + ":" + strconv.Itoa(s.Line)
}
