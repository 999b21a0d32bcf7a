package watch

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// operators knows which controllers of custom kinds a plan is still bringing up.
type operators struct {
	mu sync.Mutex
	// byKind is worked out on first use, so that a plan without custom objects does not pay for it.
	byKind func() map[schema.GroupKind][]resource.ID
	// pending holds the workloads that the plan writes and whose wait has not ended.
	pending map[resource.ID]bool
	// waits counts the waits for pods that are under way.
	waits int
}

// Expect tells the waiter the operations of the plan that is about to run. A
// custom object's time to get a status then starts when its operator is up.
func (wr *Waiter) Expect(ops []operation.Operation) {
	var manifests []*resource.Resource
	seen, written, pending := map[resource.ID]bool{}, map[resource.ID]bool{}, map[resource.ID]bool{}
	if !slices.ContainsFunc(ops, func(op operation.Operation) bool { return track.MayOwn(op.Resource.GroupKind()) }) {
		ops = nil
	}
	for _, op := range ops {
		if op.Manifest != nil && op.Manifest.Object != nil && !seen[op.Resource] {
			seen[op.Resource], manifests = true, append(manifests, op.Manifest)
		}
		written[op.Resource] = written[op.Resource] || op.Writes() || op.CreatesHome()
	}
	for _, op := range ops {
		if op.Kind != operation.TrackReadiness || op.Background || op.Settle || !written[op.Resource] {
			continue
		}
		pending[op.Resource] = true
		// The watches open before the write, and so see all that an operator makes of it.
		// Where the Namespace is new, the right to look into it may be too.
		if namespace := op.Resource.Namespace; track.MayOwn(op.Resource.GroupKind()) && !written[resource.ID{Kind: "Namespace", Name: namespace}] {
			wr.Hub.ownersIn(namespace).Start()
		}
	}
	wr.operators.mu.Lock()
	defer wr.operators.mu.Unlock()
	wr.operators.pending = pending
	wr.operators.byKind = sync.OnceValue(func() map[schema.GroupKind][]resource.ID { return refs.Operators(manifests) })
}

// enter counts a wait for a workload, until done is called.
func (o *operators) enter(id resource.ID) (done func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waits++
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.waits--
		delete(o.pending, id)
	}
}

// awaited reports whether the plan has yet to bring up a kind's operator, and whether it
// is at work on that. While no pods are waited for, the operator comes after the object.
func (o *operators) awaited(kind schema.GroupKind) (pending, starting bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) == 0 || !track.MayOwn(kind) {
		return false, false
	}
	pending = slices.ContainsFunc(o.byKind()[kind], func(id resource.ID) bool { return o.pending[id] })
	return pending, pending && o.waits > 0
}
