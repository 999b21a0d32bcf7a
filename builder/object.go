package builder

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	// ours is set if the live object belongs to the release, and adopt if the plan takes it.
	ours, adopt bool
	storedHook  bool

	// exists follows the object through the plan, as its operations are added.
	// observed is set while that object is still the one in live, untouched.
	exists, observed bool
	written          bool
	// nodes are its turns in this run, in order.
	nodes []*node

	effect    plan.Effect
	reason    string
	unchecked bool
	// held marks an object that a later run may delete, given consent.
	held bool
}

// load puts the wanted resources into their stored form, in an order of its own.
// It reports false if their identities cannot be settled.
func (b *builder) load() bool {
	resources, ok := b.resolve()
	if !ok {
		return false
	}
	stored, objects := make([]resource.Resource, len(resources)), make([]object, len(resources))
	b.objects = make([]*object, len(resources))
	for i, r := range resources {
		o := &objects[i]
		if o.prefix = generatedPrefix(r, b.fromHistory()); o.prefix != "" {
			o.digest = storedForm(named(r, "")).Digest()
		}
		stored[i] = storedForm(r)
		o.Resource, b.objects[i] = &stored[i], o
		if o.prefix == "" {
			o.digest = o.Digest()
		}
	}
	slices.SortFunc(b.objects, func(x, y *object) int {
		if order := x.givenID().Compare(y.givenID()); order != 0 {
			return order
		}
		return cmp.Compare(x.digest, y.digest)
	})
	return true
}

func (b *builder) resolve() ([]resource.Resource, bool) {
	var scopes resource.Scopes
	if b.in.Snapshot != nil {
		scopes = b.in.Snapshot.Scopes
	}
	set, err := resource.Resolve(b.in.Resources, b.in.Namespace, scopes)
	if err == nil {
		b.warnings = append(b.warnings, set.Warnings...)
		return set.Resources, true
	}
	if !b.fromHistory() {
		problems := resource.Problems{{Message: err.Error()}}
		errors.As(err, &problems)
		b.problems = append(b.problems, problems...)
		return nil, false
	}
	// Helm stores repeated objects, and nobody can edit a stored revision. The
	// first counts: ordinary resources come before hooks.
	var resources []resource.Resource
	seen := map[resource.ID]bool{}
	for i := range b.in.Resources {
		one, err := resource.Resolve(b.in.Resources[i:i+1], b.in.Namespace, scopes)
		if err != nil {
			b.warn(nil, "left out: %v", err)
		} else if r := one.Resources[0]; !seen[r.ID] {
			seen[r.ID] = true
			resources = append(resources, r)
		}
	}
	return resources, true
}

// observe names the generated hooks, finds the leftovers, and joins each object
// with what the cluster and the newest revision know of it.
func (b *builder) observe() {
	byID := make(map[resource.ID]*object, len(b.objects)+len(b.in.Previous))
	for _, o := range b.objects {
		o.storedHook = b.fromHistory() && len(o.Policy.Hooks) > 0
		if o.prefix != "" && (b.action != resource.Uninstall || o.runsOnDelete()) {
			*o.Resource = named(*o.Resource, b.generatedName(o))
		}
		byID[o.ID] = o
	}
	for _, r := range b.in.Previous {
		o := byID[r.ID]
		if o == nil {
			if !managed(r.Policy) {
				continue
			}
			if r.Object == nil {
				r.Object = &unstructured.Unstructured{}
			}
			o = &object{Resource: new(r)}
			byID[r.ID] = o
			b.leftovers = append(b.leftovers, o)
		}
		o.storedHook = o.storedHook || len(r.Policy.Hooks) > 0
	}
	if state := b.newestState(); state != nil {
		for i := range state.Objects {
			if o := byID[state.Objects[i].ID]; o != nil {
				o.entry = &state.Objects[i]
			}
		}
	}
	if b.in.Snapshot != nil {
		for _, o := range slices.Concat(b.objects, b.leftovers) {
			b.look(o)
		}
	}
	b.leftovers = slices.DeleteFunc(b.leftovers, func(o *object) bool { return !o.exists })
	slices.SortFunc(b.leftovers, func(x, y *object) int { return x.ID.Compare(y.ID) })
}

func (b *builder) look(o *object) {
	all := b.in.Snapshot.Objects
	if o.live, o.exists = all[o.ID]; !o.exists {
		return
	}
	o.observed = true
	// What a terminating Namespace still holds is on its way out too.
	if o.ID.Namespace != "" && all[namespaceID(o.ID.Namespace)].Deleting {
		o.live.Deleting = true
	}
	// Helm applies a hook with its annotations, which tells it from a stranger's
	// object that has the name of a hook that never ran.
	o.storedHook = o.storedHook && o.live.Annotations["helm.sh/hook"] != ""
	o.ours = b.guard.Owns(o.live, o.storedHook)
}

// givenID is the identity as the manifests give it, without a generated name.
func (o *object) givenID() resource.ID {
	id := o.ID
	id.Name = cmp.Or(o.prefix, id.Name)
	return id
}

// intact reports whether the live object is as planrun last wrote it, from this very manifest.
func (o *object) intact() bool {
	return o.observed && !o.live.Deleting && o.entry != nil && o.entry.UID != "" &&
		o.entry.Digest == o.digest && o.entry.UID == o.live.UID && o.entry.Fields == o.live.Fields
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
