package builder

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// inventory is the objects that a run is about.
type inventory struct {
	// objects are in the manifests and leftovers are not. Both are sorted.
	objects, leftovers []*object
	refs               *refs.Graph
	// behind is [release.State.Behind].
	behind []resource.ID
}

// takeInventory puts the wanted resources into their stored form, in an order of
// its own. It reports false if their identities cannot be settled.
func takeInventory(r *run) (*inventory, bool) {
	resources, ok := resolve(r)
	if !ok {
		return nil, false
	}
	resources, behind := stampRestarts(r, narrow(r, resources))
	if r.carried != nil {
		r.in.Resources = resources
	}
	stored, objects := make([]resource.Resource, len(resources)), make([]object, len(resources))
	inv := &inventory{objects: make([]*object, len(resources)), behind: behind}
	// Hashing is most of the cost of a plan, and each object's is its own.
	var workers sync.WaitGroup
	count := runtime.GOMAXPROCS(0)
	for worker := range count {
		workers.Go(func() {
			for i := worker * len(resources) / count; i < (worker+1)*len(resources)/count; i++ {
				stored[i], inv.objects[i] = storedForm(resources[i]), &objects[i]
				objects[i].take(&stored[i], r.fromHistory() || r.carried[stored[i].ID])
				objects[i].aside = r.setsAside(&objects[i])
			}
		})
	}
	workers.Wait()
	slices.SortFunc(inv.objects, func(x, y *object) int {
		if order := x.givenID().Compare(y.givenID()); order != 0 {
			return order
		}
		return cmp.Compare(x.digest, y.digest)
	})
	return inv, true
}

func resolve(r *run) ([]resource.Resource, bool) {
	if r.in.Resolved {
		return r.in.Resources, true
	}
	set, err := resource.Set{Resources: r.in.Resources}, error(nil)
	if !r.fromHistory() {
		set, err = resource.ApplyPolicy(set.Resources, r.in.Policy, r.in.Namespace)
		r.warnings = append(r.warnings, set.Warnings...)
	}
	if err == nil {
		set, err = resource.Resolve(set.Resources, r.in.Namespace, lo.FromPtr(r.in.Snapshot).Scopes)
	}
	// Helm stores repeated objects, and nobody can edit a stored revision: the first counts.
	if err != nil && !r.fromHistory() {
		problems := resource.Problems{{Message: err.Error()}}
		errors.As(err, &problems)
		r.problems = append(r.problems, problems...)
		return nil, false
	}
	r.warnings = append(r.warnings, set.Warnings...)
	return set.Resources, true
}

// join names the generated hooks, finds the leftovers, and gives each object
// what the history and the cluster know of it.
func (inv *inventory) join(r *run) {
	byID := make(map[resource.ID]*object, len(inv.objects)+len(r.in.Previous))
	for _, o := range inv.objects {
		// Helm leaves a chart's hooks behind, without marks, even after an uninstall.
		o.storedHook = (r.fromHistory() || o.aside || o.Rendered != nil) && len(o.Policy.Hooks) > 0
		if o.prefix != "" && !o.aside && (r.action != resource.Uninstall || o.runsOnDelete()) {
			*o.Resource = named(*o.Resource, generatedName(r, o))
		}
		// An object counts as found until a record shows that the release has had it.
		o.found, byID[o.ID] = r.action != resource.Uninstall, o
	}
	for _, previous := range r.in.Previous {
		o := byID[previous.ID]
		if o == nil {
			if !managed(previous.Policy) {
				continue
			}
			if previous.Object == nil {
				previous.Object = &unstructured.Unstructured{}
			}
			o = &object{Resource: new(previous)}
			byID[previous.ID], inv.leftovers = o, append(inv.leftovers, o)
		}
		o.found, o.storedHook = false, o.storedHook || len(previous.Policy.Hooks) > 0
	}
	if r.state != nil {
		for _, entry := range r.state.Leftovers {
			if o := byID[entry.ID]; o != nil {
				o.found = entry.Found
			}
		}
		for i, entry := range r.state.Objects {
			if o := byID[entry.ID]; o != nil {
				// A record that lacks Applies does not say what its run adopted, so all that it never saw ready may be.
				adopted := r.in.Adopt && !r.trusted && r.state.Applies == nil && entry.UID == ""
				o.entry, o.found = &r.state.Objects[i], entry.Found || adopted || r.newest.Status == release.Uninstalled
			}
		}
	}
	objects := lo.FromPtr(r.in.Snapshot).Objects
	for _, o := range slices.Concat(inv.objects, inv.leftovers) {
		o.found = o.found || r.in.Found[o.ID]
		o.look(objects, r.guard)
		o.takeUp(r)
	}
	// A cluster may serve one object under two groups, as OpenShift does role bindings.
	wanted := map[types.UID]bool{}
	for _, o := range inv.objects {
		if o.live.UID != "" && len(inv.leftovers) > 0 {
			wanted[o.live.UID] = true
		}
	}
	inv.leftovers = slices.DeleteFunc(inv.leftovers, func(o *object) bool { return !o.exists || wanted[o.live.UID] })
	slices.SortFunc(inv.leftovers, func(x, y *object) int { return x.ID.Compare(y.ID) })
}

