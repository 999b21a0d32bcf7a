package resource

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// A mode says which faults of the input are errors.
type mode int

const (
	// forDeploy is for manifests, and refuses what the author probably did not mean.
	forDeploy mode = iota
	// rendered is forDeploy for a chart's output: what Helm accepts is at most a warning.
	rendered
	// asGiven is for objects that are judged, not written.
	asGiven
	// stored is for a release record, and takes every object that has a kind and a name.
	stored
)

// deploys reports whether the input is to be written to a cluster.
func (m mode) deploys() bool { return m == forDeploy || m == rendered }

// refuses gives the least severity of a fault in the YAML that is an error.
func (m mode) refuses() yamldoc.Severity {
	switch m {
	case rendered:
		return yamldoc.Emptied
	case stored:
		return yamldoc.Unreadable
	default:
		return yamldoc.Doubtful
	}
}

// findings collects what a part of the input holds.
type findings struct {
	Set
	problems Problems
}

// objectReader turns one value of the input into resources.
type objectReader struct {
	*findings
	mode    mode
	file    string
	noLines bool          // the text was generated, so its lines mean nothing to the user
	braces  bool          // the text holds "{{"
	large   bool          // the text is long enough to pass one of the server's size limits
	count   *atomic.Int64 // of the objects in the whole input
	place   yamldoc.Place
	content map[string]any
	id      ID
	// added has the places of the annotations that a policy file gave the object.
	added map[string]Source
	// fields remembers the places looked up so far, by path.
	fields map[string]map[string]yamldoc.Place
}

// read takes an object, or a list of them, at any depth.
func (o *objectReader) read(value any, place yamldoc.Place) {
	o.place, o.content, o.fields, o.id = place, nil, nil, ID{}
	switch value := value.(type) {
	case nil:
	case []any:
		o.readItems(value, place, "", "")
	case map[string]any:
		o.content = value
		if o.isList() {
			o.readList()
		} else if len(value) > 0 && !isPullBanner(value) {
			o.readObject()
		}
	default:
		if o.count.Add(1) <= maxObjects {
			o.fail(o.source(), "%s", notAnObject(value))
		}
	}
}

func (o *objectReader) readItems(items []any, place yamldoc.Place, apiVersion, kind string) {
	for i, itemPlace := range place.Items() {
		// The API server leaves the type out of the items of a typed list.
		if item, ok := items[i].(map[string]any); ok && kind != "" && len(item) > 0 {
			for key, value := range map[string]string{"apiVersion": apiVersion, "kind": kind} {
				if item[key] == nil {
					item[key] = value
				}
			}
		}
		o.read(items[i], itemPlace)
	}
}

// isList tells a list from a custom resource whose kind merely ends in "List".
func (o *objectReader) isList() bool {
	kind, ok := strings.CutSuffix(textAt(o.content, "kind"), "List")
	if !ok || kind == "" {
		return ok
	}
	gv, _ := schema.ParseGroupVersion(textAt(o.content, "apiVersion"))
	if _, builtIn := knownScope(gv.WithKind(kind).GroupKind()); builtIn {
		return true
	}
	items, hasItems := o.content["items"]
	if list, _ := items.([]any); len(list) > 0 {
		if first, _ := list[0].(map[string]any); textAt(first, "kind") == kind {
			return true
		}
	}
	return hasItems && textAt(mapAt(o.content, "metadata"), "name") == ""
}

func (o *objectReader) readList() {
	kind := textAt(o.content, "kind")
	value, given := o.content["items"]
	items, ok := value.([]any)
	switch {
	case !given && hasOnlyKeys(o.content, "apiVersion", "kind", "metadata"):
	case !given:
		o.fail(o.source(), `this %s has no "items"`, kind)
	case !ok && value != nil:
		o.fail(o.source("items"), `"items" of a %s must be a list, not %s`, kind, describe(value))
	default:
		o.readItems(items, o.place.Fields()["items"], textAt(o.content, "apiVersion"), strings.TrimSuffix(kind, "List"))
	}
}

func (o *objectReader) readObject() {
	if o.count.Add(1) > maxObjects {
		return
	}
	if o.mode.deploys() && o.isKappConfig() {
		return
	}
	if cause := o.foreignCause(); cause != "" {
		o.fail(o.source(), "%s", cause)
		return
	}
	typed := o.readType()
	named := o.readName()
	labels, annotations := o.stringMap("labels"), o.stringMap("annotations")
	policy := o.policy(labels, annotations)
	if !typed || !named {
		return
	}
	if o.mode != asGiven {
		o.dropServerFields()
	}
	if o.mode.deploys() {
		o.checkContent(policy, annotations)
	}
	o.Resources = append(o.Resources, Resource{
		ID: o.id, Object: &unstructured.Unstructured{Object: o.content}, Source: o.source(), Policy: policy,
	})
}

// source gives the line of the field at path, or of its nearest parent. "[2]" in path is a list's item.
func (o *objectReader) source(path ...string) Source {
	if o.noLines {
		return Source{File: o.file}
	}
	place := o.place
	for i, key := range path {
		parent := strings.Join(path[:i], ".")
		if o.fields[parent] == nil {
			if o.fields == nil {
				o.fields = map[string]map[string]yamldoc.Place{}
			}
			o.fields[parent] = place.Fields()
			for n, item := range place.Items() {
				o.fields[parent]["["+strconv.Itoa(n)+"]"] = item
			}
		}
		child, ok := o.fields[parent][key]
		if !ok {
			break
		}
		place = child
	}
	return Source{File: o.file, Line: place.Line}
}

// fail reports what no mode can pass over.
func (o *objectReader) fail(at Source, format string, args ...any) {
	o.problems = append(o.problems, Problem{Source: at, Object: o.id, Message: fmt.Sprintf(format, args...)})
}

// flaw reports what stops a deploy, but not the reading of an object that exists already.
func (o *objectReader) flaw(at Source, format string, args ...any) {
	if o.mode.deploys() {
		o.fail(at, format, args...)
	} else {
		o.warn(at, format, args...)
	}
}

func (o *objectReader) warn(at Source, format string, args ...any) {
	o.Warnings = append(o.Warnings, Problem{Source: at, Object: o.id, Message: fmt.Sprintf(format, args...)})
}
