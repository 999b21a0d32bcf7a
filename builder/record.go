package builder

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// record gives the revision as the plan's first record-release stores it.
func (b *builder) record(key release.Key) (*release.Record, error) {
	newest := b.in.Newest
	var r *release.Record
	switch {
	case b.newRevision && b.target != nil:
		r = b.target.Clone()
	case b.newRevision || newest == nil:
		r = release.New(key)
	default:
		r = newest.Clone()
	}
	if b.newRevision || newest == nil {
		if err := b.fill(r, key); err != nil {
			return nil, err
		}
	}
	r.State = b.state()
	if b.repeat && newest != nil {
		return r, nil
	}
	r.Status = pendingStatus[b.action]
	switch b.action {
	case resource.Install:
		r.Description = "Install"
	case resource.Upgrade:
		r.Description = "Upgrade"
	case resource.Rollback:
		// A killed rollback is its own target, and already names the real one.
		if b.target.Revision != key.Revision {
			r.Description = rollbackDescription(b.target)
		}
	case resource.Uninstall:
		r.Description, r.Deleted = "Uninstall", b.in.Now
	}
	return r, nil
}

func rollbackDescription(target *release.Record) string {
	return fmt.Sprintf("Rollback to %d", target.Revision)
}

// fill makes r a revision that is not stored yet, with the wanted resources.
func (b *builder) fill(r *release.Record, key release.Key) error {
	r.Summary = release.Summary{Key: key}
	r.FirstDeployed, r.LastDeployed, r.Deleted = b.in.Now, b.in.Now, time.Time{}
	if newest := b.in.Newest; newest != nil && newest.Status != release.Uninstalled {
		if !newest.FirstDeployed.IsZero() {
			r.FirstDeployed = newest.FirstDeployed
		}
		// As in Helm, an upgrade inherits the labels and a rollback keeps its target's.
		if b.target == nil {
			r.Labels = maps.Clone(newest.Labels)
		}
	}
	resources := make([]resource.Resource, len(b.objects))
	for i, o := range b.objects {
		resources[i] = *o.Resource
	}
	return r.SetResources(resources)
}

func (b *builder) state() *release.State {
	state := &release.State{Digest: b.digest, Run: b.run, Objects: make([]release.Entry, 0, len(b.objects))}
	if old := b.newestState(); old != nil && (b.resumed || b.repeat) {
		state.Run, state.HookRuns = old.Run, slices.Clone(old.HookRuns)
	}
	for _, o := range b.objects {
		if !managed(o.Policy) {
			continue
		}
		entry := release.Entry{ID: o.ID, Version: o.Object.GroupVersionKind().Version, Digest: o.digest}
		if old := o.entry; old != nil && old.Digest == o.digest && !o.written {
			entry.UID, entry.Fields = old.UID, old.Fields
		}
		state.Objects = append(state.Objects, entry)
	}
	for _, o := range b.leftovers {
		if o.ours {
			state.Leftovers = append(state.Leftovers, release.Entry{
				ID: o.ID, Version: o.Object.GroupVersionKind().Version, Keep: o.Policy.Keep, Held: o.held,
			})
		}
	}
	return state
}

// failureHooks lists the hooks that the failure plan of this run would start.
func (b *builder) failureHooks() (hooks []resource.Resource) {
	for _, o := range b.objects {
		if b.runsOnFailure(o) {
			hooks = append(hooks, *o.Resource)
		}
	}
	return hooks
}

func (b *builder) runsOnFailure(o *object) bool {
	return !b.repeat && b.action != resource.Uninstall && managed(o.Policy) && slices.Contains(o.Policy.Hooks, resource.OnFailure)
}
