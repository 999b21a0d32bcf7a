package write

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/resource"
)

// attempt is one try at bringing an object to its manifest. A dry run takes the
// same steps as the real one, so that a plan shows what an apply then does.
type attempt struct {
	Writer
	Object
	dryRun, whole bool
	edit          reconcile.Edit

	// live is nil until it has been read, which a change that only sets fields never needs.
	live api.Object
	// entries are its managed fields as they should be, and rewritten is set while the server has others.
	entries   []metav1.ManagedFieldsEntry
	rewritten bool
	// gone holds the live fields that must go.
	gone *smd.Set
}

func newAttempt(w Writer, o Object, dryRun, whole bool) *attempt {
	a := &attempt{Writer: w, Object: o, dryRun: dryRun, whole: whole}
	a.edit = reconcile.Edit{ID: o.ID, Desired: w.Marked(o).Object, Authored: o.Object.Object}
	if !o.Exists {
		return a
	}
	for _, r := range o.Earlier {
		before := w.Marked(Object{Resource: r, Exists: true}).Object
		// What a manifest has left to others was not its to set.
		if ceded := reconcile.Placeholders(r); len(ceded)+len(r.Policy.IgnorePaths) > 0 {
			before = runtime.DeepCopyJSON(before)
			for _, path := range append(ceded, reconcile.Ceded(r, reconcile.Scaling{})...) {
				path.Copy(before, nil)
			}
		}
		a.edit.Earlier = append(a.edit.Earlier, before)
		a.whole = a.whole || r != o.Resource
	}
	return a
}

