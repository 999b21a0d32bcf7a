package release

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/planrun/planrun/resource"
)

// SetResources fills Manifest and Hooks, in the order given. An object that is
// both a hook and an ordinary resource goes into both. One that a deploy does
// not write is stored as a hook that Helm never runs, or as a Helm test.
func (r *Record) SetResources(resources []resource.Resource) error {
	var manifest strings.Builder
	var hooks []Hook
	var document []byte
	r.rendering.Unedited = nil
	for i := range resources {
		res := &resources[i]
		if res.Object == nil {
			return fmt.Errorf("record %s: it has no manifest", res.ID)
		}
		err := r.keepUnedited(res)
		if err != nil {
			return err
		}
		if document, err = res.AppendYAML(document[:0]); err != nil {
			return fmt.Errorf("record %s: %w", res.ID, err)
		}
		policy := &res.Policy
		unwritten := policy.Skip || policy.AwaitOnly
		if unwritten || len(policy.Hooks) > 0 {
			hooks = append(hooks, newHook(res, string(document)))
		}
		if !unwritten && (len(policy.Hooks) == 0 || len(policy.On) > 0) {
			manifest.Grow(len(document)) // doubles, where Write would add a quarter
			manifest.WriteString("---\n# Source: ")
			manifest.WriteString(sourcePath(res.Source))
			manifest.WriteByte('\n')
			manifest.Write(document)
		}
	}
	r.Manifest, r.Hooks = manifest.String(), hooks
	return nil
}

// sourcePath makes a file's name fit for a YAML comment.
func sourcePath(source resource.Source) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return '?'
	}, cmp.Or(source.File, "unknown"))
}

// Resources parses Manifest and then Hooks, with [resource.ReadStored]; their
// namespaces are not resolved. An object that is stored twice comes back once.
// What parses is returned beside the error.
func (r *Record) Resources() ([]resource.Resource, error) {
	name := fmt.Sprintf("revision %d", r.Revision)
	all, err := resource.ReadStored(name, r.Manifest)
	errs := []error{err}
	for _, hook := range r.Hooks {
		found, err := resource.ReadStored(cmp.Or(hook.Path, name), hook.Manifest)
		all, errs = append(all, found...), append(errs, err)
	}
	chart := !r.Chart.Placeholder
	seen := make(map[resource.ID]bool, len(all))
	unique := all[:0]
	for _, res := range all {
		if chart {
			rendered := r.unedited(res)
			res.Source.Line, res.Rendered, res.Text = 0, rendered.Object, rendered.Text
		}
		// A chart may define an object twice. Only a hook that is an ordinary resource too was stored twice.
		if !seen[res.ID] || chart && (len(res.Policy.Hooks) == 0 || len(res.Policy.On) == 0) {
			seen[res.ID] = true
			unique = append(unique, res)
		}
	}
	return unique, errors.Join(errs...)
}

// ResourcesNamed is [Record.Resources] for a caller who needs only the objects with
// those names. It may return others too, and passes over what does not parse.
func (r *Record) ResourcesNamed(names map[string]bool) []resource.Resource {
	apart := func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '-' && c != '.' }
	// A name with other characters, as a Role's may be, can be written in many ways.
	odd := lo.SomeBy(lo.Keys(names), func(name string) bool { return strings.ContainsFunc(name, apart) })
	needed := func(document string) bool {
		for word := range strings.FieldsFuncSeq(document, apart) {
			if names[word] {
				return true
			}
		}
		return odd
	}
	var manifest strings.Builder
	for document := range strings.SplitAfterSeq(r.Manifest, "\n---\n") {
		if needed(document) {
			manifest.WriteString(document)
		}
	}
	part := *r
	part.Manifest, part.Hooks = manifest.String(), lo.Filter(r.Hooks, func(hook Hook, _ int) bool { return names[hook.Name] })
	resources, _ := part.Resources()
	return resources
}