func (o *object) look(all map[resource.ID]resource.Live, g guard.Guard) {
	if o.live, o.exists = all[o.ID]; !o.exists {
		o.found = false
		return
	}
	o.observed = true
	// What a terminating Namespace still holds is on its way out too.
	if o.ID.Namespace != "" && all[guard.Namespace(o.ID.Namespace)].Deleting {
		o.live.Deleting = true
	}
	// Helm applies a hook with its annotations, which tells it from a stranger's
	// object that has the name of a hook that never ran.
	o.storedHook = o.storedHook && o.live.Marks().Hook
	o.ours = g.Owns(o.live, o.storedHook)
	// A hook Job or Pod is deleted and created by each run, so it never counts as found.
	o.found = (o.found || !o.ours) && !o.live.Deleting && (len(o.Policy.Hooks) == 0 || !o.ID.RunsOnce())
}

// takeUp recognises the Job that an unfinished run has created from this very
// manifest. It is only waited for: if a webhook has mutated it, the server would
// refuse the same manifest as a change, and the Job would be created again.
func (o *object) takeUp(r *run) {
	if !o.plainWork() || o.entry == nil || o.entry.UID != "" || o.entry.Digest != o.digest || !o.ours || o.live.Deleting {
		return
	}
	if o.started = !r.trusted && r.state.Applies != nil && !slices.Contains(r.state.Outdated, o.live.UID); o.started {
		o.entry = new(*o.entry)
		o.entry.UID, o.entry.Fields = o.live.UID, o.live.Fields
	}
}

// references finds, once, what the wanted objects say about each other.
func (inv *inventory) references() *refs.Graph {
	if inv.refs == nil {
		inv.refs = refs.Find(resourcesOf(inv.objects), func(i int) string {
			if o := inv.objects[i]; !o.exists {
				return "CREATE"
			} else if len(o.Policy.Hooks) == 0 && o.Policy.Recreate == "" && !o.live.Deleting {
				return "UPDATE"
			}
			return ""
		})
	}
	return inv.refs
}

// changes lists what the plan does to each object.
func (inv *inventory) changes(findings map[resource.ID]Finding) []plan.Change {
	changes := make([]plan.Change, 0, len(inv.objects)+len(inv.leftovers))
	for _, o := range slices.Concat(inv.objects, inv.leftovers) {
		change := plan.Change{Resource: o.ID, Effect: o.effect, Source: o.Source, Reason: o.reason, Unchecked: o.unchecked && o.written}
		if finding := findings[o.ID]; finding.Tried {
			change.Diff, change.Unchecked, change.Forbidden = finding.Diff, finding.Unchecked, finding.Forbidden
			if finding.Same && (o.effect == plan.Updated || o.effect == plan.Repaired) {
				change.Effect, change.Reason = plan.Unchanged, "it is applied again, with the same content"
			}
		}
		if o.effect != "" {
			changes = append(changes, change)
		}
	}
	return changes
}
