package watch

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
)

// ownerDepth is how many owner references are followed from an object down to a pod.
const ownerDepth = 6

// ownedWorkload is a workload that a custom object owns.
type ownedWorkload struct {
	Kind            api.Kind
	Namespace, Name string
	UID             types.UID
	// Indirect says that other custom objects stand between the two.
	Indirect bool
	// Presumed says that an owner in between may not be read, and only its name ties it to the object.
	Presumed bool
}

// ownerIndex knows who owns the workloads of a namespace, as far as [ownerIndex.Search]
// and the watches have come across them.
type ownerIndex struct {
	hub       *Hub
	namespace string
	censuses  []*census
	// searching lets one caller at a time ask the server, so that none asks twice.
	searching sync.Mutex
	searches  int
	widened   bool

	mu sync.Mutex
	// below holds the objects that each UID owns. Only a workload's entry has a Kind.
	below map[types.UID]map[types.UID]ownedWorkload
	// unread holds the owners whose own owners are not known yet, and hidden the names of those that may not be read.
	unread    map[types.UID]ownerRef
	asked     map[types.UID]bool
	hidden    map[types.UID]string
	listeners listeners
}

type ownerRef struct {
	metav1.OwnerReference
	namespace string
}

// ownersIn returns the owners of a namespace or, without one, of the whole cluster.
func (h *Hub) ownersIn(namespace string) *ownerIndex {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.owners[namespace] == nil {
		o := &ownerIndex{
			hub: h, namespace: namespace, below: map[types.UID]map[types.UID]ownedWorkload{},
			unread: map[types.UID]ownerRef{}, asked: map[types.UID]bool{}, hidden: map[types.UID]string{},
		}
		for _, kind := range workloadKinds {
			// The pods and Jobs of a whole cluster change too often to be watched.
			if namespace != "" || kind.Group == "apps" {
				o.censuses = append(o.censuses, newCensus(o, kind))
			}
		}
		h.owners[namespace] = o
	}
	return h.owners[namespace]
}

// Notify raises s when an owner reference appears or goes, until the returned function is called.
func (o *ownerIndex) Notify(s signal) (stop func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.listeners.add(s)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.listeners, s)
	}
}

// note takes in an object's owner references. kind is zero for an object that is no workload.
func (o *ownerIndex) note(kind api.Kind, object api.Meta, deleted bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, ref := range object.OwnerReferences {
		if lo.HasKey(o.below[ref.UID], object.UID) != deleted {
			continue
		}
		if deleted {
			delete(o.below[ref.UID], object.UID)
		} else {
			if o.below[ref.UID] == nil {
				o.below[ref.UID] = map[types.UID]ownedWorkload{}
			}
			o.below[ref.UID][object.UID] = ownedWorkload{Kind: kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
			if !o.asked[ref.UID] {
				o.asked[ref.UID], o.unread[ref.UID] = true, ownerRef{ref, object.Namespace}
			}
		}
		o.listeners.raise()
	}
}

// Of returns the workloads known below an object, in no order.
func (o *ownerIndex) Of(ctx context.Context, owner api.Object) []ownedWorkload {
	for range ownerDepth {
		if !o.readOwners(ctx, owner.GetUID()) {
			break
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	found := map[types.UID]ownedWorkload{}
	var descend func(uid types.UID, depth int, presumed bool)
	descend = func(uid types.UID, depth int, presumed bool) {
		for _, child := range o.below[uid] {
			switch {
			case child.Kind.Kind != "" && child.Kind != api.ReplicaSetKind:
				child.Indirect, child.Presumed = depth > 0, presumed
				found[child.UID] = child
			case depth < ownerDepth:
				descend(child.UID, depth+1, presumed)
			}
		}
	}
	names := usualNames(owner)
	for uid, name := range o.hidden {
		if slices.Contains(names, name) {
			descend(uid, 1, true)
		}
	}
	descend(owner.GetUID(), 0, false)
	return slices.Collect(maps.Values(found))
}

// readOwners climbs one step from each owner that no watch reports: a custom
// object, or a workload of a kind that may not be listed. It reports whether there was one.
func (o *ownerIndex) readOwners(ctx context.Context, known types.UID) bool {
	o.searching.Lock()
	defer o.searching.Unlock()
	o.mu.Lock()
	refs := lo.OmitByKeys(o.unread, []types.UID{known})
	o.unread = lo.PickByKeys(o.unread, []types.UID{known})
	o.mu.Unlock()

	inParallel(lo.Values(refs), func(ref ownerRef) {
		gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		c, isWorkload := lo.Find(o.censuses, func(c *census) bool { return c.stream.collection.Kind.GroupKind() == gvk.GroupKind() })
		if fields.Builtin(gvk.Group) && (!isWorkload || !c.denied() || gvk.Kind == api.ReplicaSetKind.Kind) {
			return
		}
		kind, err := o.hub.client.AnyVersion(ctx, gvk)
		var object api.Meta
		if err == nil {
			object, _, err = api.In(o.hub.client, api.Metadata(), kind, ref.namespace).Get(ctx, ref.Name)
		}
		if object != nil && object.UID == ref.UID {
			if kind = (api.Kind{}); isWorkload {
				kind = c.stream.collection.Kind
			}
			o.note(kind, object, false)
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		if api.Denied(err) {
			o.hidden[ref.UID] = ref.Name
		} else if ctx.Err() != nil {
			o.unread[ref.UID] = ref
		}
	})
	return len(refs) > 0 && ctx.Err() == nil
}

// usualNames are those that operators give the workload of an object.
func usualNames(owner api.Object) []string {
	name, kind := owner.GetName(), strings.ToLower(owner.GetKind())
	return []string{name, kind + "-" + name, name + "-" + kind}
}
