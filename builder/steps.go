package builder

import (
	"cmp"
	"slices"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// steps turns what is decided about a node into its own chain of operations.
type steps struct {
	*run
	*graph
}

// operation describes a step on the object, as it is at this point of the plan.
func (o *object) operation(kind operation.Kind, event resource.Event, phase operation.Phase) operation.Operation {
	op := operation.Operation{ID: operation.ID(event, string(kind), o.ID), Kind: kind, Resource: o.ID, Phase: phase, Hook: event, Manifest: o.At(event)}
	if o.observed {
		op.UID, op.ResourceVersion = o.live.UID, o.live.ResourceVersion
	}
	return op
}

// step is [object.operation] in the node's own turn. A condition becomes part of the id.
func (n *node) step(kind operation.Kind, condition operation.Condition) operation.Operation {
	op := n.operation(kind, n.event, n.phase)
	if op.If = condition; condition != "" {
		op.ID = operation.ID(n.event, string(kind)+":"+string(condition), n.ID)
	}
	return op
}

// place adds the operations of one node.
func (st steps) place(n *node) {
	switch {
	case n.idle:
	case n.Policy.AwaitOnly:
		op := n.step(operation.TrackPresence, "")
		op.Hook = ""
		n.write = st.then(n, op, "")
	case n.event != "":
		st.runHook(n)
	case n.home && n.nodes[0] == n:
		st.track(n)
	default:
		st.apply(n)
	}
	if n.write == none && (n.present || n.declared && n.first == none) {
		st.standIn(n)
	}
}

// standIn gives a node that writes nothing a vertex in place of the write, so that
// a declared order passes through it, and its cycles do not depend on the cluster.
func (st steps) standIn(n *node) {
	n.write = st.barrier(operation.ID(n.event, "present", n.ID), n.ID.String()+" needs no write", n.phase)
	switch {
	case n.first != none:
		st.connect(n.write, n.first, hard, structural("exists before it is ready"))
	case n.ready != none:
		st.connect(n.ready, n.write, hard, structural("has ended"))
		fallthrough
	default:
		n.ready, n.done = n.write, n.write
	}
	if n.first = n.write; n.done == none {
		n.done = n.write
	}
}

// apply brings an ordinary resource to its manifest.
func (st steps) apply(n *node) {
	d := st.decide(n.object)
	if d.Refusal != "" {
		st.refuse(n.object, "%s", d.Refusal)
	}
	n.report(d.Effect, d.Reason)
	switch d.Step {
	case reconcile.Nothing:
	case reconcile.Leave:
		st.track(n)
		if reconcile.Expires(n.Resource) && len(n.nodes) == 1 {
			n.first = none // looked at straight away, before its time is up
		}
	case reconcile.Recreate:
		st.makeRoom(n, "")
		fallthrough
	default:
		st.write(n, d.OrRecreate)
	}
}

// write creates or updates the node's object, and waits for it.
func (st steps) write(n *node, orRecreate bool) {
	const nameIsFree = "the name is free once the old object is gone"
	op, reason := n.step(operation.Create, ""), nameIsFree
	if n.exists {
		op = n.step(operation.Update, "")
		op.Earlier = n.earlier
	}
	if !scheduled(n.ID) {
		reason = cmp.Or(st.letGo(n), reason)
	}
	op.Adopt = n.adopt && n.observed
	// Only --adopt consents to losing the fields that another tool has written.
	adopting := op.Adopt && st.in.Adopt
	if n.observed && (n.live.EarlierDeploy || adopting && n.live.OtherTool) {
		takeOver := n.step(operation.TakeOver, "")
		takeOver.Adopt, reason = adopting, "an apply removes only the fields that planrun owns"
		st.then(n, takeOver, "")
	}
	n.write = st.then(n, op, reason)
	if !scheduled(n.ID) {
		st.afterLetGo(n)
	}
	if orRecreate {
		st.makeRoom(n, operation.IfImmutable)
		n.write = st.then(n, n.step(operation.Create, operation.IfImmutable), nameIsFree)
	}
	if op.Kind == operation.Update && st.mayBeBlocked(n) {
		st.then(n, n.step(operation.Unblock, operation.IfBlocked), "the new revision tells which pods are abandoned")
	}
	n.exists, n.observed, n.written = true, false, true
	st.track(n)
}

// mayBeBlocked reports whether the node is a StatefulSet whose last rollout may have stopped at a broken pod.
func (st steps) mayBeBlocked(n *node) bool {
	abandons := st.action == resource.Rollback || st.newest.Status == release.Failed || st.newest.Status.Pending()
	return abandons && n.ID.Group == "apps" && n.ID.Kind == "StatefulSet" &&
		fields.Map(n.Object.Object).Text("spec", "updateStrategy", "type") != "OnDelete"
}

// makeRoom deletes the node's object so that it can be created anew. Work under way ends first.
func (st steps) makeRoom(n *node, condition operation.Condition) {
	if st.underWay(n.object) && !n.settles && !n.leaving() {
		op := n.step(operation.TrackReadiness, condition)
		op.ID, op.Settle = operation.ID(n.event, "settle:recreate", n.ID), true
		st.then(n, op, "the update is tried first")
	}
	st.deletion(n, operation.CauseRecreate, n.phase, condition)
}

// underWay reports whether the live object is work that may be running, and must not be cut short.
func (r *run) underWay(o *object) bool {
	work := reconcile.IsJob(o.ID) || o.ID.RunsOnce() && o.isHook()
	return work && o.observed && !o.live.Ended && !r.guard.Allows(o.ID)
}

// deletion appends delete and track-absence to a node's chain. An object that is
// on its way out already is only waited for.
func (st steps) deletion(n *node, cause operation.Cause, phase operation.Phase, condition operation.Condition) {
	for _, kind := range []operation.Kind{operation.Delete, operation.TrackAbsence} {
		if kind == operation.Delete && n.leaving() {
			continue
		}
		op, reason := n.operation(kind, n.event, phase), "deleted before it is gone"
		op.If, op.Cause = condition, cause
		if kind == operation.Delete {
			op.Adopt, reason = n.adopt && n.observed, "it is deleted only once nothing else will do"
		}
		if cause == operation.CauseRecreate || cause == operation.CauseCleanup {
			op.ID = operation.ID(n.event, string(kind)+":"+string(cause), n.ID)
		}
		st.then(n, op, reason)
	}
	n.exists, n.observed = false, false
}

func (st steps) track(n *node) {
	tracking := n.manifest().Policy.Tracking
	skip := !n.awaited && (!n.manifest().Awaited() || slices.ContainsFunc(st.in.SkipWait, n.matches))
	background := tracking.NonBlocking && !n.required && !n.awaited
	// Work that nobody waits for is never known to have succeeded. A chart's other hooks are cleaned up all the same.
	n.finished = !skip && !background || n.Rendered != nil && n.serial() && !n.ID.RunsOnce() || !n.ID.RunsOnce() && !refs.RunsPods(n.Resource)
	if skip {
		return
	}
	if scheduled(n.ID) && n.written && !background {
		st.vacate(n)
	}
	op := n.step(operation.TrackReadiness, "")
	op.Background = background
	st.then(n, op, "written before it is ready")
	if n.mayBeUnbound {
		n.done = n.write
	}
}
