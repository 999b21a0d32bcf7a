package observe

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Hash gives [resource.Live.Fields] of the object that a manifest describes.
func (o *Observation) Hash(r *resource.Resource, object metav1.Object) string {
	return o.hash(r, object, o.LeftAlone(r))
}

func (o *Observation) hash(r *resource.Resource, object metav1.Object, leftAlone []fields.Path) string {
	if whole, ok := object.(api.Object); ok && len(leftAlone) == 0 {
		return hashWhole(whole, o.client.FieldManager())
	}
	return hashFields(object.GetManagedFields(), o.client.FieldManager(), fields.Pin(leftAlone, r.Object.Object))
}

// Stamp gives [release.Entry.Stamp].
func Stamp(id resource.ID, object metav1.Object) string {
	switch {
	case object.GetGeneration() > 0:
		return strconv.FormatInt(object.GetGeneration(), 10)
	case id.Group == "" && id.Kind == "Service":
		return object.GetResourceVersion()
	}
	return ""
}

// Whole returns an object if more than its metadata has been read, or else nil.
func (o *Observation) Whole(id resource.ID) api.Object { return o.whole[id] }

// Deepen reads whole the few objects whose metadata is not enough: those that may have
// drifted with their managed fields unchanged, and those that leave with something
// that a wanted object may need. recorded is the newest revision's state, or nil.
func (o *Observation) Deepen(ctx context.Context, wanted, previous []resource.Resource, recorded *release.State) error {
	o.Expect(wanted)
	o.recorded = lo.KeyBy(lo.FromPtr(recorded).Objects, func(e release.Entry) resource.ID { return e.ID })
	needed := lo.Filter(wanted, func(_ resource.Resource, i int) bool { return o.doubtful(&wanted[i]) })
	if len(previous) > 0 {
		stays, hasHolders := map[resource.ID]bool{}, map[string]bool{}
		for _, r := range wanted {
			rivals := reconcile.Rivals(r.ID)
			stays[r.ID], hasHolders[rivals] = true, hasHolders[rivals] || len(reconcile.Holdings(r.ID, r.Object.Object)) > 0
		}
		needed = append(needed, lo.Filter(previous, func(r resource.Resource, _ int) bool {
			return !stays[r.ID] && hasHolders[reconcile.Rivals(r.ID)] && o.objects[r.ID] != nil
		})...)
	}
	objects, err := Read(ctx, o.client, api.Whole(), Label(o.release), needed)
	maps.Copy(o.whole, objects)
	return err
}

// doubtful reports whether an object may have drifted in a way that takes no field
// from planrun, or may have lost fields to its operator without any drift.
func (o *Observation) doubtful(r *resource.Resource) bool {
	live, entry := o.objects[r.ID], o.recorded[r.ID]
	switch {
	case live == nil || entry.UID != live.UID || r.ID.RunsOnce():
		return false
	case r.ID.GroupKind() == api.SecretKind.GroupKind():
		return slices.ContainsFunc(live.ManagedFields, appliesStringData)
	case entry.Stamp == Stamp(r.ID, live):
		return false
	case !fields.Builtin(r.ID.Group) && o.Hash(r, live) != entry.Fields:
		return true
	}
	return o.Scaling(r).Autoscaled || reconcile.Ordered(r.Object.Object, Owners(live.ManagedFields, o.client.FieldManager()))
}

// compare fills in what tells of a wanted object's drift.
func (o *Observation) compare(r *resource.Resource, live *resource.Live) {
	object, recorded := o.objects[r.ID], o.recorded[r.ID].Fields
	// Older records have a hash that covers the placeholders too.
	if live.Fields = o.Hash(r, object); recorded != "" && live.Fields != recorded && o.hash(r, object, reconcile.Ceded(r, o.Scaling(r))) == recorded {
		live.Fields = recorded
	}
	if whole := o.whole[r.ID]; whole != nil && !r.ID.RunsOnce() {
		owners := Owners(whole.GetManagedFields(), o.client.FieldManager())
		live.Drifted = reconcile.Drifted(r, o.Scaling(r), whole.Object, owners)
		if recorded != "" && live.Fields != recorded && !fields.Builtin(r.ID.Group) && reconcile.Respelt(r, o.Scaling(r), whole.Object, owners) {
			live.Fields = recorded
		}
	}
	if authored := reconcile.AuthoredManager(r); authored != "" && authored != object.Labels[marks.ManagedBy] {
		live.Drifted = live.Drifted || o.Selectors().Lose(r, marks.ManagedBy, marks.ManagedByValue)
	}
}
