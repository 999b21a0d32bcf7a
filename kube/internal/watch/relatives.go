package watch

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/resource"
)

// widenAfter is how long a custom object may be not ready, with no workload known, before more of the namespace is searched.
const widenAfter = 10 * time.Second

// relatives are the other objects that one wait for a custom object watches: the
// workloads that it owns, and what a canary promotes.
type relatives struct {
	w      *wait
	owners *ownerIndex
	cells  map[resource.ID]lo.Tuple2[*Cell, error]
	pods   map[types.UID]Children
	// widenAt is zero once there is no need to search further.
	widenAt time.Time
	stops   []func()
}

func (r *relatives) close() {
	for _, stop := range r.stops {
		stop()
	}
}

// observe adds the relatives of a custom object to what is seen of it.
func (r *relatives) observe(ctx context.Context, seen *track.Observation) {
	object := seen.Object
	if !track.MayOwn(object.GroupVersionKind().GroupKind()) || object.Object["spec"] == nil && !r.w.Kind.HasStatus {
		return
	}
	if r.owners == nil {
		r.owners, r.widenAt = r.w.Hub.ownersIn(object.GetNamespace()), time.Now().Add(widenAfter)
		r.cells, r.pods = map[resource.ID]lo.Tuple2[*Cell, error]{}, map[types.UID]Children{}
		r.stops = append(r.stops, r.owners.Notify(r.w.signal))
		r.owners.Search(ctx, object)
	}
	found := r.owners.Of(ctx, object)
	if len(found) == 0 && !r.widenAt.IsZero() && (!time.Now().Before(r.widenAt) || r.w.once && !track.Passes(object)) {
		r.owners.Widen(ctx)
		found, r.widenAt = r.owners.Of(ctx, object), time.Time{}
	}
	for _, owned := range found {
		r.widenAt = time.Time{}
		id := resource.ID{Group: owned.Kind.Group, Kind: owned.Kind.Kind, Namespace: owned.Namespace, Name: owned.Name}
		// An owned workload only adds to the object's own status, so one that may not be read is left out.
		if workload, _ := r.live(ctx, id, owned.Kind); workload != nil && workload.GetUID() == owned.UID {
			seen.Owned = append(seen.Owned, track.Owned{Observation: r.workload(ctx, id, workload), Indirect: owned.Indirect, Presumed: owned.Presumed})
		}
	}
	for i, p := range track.Promotions(object) {
		original, originalErr := r.live(ctx, p.Original, builtinKind(p.Original.Group, p.Original.Kind))
		primary, primaryErr := r.live(ctx, p.Primary, builtinKind(p.Primary.Group, p.Primary.Kind))
		seen.Copies = append(seen.Copies, track.Copy{Original: original, Primary: primary, Err: errors.Join(originalErr, primaryErr)})
		if i == 0 && original != nil && track.UnderAnalysis(object) {
			seen.Owned = append(seen.Owned, track.Owned{Observation: r.workload(ctx, p.Original, original)})
		}
	}
}

// live returns an object, or nil if it is gone or being deleted. The first call asks
// the server, since a watch may not have caught up with this run's own writes.
func (r *relatives) live(ctx context.Context, id resource.ID, kind api.Kind) (api.Object, error) {
	if !lo.HasKey(r.cells, id) {
		board := r.w.Hub.Board(kind, id.Namespace)
		cell, err := board.Cell(id.Name, false), board.Open(ctx)
		if err == nil {
			r.stops = append(r.stops, cell.Notify(r.w.signal))
			err = cell.Refresh(ctx)
		}
		r.cells[id] = lo.T2(cell, err)
	}
	cell, err := r.cells[id].Unpack()
	if object, gone := cell.State(""); !gone && object.GetDeletionTimestamp() == nil {
		return object, err
	}
	return nil, err
}

// workload returns what is known of a workload, and starts to watch its pods.
func (r *relatives) workload(ctx context.Context, id resource.ID, object api.Object) track.Observation {
	children, watched := r.pods[object.GetUID()]
	if !watched {
		// The watches last for the run, so a second wait uses those of the first.
		shared, _ := r.w.ownedPods.LoadOrStore(object.GetUID(), r.w.Hub.Children([]Family{FamilyOf(id, object)})[0])
		children, _ = shared.(Children)
		r.pods[object.GetUID()], r.stops = children, append(r.stops, children.Notify(r.w.signal))
		_ = children.Open(ctx) // Without its pods a workload is judged by its own status.
	}
	return r.w.observation(object, children)
}
