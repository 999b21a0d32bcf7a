package builder

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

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
	// Hashing is most of the cost of a plan, and each object's is its own.
	var workers sync.WaitGroup
	count := runtime.GOMAXPROCS(0)
	for worker := range count {
		workers.Go(func() {
			for i := worker * len(resources) / count; i < (worker+1)*len(resources)/count; i++ {
				stored[i], b.objects[i] = storedForm(resources[i]), &objects[i]
				objects[i].take(&stored[i], b.fromHistory())
			}
		})
	}
	workers.Wait()
	slices.SortFunc(b.objects, func(x, y *object) int {
		if order := x.givenID().Compare(y.givenID()); order != 0 {
			return order
		}
		return cmp.Compare(x.digest, y.digest)
	})
	return true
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

func (b *builder) resolve() ([]resource.Resource, bool) {
	var scopes resource.Scopes
	if b.in.Snapshot != nil {
		scopes = b.in.Snapshot.Scopes
	}
	set, err := resource.Resolve(b.in.Resources, b.in.Namespace, scopes)
	// Helm stores repeated objects, and nobody can edit a stored revision: the first counts.
	if err != nil && !b.fromHistory() {
		problems := resource.Problems{{Message: err.Error()}}
		errors.As(err, &problems)
		b.problems = append(b.problems, problems...)
		return nil, false
	}
	b.warnings = append(b.warnings, set.Warnings...)
	return set.Resources, true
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
	// A cluster may serve one object under two groups, as OpenShift does role bindings.
	wanted := map[types.UID]bool{}
	for _, o := range b.objects {
		if o.live.UID != "" && len(b.leftovers) > 0 {
			wanted[o.live.UID] = true
		}
	}
	b.leftovers = slices.DeleteFunc(b.leftovers, func(o *object) bool { return !o.exists || wanted[o.live.UID] })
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

// changed reports whether the manifest or the live object is known to differ from
// the last write. After a failed revision or one of Helm's that may not be known,
// and an update must do: the runner still recreates over an immutable field.
func (b *builder) changed(o *object) bool {
	return o.entry != nil && (o.entry.Digest != o.digest || b.trusted && !o.intact())
}

// leaving reports whether the object is, at this point of the plan, being deleted by someone else.
func (o *object) leaving() bool { return o.observed && o.live.Deleting }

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
