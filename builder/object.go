package builder

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// object is one resource, what is known of it, and what the plan does to it.
type object struct {
	// Resource is the stored form.
	*resource.Resource
	digest string
	// prefix is the generateName of a hook that gets a new name in each run.
	prefix string
	// entry is what the newest revision remembers, if anything.
	entry *release.Entry
	live  resource.Live
	// earlier is [operation.Operation.Earlier], and handovers are those in which it gives or takes.
	earlier   []*resource.Resource
	handovers []*handover
	// ours is set if the live object belongs to the release, and adopt if the plan takes it.
	ours, adopt bool
	storedHook  bool
	// aside marks an object that a partial run has in its revision and does not touch.
	aside bool
	// found is [release.Entry.Found].
	found bool
	// inherited marks an object that moves here from another release of the stack.
	inherited bool
	// lender names the release that writes the object in this one's place.
	lender string
	// started marks a Job that an unfinished run has created from the same manifest.
	started bool
	// home marks the release's own Namespace if the plan creates it before the first
	// record, and settles an earlier run's work that ends before the first write.
	home, settles bool

	// exists follows the object through the plan, as its operations are added.
	// observed is set while that object is still the one in live, untouched.
	exists, observed bool
	written          bool
	// nodes are its turns in this run, in order.
	nodes []*node

	effect    plan.Effect
	reason    string
	unchecked bool
	// held marks a kept object that a later run may delete.
	held bool
}

// take makes r the object's manifest. The digest leaves a generated name out.
func (o *object) take(r *resource.Resource, fromHistory bool) {
	o.Resource, o.prefix = r, generatedPrefix(*r, fromHistory)
	if o.prefix != "" {
		o.digest = named(*r, "").Digest()
	} else {
		o.digest = r.Digest()
	}
}

// givenID is the identity as the manifests give it, without a generated name.
func (o *object) givenID() resource.ID {
	id := o.ID
	id.Name = cmp.Or(o.prefix, id.Name)
	return id
}

// leaving reports whether the object is, at this point of the plan, being deleted by someone else.
func (o *object) leaving() bool { return o.observed && o.live.Deleting }

// isHook reports whether the object is a hook, or the live one ran as such.
func (o *object) isHook() bool {
	return len(o.Policy.Hooks) > 0 || o.live.Annotations[marks.HookRun] != ""
}

// plainWork reports whether the object is a Job that is no hook.
func (o *object) plainWork() bool { return reconcile.IsJob(o.ID) && !o.isHook() }

// leftAsItIs reports whether no run writes the object while it exists.
func (o *object) leftAsItIs() bool {
	return (o.Policy.CreateOnly || o.observed && o.live.Marks().Frozen) && (len(o.Policy.Hooks) == 0 || !o.ID.RunsOnce())
}

// appliedBy reports whether a run of that action writes or awaits the object.
func (o *object) appliedBy(action resource.Action) bool {
	p, stages := &o.Policy, events[action]
	return !p.Skip && (len(p.On)+len(p.Hooks) == 0 || slices.Contains(p.On, action) || lo.Some(p.Hooks, stages[:]))
}

func (o *object) runsOnDelete() bool {
	return slices.Contains(o.Policy.Hooks, resource.PreDelete) || slices.Contains(o.Policy.Hooks, resource.PostDelete)
}

// report records the plan's first effect on the object, unless a later one says more.
func (o *object) report(effect plan.Effect, reason string) {
	if o.effect == "" || o.effect == plan.Unchanged || o.effect == plan.HookRun && effect != plan.Unchanged {
		o.effect, o.reason = effect, reason
	}
}

// managed reports whether planrun ever writes or deletes an object with that policy.
func managed(p resource.Policy) bool { return !p.Skip && !p.AwaitOnly }

func resourcesOf(objects []*object) []*resource.Resource {
	resources := make([]*resource.Resource, len(objects))
	for i, o := range objects {
		resources[i] = o.Resource
	}
	return resources
}
