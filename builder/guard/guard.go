// Package guard decides whether an object may be deleted. Every delete asks
// it: the builder when it plans, and the runner again if the object has changed.
package guard

import (
	"fmt"
	"slices"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// Guard speaks for one release, with the consent that its user gave.
type Guard struct {
	Name, Namespace string
	Allow           []resource.Selector
}

// Request is one proposed deletion.
type Request struct {
	ID    resource.ID
	Cause operation.Cause
	// Stored is the policy of the manifest, as the release has it.
	Stored resource.Policy
	Live   resource.Live
	// Hook marks a stored hook of this release. Helm leaves those unmarked.
	Hook bool
	// Adopt lets a recreation replace an object that is not the release's yet.
	Adopt bool
}

// Spare says why the object must stay. An empty reason means that it may go.
func (g Guard) Spare(r Request) (reason string) {
	if reason := g.foreign(r); reason != "" {
		return reason
	}
	if Keeps(r.Stored.Keep, r.Cause) {
		return "its manifest asks to keep it"
	}
	if Keeps(resource.KeepOf(r.Live.Labels, r.Live.Annotations), r.Cause) {
		return "the live object is marked to be kept"
	}
	if g.LacksConsent(r.ID) {
		return fmt.Sprintf("deleting a %s can lose data; --allow-delete %s/%s deletes it", r.ID.Kind, r.ID.Kind, r.ID.Name)
	}
	return ""
}

// Held reports whether consent is all that the deletion lacks.
func (g Guard) Held(r Request) bool {
	if !g.LacksConsent(r.ID) {
		return false
	}
	g.Allow = []resource.Selector{{}}
	return g.Spare(r) == ""
}

// LacksConsent reports whether the object is protected and no selector names it.
func (g Guard) LacksConsent(id resource.ID) bool {
	return Protected(id) && !slices.ContainsFunc(g.Allow, func(s resource.Selector) bool { return s.Matches(id) })
}

// Owns reports whether the object is the release's: it carries the release's
// marks, or it is a stored hook that carries nobody's.
func (g Guard) Owns(live resource.Live, storedHook bool) bool {
	name, namespace := Owner(live)
	if name == "" {
		return storedHook
	}
	return name == g.Name && namespace == g.Namespace
}

func (g Guard) foreign(r Request) string {
	if g.Owns(r.Live, r.Hook) || r.Adopt && r.Cause == operation.CauseRecreate {
		return ""
	}
	if name, namespace := Owner(r.Live); name != "" {
		return fmt.Sprintf("it belongs to release %q in namespace %q", name, namespace)
	}
	return "it does not carry this release's ownership marks"
}

// Keeps reports whether a keep policy forbids a deletion for that cause.
func Keeps(keep resource.Keep, cause operation.Cause) bool {
	return keep.Always ||
		keep.OnPrune && cause == operation.CausePrune ||
		keep.OnUninstall && cause == operation.CauseUninstall
}

// Protected reports whether the object holds others or data, and so is deleted
// only with consent.
func Protected(id resource.ID) bool {
	switch id.Kind {
	case "Namespace", "PersistentVolumeClaim", "PersistentVolume":
		return id.Group == ""
	case "CustomResourceDefinition":
		return id.Group == "apiextensions.k8s.io"
	}
	return false
}

// Owner gives the release that the object's marks name; name is empty if none does.
func Owner(live resource.Live) (name, namespace string) {
	return live.Annotations[marks.ReleaseName], live.Annotations[marks.ReleaseNamespace]
}
