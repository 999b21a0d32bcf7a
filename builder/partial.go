package builder

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// part is what [plan.Shape.Only] makes of a deploy. It is zero for a whole one.
type part struct {
	// carried holds the objects that the revision takes over from the deployed one, untouched.
	carried map[resource.ID]bool
	// passedOver holds the objects of the input that are not named.
	passedOver []*object
}

// narrow gives the resources that the cluster will hold after a deploy of some of
// them: the named ones as the input has them, and the others as they are deployed.
func narrow(r *run, input []resource.Resource) []resource.Resource {
	if len(r.in.Only) == 0 || r.fromHistory() {
		return input
	}
	objects := lo.Map(input, func(_ resource.Resource, i int) *object {
		return &object{Resource: &input[i], prefix: generatedPrefix(input[i], false)}
	})
	for _, s := range r.in.Only {
		if !slices.ContainsFunc(objects, func(o *object) bool { return o.matches(s) }) {
			r.refuse(nil, "--only %s matches nothing in the input%s", s, nearest(s, objects))
		}
	}
	deployed, err := r.manifestsOf(r.in.deployed())
	if err != nil {
		r.refuse(nil, "--only keeps the rest of revision %d, which cannot be read in full (%v); deploy without --only", r.in.deployed().Revision, err)
	}
	earlier := lo.GroupBy(deployed, lineage)
	var merged []resource.Resource
	r.carried = map[resource.ID]bool{}
	carry := func(id resource.ID) {
		for _, res := range earlier[id] {
			merged, r.carried[res.ID] = append(merged, res), true
		}
		delete(earlier, id)
	}
	absent := map[int]bool{}
	for i, o := range objects {
		id := lineage(*o.Resource)
		if r.names(o) {
			merged = append(merged, *o.Resource)
			delete(earlier, id)
			continue
		}
		_, exists := lo.FromPtr(r.in.Snapshot).Objects[o.ID]
		r.passedOver, absent[i] = append(r.passedOver, o), !exists && r.in.Snapshot != nil
		carry(id)
	}
	for _, res := range deployed {
		carry(lineage(res))
	}
	for _, ref := range refs.Find(resourcesOf(objects), nil).Refs {
		if user := objects[ref.User]; absent[ref.Need] && ref.Strength >= refs.Needed && r.names(user) {
			r.warn(user, "%s, which does not exist and which --only does not name", ref.Reason)
		}
	}
	return merged
}

func (r *run) names(o *object) bool { return slices.ContainsFunc(r.in.Only, o.matches) }

// setsAside reports whether the run neither writes, awaits nor deletes an object of
// its revision. The rollback after a failed partial deploy is as partial.
func (r *run) setsAside(o *object) bool {
	return r.carried[o.ID] || r.partialUndo() && !r.names(o)
}

// sparesLeftover reports whether an object that has left the manifests is for the next whole deploy to prune.
func (r *run) sparesLeftover(o *object) bool {
	return r.carried != nil || r.partialUndo() && !r.names(o)
}

func (r *run) partialUndo() bool {
	return len(r.in.Only) > 0 && r.action == resource.Rollback
}

// owed gives [release.State.Owed] of a new revision.
func (r *run) owed() resource.Action {
	if r.target != nil {
		return stateIn(r.target).Owed
	}
	if r.carried == nil {
		return ""
	}
	missed := slices.ContainsFunc(r.passedOver, func(o *object) bool {
		return len(o.Policy.Hooks)+len(o.Policy.On) > 0 && o.appliedBy(r.action)
	})
	return cmp.Or(stateIn(r.in.deployed()).Owed, lo.Ternary(missed, r.action, ""))
}
