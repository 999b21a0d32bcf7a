package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// unparsable stands in for a manifest that went into chunks. No YAML document can
// start with "@", so Helm stops instead of taking the release for empty.
const unparsable = "@ planrun split this record because it is too large for one Secret; only planrun can roll it back or uninstall it\n"

// guardHook makes "helm uninstall" stop before it marks the revision as
// uninstalling: Helm reads the hooks first.
func guardHook() Hook {
	return Hook{
		Name: "planrun-split-record", Kind: "Secret", Path: "planrun-split-record",
		Manifest: unparsable, Events: []string{"pre-delete"},
	}
}

// split returns the head's data, and the chunks that must leave it for it to fit.
// The inventory leaves first, since Helm can do without that.
func split(r *Record) ([]byte, []*corev1.Secret, error) {
	data, err := Encode(r)
	if err != nil || len(data) <= corev1.MaxSecretSize {
		return data, nil, err
	}
	head := r.Clone()
	var inventory bulk
	if s := head.State; s != nil && len(s.Objects)+len(s.Leftovers) > 0 {
		content := New(r.Key)
		content.State = &State{Objects: s.Objects, Leftovers: s.Leftovers}
		if inventory, err = cut(r.Key, inventoryPart, content); err != nil {
			return nil, nil, err
		}
		s.Objects, s.Leftovers = nil, nil
		// Encode tries harder on a record that is near the limit, and not beyond that.
		if len(data)-inventory.size < 3*corev1.MaxSecretSize/2 {
			head.Manifest = inventory.references + r.Manifest
			if data, err = Encode(head); err != nil || len(data) <= corev1.MaxSecretSize {
				return data, inventory.chunks, err
			}
		}
	}

	content := New(r.Key)
	content.Manifest = r.Manifest
	for i := range head.Hooks {
		content.Hooks = append(content.Hooks, Hook{Manifest: head.Hooks[i].Manifest})
		head.Hooks[i].Manifest = unparsable
	}
	manifests, err := cut(r.Key, manifestsPart, content)
	if err != nil {
		return nil, nil, err
	}
	head.Manifest = inventory.references + manifests.references + unparsable
	head.Hooks = append(head.Hooks, guardHook())
	if data, err = Encode(head); err != nil {
		return nil, nil, err
	}
	if len(data) > corev1.MaxSecretSize {
		return nil, nil, errors.New("even without its manifests the record is too large for a Secret")
	}
	return data, slices.Concat(inventory.chunks, manifests.chunks), nil
}

// join puts back into a head what split took out.
func join(r *Record, chunks []*corev1.Secret) error {
	refs, manifest, err := cutReferences(r)
	if err != nil {
		return err
	}
	r.Manifest = manifest

	inventory, err := assemble(inventoryPart, refs, chunks)
	if err != nil {
		return err
	}
	if inventory != nil {
		if inventory.State == nil {
			return fmt.Errorf("%w: its chunks hold no inventory", ErrDamaged)
		}
		r.State.Objects, r.State.Leftovers = inventory.State.Objects, inventory.State.Leftovers
	}

	content, err := assemble(manifestsPart, refs, chunks)
	switch {
	case err != nil:
		return err
	case content == nil && strings.HasPrefix(manifest, "@ planrun"):
		return fmt.Errorf("%w: it is split and names no chunks", ErrDamaged)
	case content == nil:
		return nil
	case len(r.Hooks) != len(content.Hooks)+1:
		return fmt.Errorf("%w: its hooks are not those of its chunks", ErrDamaged)
	}
	r.Manifest, r.Hooks = content.Manifest, r.Hooks[:len(content.Hooks)]
	for i := range r.Hooks {
		r.Hooks[i].Manifest = content.Hooks[i].Manifest
	}
	if len(r.Hooks) == 0 {
		r.Hooks = nil
	}
	return nil
}
