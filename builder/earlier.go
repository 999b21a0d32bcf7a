package builder

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// recall gives each live object of the release the manifests that may have been applied
// to it. Only those that differ from the wanted one are parsed.
func (inv *inventory) recall(r *run) {
	known := lo.FilterSliceToMap(inv.objects, func(o *object) (resource.ID, *object, bool) {
		return o.ID, o, o.ours && !o.found && len(o.nodes) > 0 && managed(o.Policy)
	})
	add := func(o *object, manifest *resource.Resource) {
		if !slices.Contains(o.earlier, manifest) {
			o.earlier = append(o.earlier, manifest)
		}
	}
	for _, record := range r.in.Records {
		changed, names := map[resource.ID]bool{}, map[string]bool{}
		if record.State == nil {
			for id := range known {
				changed[id], names[id.Name] = true, true
			}
		}
		for _, entry := range lo.FromPtr[release.State](record.State).Objects {
			if o := known[entry.ID]; o != nil && entry.Digest == o.digest {
				add(o, o.Resource)
			} else if o != nil {
				changed[o.ID], names[o.ID.Name] = true, true
			}
		}
		if len(changed) == 0 {
			continue
		}
		for _, stored := range record.ResourcesNamed(names) {
			// Helm stores a manifest without the namespace that it takes from the release, or with one that it ignores.
			for _, namespace := range []string{lo.CoalesceOrEmpty(stored.ID.Namespace, r.in.Namespace), ""} {
				// A manifest that is only for the creation need never have been applied.
				if stored.ID.Namespace = namespace; changed[stored.ID] && !stored.Policy.CreateOnly {
					add(known[stored.ID], &resource.Resource{ID: stored.ID, Object: stored.Object, Policy: stored.Policy})
				}
			}
		}
	}
}

// manifestsOf parses and resolves a record's resources; nil has none. What can be
// read is returned beside the error.
func (r *run) manifestsOf(record *release.Record) ([]resource.Resource, error) {
	if record == nil || record.Status == release.Uninstalled {
		return nil, nil
	}
	resources, err := record.Resources()
	// Resolve's only complaint of stored objects is that Helm has stored one twice.
	set, _ := resource.Resolve(resources, r.in.Namespace, lo.FromPtr(r.in.Snapshot).Scopes)
	return set.Resources, err
}

// stateIn returns planrun's part of a record, which is empty if either is missing.
func stateIn(record *release.Record) release.State {
	return lo.FromPtr(lo.FromPtr(record).State)
}

// lineage is the identity that lasts from one revision to the next, as a generated name does not.
func lineage(r resource.Resource) resource.ID {
	r.ID.Name = cmp.Or(r.Object.GetGenerateName(), r.ID.Name)
	return r.ID
}

// deployed returns the last good revision, or nil. It is Newest itself unless a later one has failed.
func (in *Input) deployed() *release.Record { return in.History.LastGoodAmong(in.Records) }
