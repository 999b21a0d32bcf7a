package builder

import (
	"slices"
	"strconv"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// handover passes what only one object may have, such as a node port, from an
// object that leaves or changes to another one.
type handover struct {
	giver, taker *object
	holdings     []reconcile.Holding
	// held is the giver's manifest with those holdings, and leaves is set if the plan prunes the giver.
	held   *resource.Resource
	leaves bool
	// number tells apart the handovers of one giver, from 1.
	number int
	// released is the vertex at which the giver has let go, or none.
	released int
}

// scheduled reports whether it is the scheduler that finds an object's holdings taken, and so only after the write.
func scheduled(id resource.ID) bool { return reconcile.Rivals(id) == reconcile.Workloads }

func holdingsOf(r *resource.Resource) []reconcile.Holding {
	return reconcile.Holdings(r.ID, r.Object.Object)
}

// findHandovers pairs what the wanted objects newly need with the objects that give it up.
func findHandovers(r *run, inv *inventory, doomed []*node) {
	type offer struct {
		giver *object
		held  *resource.Resource
	}
	type key struct {
		rivals string
		reconcile.Holding
	}
	offers, leaves := map[key][]offer{}, map[*object]bool{}
	give := func(o *object, held *resource.Resource, keeps []reconcile.Holding) {
		for _, h := range lo.Without(holdingsOf(held), keeps...) {
			if k := (key{reconcile.Rivals(o.ID), h}); !slices.ContainsFunc(offers[k], func(f offer) bool { return f.giver == o }) {
				offers[k] = append(offers[k], offer{o, held})
			}
		}
	}
	for _, n := range doomed {
		if leaves[n.object] = true; reconcile.Rivals(n.ID) != "" {
			give(n.object, withLiveSpec(n.object), nil)
		}
	}
	for _, o := range inv.objects {
		for _, before := range o.earlier {
			// A workload that stays frees its ports by its own rollout, for which the scheduler waits.
			if before != o.Resource && reconcile.Rivals(o.ID) != "" && !scheduled(o.ID) && !o.leftAsItIs() && !o.isHook() {
				give(o, before, holdingsOf(o.Resource))
			}
		}
	}
	for _, taker := range inv.objects {
		if len(offers) == 0 || len(taker.nodes) == 0 || !managed(taker.Policy) {
			continue
		}
		for _, h := range holdingsOf(taker.Resource) {
			hasIt := r.trusted && len(taker.earlier) > 0 && slices.Contains(holdingsOf(taker.earlier[0]), h)
			for _, f := range lo.Ternary(hasIt, nil, offers[key{reconcile.Rivals(taker.ID), h}]) {
				pass, begun := lo.Find(taker.handovers, func(p *handover) bool { return p.giver == f.giver })
				if !begun {
					pass = &handover{giver: f.giver, taker: taker, held: f.held, leaves: leaves[f.giver], number: len(f.giver.handovers) + 1, released: none}
					taker.handovers, f.giver.handovers = append(taker.handovers, pass), append(f.giver.handovers, pass)
				}
				pass.holdings = append(pass.holdings, h)
			}
		}
	}
}

// withLiveSpec gives the manifest of an object that leaves, with all that the server has allocated to it.
func withLiveSpec(o *object) *resource.Resource {
	if o.live.Object == nil {
		return o.Resource
	}
	held := *o.Resource
	held.Object = &unstructured.Unstructured{Object: lo.Assign(o.Object.Object, map[string]any{"spec": o.live.Object.Object["spec"]})}
	return &held
}

// letGo adds to the node's chain the steps by which objects let go of what is handed over.
// Of a giver and a taker, the one that is placed first has them in its chain.
func (st steps) letGo(n *node) (reason string) {
	for _, h := range n.handovers {
		if h.released != none {
			continue
		}
		why := h.taker.ID.String() + " needs the " + h.holdings[0].What + " of " + h.giver.ID.String()
		// After a failed run, a giver that stays may have let go already.
		certain := (h.leaves || st.trusted) && slices.ContainsFunc(h.holdings, func(h reconcile.Holding) bool { return h.Certain })
		step := func(kind operation.Kind) operation.Operation {
			op := h.giver.operation(kind, "", n.phase)
			op.ID = operation.ID("", string(kind)+":hand-over"+lo.Ternary(h.number > 1, "-"+strconv.Itoa(h.number), ""), h.giver.ID)
			op.For, op.Manifest, op.If = h.taker.ID, h.held, lo.Ternary(certain, "", operation.IfInTheWay)
			return op
		}
		// An interim manifest leaves out all that the giver hands over, so that one does not undo another.
		all := lo.FlatMap(h.giver.handovers, func(p *handover, _ int) []reconcile.Holding { return lo.Ternary(p.giver == h.giver, p.holdings, nil) })
		switch interim, possible := reconcile.LetGo(h.held, all); {
		case h.leaves:
			for _, kind := range []operation.Kind{operation.Delete, operation.TrackAbsence} {
				op := step(kind)
				op.Cause, op.UID = operation.CausePrune, h.giver.live.UID
				h.released = st.then(n, op, why)
			}
			h.giver.exists = !certain
		case possible:
			op := step(operation.Update)
			op.Manifest, op.Earlier = interim, []*resource.Resource{h.held}
			h.released = st.then(n, op, why)
		default:
			continue
		}
		reason = why
	}
	return reason
}

// vacate lets outgoing workloads go once the scheduler has found no node for a pod that needs their host port.
func (st steps) vacate(n *node) {
	if slices.ContainsFunc(n.handovers, func(h *handover) bool { return h.released == none }) {
		st.then(n, n.step(operation.TrackPlacement, ""), "only its pods can tell whether a host port is in the way")
		st.letGo(n)
	}
}

// afterLetGo orders the node's write after the steps that the other side of a handover has in its chain.
func (st steps) afterLetGo(n *node) {
	for _, h := range n.handovers {
		st.connect(h.released, n.write, rankEssential, why{
			reason: h.taker.ID.String() + " needs the " + h.holdings[0].What + " of " + h.giver.ID.String(), origin: plan.Inferred, source: h.taker.Source,
		})
	}
}

// giveBack undoes, in a failure plan, each handover to an object that does not work.
func (sq *sequence) giveBack(p *plan.Plan, past pastRun) {
	var releases, returns []int
	planned := map[string]bool{}
	add := func(to *[]int, op operation.Operation, verb string, effect plan.Effect, reason string) {
		op.ID, op.Resource, op.Phase = operation.ID("", string(op.Kind)+":"+verb, op.Manifest.ID), op.Manifest.ID, operation.PhaseCleanup
		if planned[op.ID] {
			return
		}
		planned[op.ID], *to = true, append(*to, sq.add(op))
		if effect != "" {
			sq.order.leftovers = append(sq.order.leftovers, &object{Resource: op.Manifest, effect: effect, reason: reason})
		}
	}
	for _, op := range p.Operations {
		if op.For == (resource.ID{}) || op.Kind != operation.Delete && op.Kind != operation.Update {
			continue
		}
		taker, giver := past.turnOf(op.For), past.turnOf(op.Resource)
		gave := past.letGo[op.ID] || op.Kind == operation.Update && giver != nil && giver.write == plan.Succeeded
		if !gave || taker == nil || taker.succeeded() && (scheduled(op.For) || !past.lacksBackend(taker)) {
			continue
		}
		back, effect := operation.Operation{Kind: operation.Create, Manifest: op.Manifest}, plan.Created
		if op.Kind == operation.Update {
			back, effect = operation.Operation{Kind: operation.Update, Manifest: op.Earlier[0]}, plan.Updated
		}
		if taker.write == plan.Succeeded || taker.write == plan.Cancelled {
			release := operation.Operation{Kind: operation.Delete, Manifest: taker.manifest, Cause: operation.CauseCleanup, For: op.Resource}
			// A broken workload may never replace its pods, so a new one is deleted.
			if interim, possible := reconcile.LetGo(taker.manifest, holdingsOf(back.Manifest)); possible && (!scheduled(op.For) || !taker.creates) {
				release = operation.Operation{Kind: operation.Update, Manifest: interim, Earlier: []*resource.Resource{taker.manifest}, For: op.Resource}
			} else if scheduled(op.For) && !taker.creates && len(taker.earlier) > 0 {
				release = operation.Operation{Kind: operation.Update, Manifest: lo.LastOrEmpty(taker.earlier), Earlier: []*resource.Resource{taker.manifest}, For: op.Resource}
			} else if !taker.creates {
				continue
			}
			add(&releases, release, "hand-back", "", "")
		}
		add(&returns, back, "take-back", effect, "it gets back what it had handed over to "+op.For.String())
	}
	for _, v := range returns {
		sq.gather(releases, v, "only one object may have it")
	}
}

func (past *pastRun) turnOf(id resource.ID) *turn {
	for _, event := range []resource.Event{"", resource.Sync} {
		if t := past.turns[hookKey{id, event}]; t != nil {
			return t
		}
	}
	return nil
}

// lacksBackend reports whether a workload that the run was to create, and that the taker may lead to, has not become ready.
func (past *pastRun) lacksBackend(taker *turn) bool {
	selector, _, _ := unstructured.NestedStringMap(taker.manifest.Object.Object, "spec", "selector")
	return lo.SomeBy(lo.Values(past.turns), func(t *turn) bool {
		podLabels := lo.MapValues(fields.Map(t.manifest.Object.Object).Map("spec", "template", "metadata", "labels"), func(v any, _ string) string {
			text, _ := v.(string)
			return text
		})
		return t.creates && t.works() && !t.manifest.ID.RunsOnce() && !t.succeeded() && (t.write != plan.Succeeded || t.wait != "" && !t.background) &&
			labels.SelectorFromSet(selector).Matches(labels.Set(podLabels))
	})
}