func (a *attempt) run(ctx context.Context) (metav1.Object, error) {
	if a.Exists && !a.onlySets(ctx) {
		if err := a.read(ctx); err != nil {
			return nil, err
		}
	}
	reply, err := a.write(ctx)
	if Refused(err) {
		reply, err = a.remedy(ctx, err)
	}
	if object, ok := reply.(api.Object); ok && err == nil && a.Exists {
		err = a.check(ctx, object)
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// onlySets reports, from the metadata that the plan has seen, whether one apply is enough.
func (a *attempt) onlySets(ctx context.Context) bool {
	seen, manager := a.Seen.Meta(a.ID), a.Client.FieldManager()
	if seen == nil {
		return false
	}
	a.edit.Owners = observe.Owners(seen.ManagedFields, manager)
	a.edit.Desired = a.edit.WithoutNulledKeys()
	leftAlone := len(a.Seen.LeftAlone(a.Resource))
	// A count that is a controller's alone needs no value to stay as it is.
	if s := a.Seen.Scaling(a.Resource); s.ByOthers() && fields.Map(a.edit.Desired).Get(s.Path...) == nil &&
		!observe.Touches(a.edit.Ours, smd.MakePathOrDie(lo.ToAnySlice(s.Path)...)) {
		leftAlone--
	}
	return leftAlone == 0 && !observe.HasPredecessor(seen.ManagedFields, manager, a.Adopting) &&
		!slices.ContainsFunc(seen.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return a.retired(ctx, e) }) && a.edit.OnlySets()
}

// retired reports whether an entry names an API version that is gone. The server then refuses each apply, or forgets the entry.
func (a *attempt) retired(ctx context.Context, entry metav1.ManagedFieldsEntry) bool {
	if entry.APIVersion == a.Kind.GroupVersion().String() {
		return false
	}
	_, err := a.Client.Kind(ctx, schema.FromAPIVersionAndKind(entry.APIVersion, a.Kind.Kind))
	return api.IsNotServed(err)
}

// read gets the live object, and works out what must stay as it is and what must go.
func (a *attempt) read(ctx context.Context) error {
	live := a.Seen.Whole(a.ID)
	if live == nil || live.GetResourceVersion() != a.Version || live.GroupVersionKind() != a.Kind.GroupVersionKind {
		var err error
		if live, _, err = api.In(a.Client, api.Whole(), a.Kind, a.ID.Namespace).Get(ctx, a.ID.Name); live == nil {
			return err
		}
	}
	if a.Version != "" && a.Version != live.GetResourceVersion() && !a.stillAsSeen(live) || a.UID != "" && a.UID != live.GetUID() {
		return a.changedHands()
	}
	if err := a.take(ctx, live); err != nil {
		return err
	}
	// Leaving these out would not do: the server removes a field that its only owner stops sending.
	if kept := a.edit.Keeps(a.Resource, a.Seen.Scaling(a.Resource), live.Object, a.Restore); len(kept) > 0 {
		body := runtime.DeepCopyJSON(a.edit.Desired)
		for _, path := range kept {
			path.Copy(body, live.Object)
		}
		// An ignored path must not take the marks with it.
		a.edit.Desired = a.mark(a.Object, body).Object
	}
	a.edit.Desired, a.gone = a.edit.WithoutNulledBlocks(live.Object), a.edit.Leaving(live.Object)
	if a.edit.InDoubt(live.Object, a.gone) {
		a.edit.Defaulted = a.asNew(ctx, a.edit.Earlier[0])
		a.gone = a.edit.Leaving(live.Object)
	}
	if why := a.edit.Sticks(live.Object, a.gone); why != "" {
		return refusal(why)
	}
	return nil
}

// stillAsSeen reports whether an object is the one that the plan saw, with the same owner, and staying.
func (a *attempt) stillAsSeen(live api.Object) bool {
	seen, now := a.Seen.Meta(a.ID), live.GetAnnotations()
	return seen != nil && seen.UID == live.GetUID() && live.GetDeletionTimestamp() == nil &&
		seen.Annotations[marks.ReleaseName] == now[marks.ReleaseName] && seen.Annotations[marks.ReleaseNamespace] == now[marks.ReleaseNamespace]
}

// take makes live the state that the write starts from. If anybody writes in between, it conflicts and is made again.
func (a *attempt) take(ctx context.Context, live api.Object) (err error) {
	manager := a.Client.FieldManager()
	a.live, a.Version, a.entries = live, live.GetResourceVersion(), live.GetManagedFields()
	if len(a.entries) == 0 {
		// An empty apply makes the server list all fields, which tells how it merges each list.
		nothing := map[string]any{"apiVersion": live.GetAPIVersion(), "kind": live.GetKind(), "metadata": map[string]any{"name": a.ID.Name}}
		if listed, err := api.Metadata().Decode(a.send(ctx, a.Object, nothing, api.Metadata().Accept(), true)); err == nil {
			a.entries = listed.ManagedFields
		} else if !Refused(err) {
			return err
		}
	}
	for i, entry := range a.entries {
		if a.retired(ctx, entry) {
			a.entries[i].APIVersion, a.rewritten = a.Kind.GroupVersion().String(), true
		}
	}
	if observe.HasPredecessor(a.entries, manager, a.Adopting) {
		a.rewritten = true
		a.entries, err = observe.TakeOver(a.entries, manager, a.Adopting)
	}
	a.edit.Owners = observe.Owners(a.entries, manager)
	return err
}

// write applies the manifest. If fields must go that planrun does not own alone, it first
// changes the managed fields, and nothing else, so that a workload rolls out only once.
func (a *attempt) write(ctx context.Context) (metav1.Object, error) {
	if a.live != nil && a.edit.Empties(a.live.Object, a.gone) {
		return a.replaceAndApply(ctx)
	}
	if a.live != nil {
		if seized := observe.Seize(a.entries, a.Client.FieldManager(), a.Kind.GroupVersion().String(), a.gone); seized != nil {
			a.entries, a.rewritten = seized, true
		}
	}
	if a.rewritten && a.dryRun {
		return a.replace(ctx, a.edit.Merged(a.live.Object, a.gone), true)
	}
	if a.rewritten {
		live, err := api.Whole().Decode(a.patch(ctx, a.Object, a.Version, api.Whole().Accept(), false, step{"add", managedFields, a.entries}))
		if apierrors.IsNotFound(err) {
			err = apierrors.NewConflict(schema.GroupResource{Group: a.Kind.Group, Resource: a.Kind.Plural}, a.ID.Name, err)
		}
		if err != nil {
			return nil, err
		}
		a.live, a.Version, a.rewritten = live, live.GetResourceVersion(), false
	}
	if a.whole {
		return api.Whole().Decode(a.send(ctx, a.Object, a.edit.Desired, api.Whole().Accept(), a.dryRun))
	}
	return api.Metadata().Decode(a.send(ctx, a.Object, a.edit.Desired, api.Metadata().Accept(), a.dryRun))
}

// replaceAndApply is for a valid result that the server's own merge cannot reach. A patch
// makes the change, and the apply then only settles who owns what.
func (a *attempt) replaceAndApply(ctx context.Context) (metav1.Object, error) {
	live, err := a.replace(ctx, a.edit.Merged(a.live.Object, a.gone), a.dryRun)
	if err != nil || a.dryRun {
		return live, err
	}
	a.entries = observe.Disown(live.GetManagedFields(), a.Client.FieldManager(), a.gone)
	a.live, a.Version, a.gone, a.rewritten = live, live.GetResourceVersion(), smd.NewSet(), true
	return a.write(ctx)
}

// replace gives the live object that content. It is a patch, since planrun needs no right to update.
func (a *attempt) replace(ctx context.Context, content map[string]any, dryRun bool) (api.Object, error) {
	var steps []step
	// Field by field, so that a dry run can leave the resourceVersion as it finds it.
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		steps = append(steps, setOrRemove("/metadata/"+name, fields.Map(a.live.Object).Get("metadata", name), fields.Map(content).Get("metadata", name))...)
	}
	for _, name := range lo.Union(slices.Sorted(maps.Keys(content)), slices.Sorted(maps.Keys(a.live.Object))) {
		if name != "metadata" && name != "status" {
			steps = append(steps, setOrRemove("/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(name), a.live.Object[name], content[name])...)
		}
	}
	if len(a.entries) > 0 {
		steps = append(steps, step{"add", managedFields, a.entries})
	}
	return api.Whole().Decode(a.patch(ctx, a.Object, a.Version, api.Whole().Accept(), dryRun, steps...))
}

func setOrRemove(pointer string, before, after any) []step {
	switch {
	case after != nil:
		return []step{{"add", pointer, after}}
	case before != nil:
		return []step{{Op: "remove", Path: pointer}}
	}
	return nil
}

// check compares the server's answer with the intent. A value that stays as it was is no miss
// if a new object would get it too: a default may equal it, and a webhook may rewrite both alike.
func (a *attempt) check(ctx context.Context, reply api.Object) error {
	if !slices.ContainsFunc(a.Earlier, func(r *resource.Resource) bool { return r != a.Resource }) || len(a.edit.Missed(reply.Object, a.gone, nil)) == 0 {
		return nil
	}
	if fresh := a.asNew(ctx, a.edit.Desired); fresh != nil {
		if missed := a.edit.Missed(reply.Object, a.gone, fresh); len(missed) > 0 {
			return refusal(fmt.Sprintf("the server accepted the write, but left %s as before; an admission webhook may be putting it back",
				strings.Join(missed, ", ")))
		}
	}
	return nil
}

// asNew gives what the server would make of a body under another name, or nil if no second object of its like can be created.
func (a *attempt) asNew(ctx context.Context, body map[string]any) map[string]any {
	probe := maps.Clone(body)
	probe["apiVersion"] = a.Kind.GroupVersion().String()
	metadata := ownChild(probe, "metadata")
	metadata["name"], metadata["generateName"] = nil, a.ID.Name[:min(len(a.ID.Name), 40)]
	fresh, _ := a.tryCreate(ctx, a.Object, probe)
	return lo.FromPtr(fresh).Object
}
