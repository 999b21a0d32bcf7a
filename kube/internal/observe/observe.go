// Package observe reads from the cluster what planning needs, who owns which field included. It writes nothing.
package observe

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// collections is how many kinds or namespaces are read at once.
const collections = 32

// Observation is the state of some objects of the cluster. Once filled, it is
// only read.
type Observation struct {
	// Selectors gives those of the expected manifests that name a label of planrun's.
	Selectors func() reconcile.Selectors

	client  *api.Client
	release string

	mu      sync.Mutex
	kinds   map[schema.GroupKind]api.Kind
	objects map[resource.ID]api.Meta
	// scaled holds the workloads whose count of replicas a controller sets, without their groups.
	scaled map[resource.ID]reconcile.Scaling
	// scalePaths says where custom kinds have their count of replicas.
	scalePaths map[schema.GroupVersionKind][]string
	// recorded holds what the newest revision remembers of each object.
	recorded map[resource.ID]release.Entry
	// whole holds the objects of which more than the metadata is needed: Jobs, Pods, and those of [Observation.Deepen].
	whole map[resource.ID]api.Object
	// foreseen holds what [Observation.Foresee] has looked for.
	foreseen map[resource.ID]bool
	// hasHome says whether the release's namespace exists; it is nil until that is known.
	hasHome *bool
	user    resource.User
}

// New starts an empty observation for a release.
func New(client *api.Client, release string) *Observation {
	return &Observation{
		client: client, release: release,
		kinds: map[schema.GroupKind]api.Kind{}, objects: map[resource.ID]api.Meta{}, scaled: map[resource.ID]reconcile.Scaling{},
		scalePaths: map[schema.GroupVersionKind][]string{}, Selectors: func() reconcile.Selectors { return nil },
		whole: map[resource.ID]api.Object{}, foreseen: map[resource.ID]bool{},
	}
}

// Label selects the objects that planrun wrote for a release.
func Label(release string) string { return marks.Release + "=" + release }

// Kinds finds those of the resources' kinds that the cluster serves, in any version.
func Kinds(ctx context.Context, client *api.Client, resources []resource.Resource) (map[schema.GroupKind]api.Kind, error) {
	var mu sync.Mutex
	kinds := map[schema.GroupKind]api.Kind{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(collections)
	for _, r := range lo.UniqBy(lo.ToSlicePtr(resources), func(r *resource.Resource) schema.GroupKind { return r.ID.GroupKind() }) {
		group.Go(func() error {
			kind, err := client.AnyVersion(ctx, r.Object.GroupVersionKind())
			if api.IsNotServed(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			kinds[r.ID.GroupKind()] = kind
			return err
		})
	}
	return kinds, group.Wait()
}

// Scopes says which of the kinds are namespaced.
func Scopes(kinds map[schema.GroupKind]api.Kind) resource.Scopes {
	return lo.MapValues(kinds, func(kind api.Kind, _ schema.GroupKind) bool { return kind.Namespaced })
}

// Place is where the objects of one list or watch live.
type Place struct {
	schema.GroupKind
	Namespace string
}

// placeOf returns an object's place.
func placeOf(id resource.ID) Place { return Place{id.GroupKind(), id.Namespace} }

// ID names the object of that name in the place.
func (p Place) ID(name string) resource.ID {
	return resource.ID{Group: p.Group, Kind: p.Kind, Namespace: p.Namespace, Name: name}
}

// Add observes resolved resources. It may run beside other calls of Add.
func (o *Observation) Add(ctx context.Context, resources []resource.Resource) error {
	kinds, err := Kinds(ctx, o.client, resources)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for namespace := range scalableNamespaces(resources, kinds) {
		group.Go(func() error { return o.addAutoscalers(ctx, namespace) })
	}
	for _, kind := range kinds {
		if kind.HasScale && !fields.Builtin(kind.Group) {
			group.Go(func() error { return o.addScale(ctx, kind) })
		}
	}
	group.Go(func() error { return o.addObjects(ctx, o.unforeseen(resources)) })
	o.mu.Lock()
	maps.Copy(o.kinds, kinds)
	o.mu.Unlock()
	return group.Wait()
}

func (o *Observation) addObjects(ctx context.Context, resources []resource.Resource) error {
	group, ctx := errgroup.WithContext(ctx)
	work, rest := lo.FilterReject(resources, func(r resource.Resource, _ int) bool { return r.ID.RunsOnce() })
	group.Go(func() error {
		objects, err := Read(ctx, o.client, api.Whole(), Label(o.release), work)
		o.mu.Lock()
		defer o.mu.Unlock()
		for id, object := range objects {
			o.whole[id], o.objects[id] = object, meta.AsPartialObjectMetadata(object)
			delete(o.objects[id].Annotations, marks.LastApplied)
		}
		return err
	})
	group.Go(func() error {
		objects, err := Read(ctx, o.client, api.Metadata(), Label(o.release), rest)
		o.mu.Lock()
		defer o.mu.Unlock()
		for id, object := range objects {
			delete(object.Annotations, marks.LastApplied)
			o.objects[id] = object
		}
		return err
	})
	return group.Wait()
}

// AddHome finds out whether the release's namespace exists, unless that is
// evident or known already, or the user may not ask.
func (o *Observation) AddHome(ctx context.Context, namespace string, evident bool) error {
	if evident {
		o.hasHome = new(true)
	}
	if o.hasHome != nil {
		return nil
	}
	_, found, err := api.In(o.client, api.Metadata(), api.NamespaceKind, "").Get(ctx, namespace)
	if err == nil {
		o.hasHome = &found
	}
	return lo.Ternary(api.Denied(err), nil, err)
}

// HomeMissing reports whether the release's namespace is known not to exist.
func (o *Observation) HomeMissing() bool { return o.hasHome != nil && !*o.hasHome }

// Meta returns the metadata of an observed object, or nil if it did not exist.
func (o *Observation) Meta(id resource.ID) api.Meta { return o.objects[id] }

// Serves reports whether the cluster served an observed kind.
func (o *Observation) Serves(kind schema.GroupKind) bool { return lo.HasKey(o.kinds, kind) }

// Snapshot returns the observation as the builder takes it. Only the wanted
// resources get a hash of their fields.
func (o *Observation) Snapshot(wanted []resource.Resource) *resource.Snapshot {
	o.Expect(wanted)
	snapshot := &resource.Snapshot{Objects: make(map[resource.ID]resource.Live, len(o.objects)), Scopes: Scopes(o.kinds), HasNamespace: lo.FromPtr(o.hasHome)}
	snapshot.User = o.user
	manager := o.client.FieldManager()
	for id, object := range o.objects {
		live := Live(object)
		live.EarlierDeploy, live.OtherTool = HasPredecessor(object.ManagedFields, manager, false), HasPredecessor(object.ManagedFields, manager, true)
		if live.Object = o.whole[id]; live.Object != nil && id.RunsOnce() {
			live.Ended = ended(live.Object)
		}
		snapshot.Objects[id] = live
	}
	for i := range wanted {
		r := &wanted[i]
		if live, ok := snapshot.Objects[r.ID]; ok {
			o.compare(r, &live)
			snapshot.Objects[r.ID] = live
		}
	}
	return snapshot
}

// Live describes an object, but for the hash of its fields.
func Live(object api.Meta) resource.Live {
	return resource.Live{
		UID: object.UID, ResourceVersion: object.ResourceVersion, Generation: object.Generation,
		Labels: object.Labels, Annotations: object.Annotations, Deleting: object.DeletionTimestamp != nil,
	}
}

func wrapRead(place Place, err error) error {
	if err == nil {
		return nil
	}
	if place.Namespace == "" {
		return fmt.Errorf("read each %s: %w", place.Kind, err)
	}
	return fmt.Errorf("read each %s in %s: %w", place.Kind, place.Namespace, err)
}

// KindsOnly observes which of the resources' kinds are served, and no object.
func KindsOnly(ctx context.Context, client *api.Client, resources []resource.Resource) (*Observation, error) {
	o := New(client, "")
	var err error
	o.kinds, err = Kinds(ctx, client, resources)
	return o, err
}
