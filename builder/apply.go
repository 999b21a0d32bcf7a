package builder

import (
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// operation describes a step on the object, as it is at this point of the plan.
func (o *object) operation(kind operation.Kind, event resource.Event, phase operation.Phase) operation.Operation {
	op := operation.Operation{ID: operationID(event, string(kind), o.ID), Kind: kind, Resource: o.ID, Phase: phase, Hook: event, Manifest: o.Resource}
	if o.observed {
		op.UID, op.ResourceVersion = o.live.UID, o.live.ResourceVersion
	}
	return op
}

func (b *builder) phaseOf(n *node) operation.Phase { return b.levels[n.start].stage.phase() }

// then appends an operation to a node's own chain.
func (b *builder) then(n *node, op operation.Operation, reason string) int {
	v := b.add(op)
	b.connect(n.ready, v, hard, structural(reason))
	if n.first == none {
		n.first = v
	}
	n.ready, n.done = v, v
	return v
}

// place adds the operations of one node.
func (b *builder) place(n *node) {
	switch {
	case n.idle:
	case n.Policy.AwaitOnly:
		n.write = b.then(n, n.operation(operation.TrackPresence, "", b.phaseOf(n)), "")
		b.ops[n.write].ID = operationID(n.event, string(operation.TrackPresence), n.ID)
	case n.event != "":
		b.runHook(n)
	default:
		b.apply(n)
	}
	if n.write == none && (n.present || n.declared && n.first == none) {
		b.standIn(n)
	}
}

// standIn gives a node that writes nothing a vertex in place of the write, so that
// a declared order passes through it, and its cycles do not depend on the cluster.
func (b *builder) standIn(n *node) {
	n.write = b.barrier(operationID(n.event, "present", n.ID), n.ID.String()+" needs no write", b.phaseOf(n))
	switch {
	case n.first != none:
		b.connect(n.write, n.first, hard, structural("exists before it is ready"))
	case n.ready != none:
		b.connect(n.ready, n.write, hard, structural("has ended"))
		fallthrough
	default:
		n.ready, n.done = n.write, n.write
	}
	if n.first = n.write; n.done == none {
		n.done = n.write
	}
}

// drifted reports whether a repeat has to write the object.
func (b *builder) drifted(o *object) bool {
	switch {
	case len(o.nodes) == 0 || o.Policy.AwaitOnly:
		return false
	case !o.exists || o.live.Deleting:
		return !o.Policy.Cleanup.Succeeded && !expires(o.Resource)
	}
	return !o.Policy.CreateOnly && !o.intact()
}

// apply brings an ordinary resource to its manifest.
func (b *builder) apply(n *node) {
	o := n.object
	there := o.exists && !o.leaving()
	unchanged := b.trusted && o.intact()
	replace := o.Policy.Recreate == resource.RecreateAlways && (!b.repeat || !unchanged) ||
		o.Policy.Recreate == resource.RecreateOnChange && b.changed(o)
	effect, reason := plan.Updated, ""
	switch {
	case !there && b.repeat && !b.drifted(o):
		o.report(plan.Unchanged, "it ran and was removed, as its manifest asks")
		return
	case !there && o.exists:
		effect, reason = plan.Recreated, "it is being deleted"
		b.deletion(n, operation.CauseRecreate, b.phaseOf(n))
	case !there:
		effect = plan.Created
	case o.Policy.CreateOnly:
		b.leave(n, "it is created and never updated")
		return
	case replace && b.spare(o, operation.CauseRecreate) == "":
		effect, reason = plan.Recreated, "its policy replaces it instead of updating it"
		b.deletion(n, operation.CauseRecreate, b.phaseOf(n))
	case unchanged:
		b.leave(n, "")
		return
	case replace:
		reason = "not recreated: " + b.spare(o, operation.CauseRecreate)
	}
	if b.repeat && effect != plan.Recreated || effect == plan.Updated && b.trusted && o.entry != nil && o.entry.UID != "" && o.entry.Digest == o.digest {
		effect, reason = plan.Repaired, "the live object was changed"
		if !there {
			reason = "the live object is gone"
		}
	}
	o.report(effect, reason)
	b.write(n)
}

// leave only waits for an object that needs no write.
func (b *builder) leave(n *node, reason string) {
	n.report(plan.Unchanged, reason)
	b.track(n)
	if expires(n.Resource) && len(n.nodes) == 1 {
		n.first = none // looked at straight away, before its time is up
	}
}

func (b *builder) write(n *node) {
	kind := operation.Create
	if n.exists {
		kind = operation.Update
	}
	op := n.operation(kind, n.event, b.phaseOf(n))
	op.Adopt = n.adopt && n.observed
	n.write = b.then(n, op, "the name is free once the old object is gone")
	n.exists, n.observed, n.written = true, false, true
	b.track(n)
}

func (b *builder) track(n *node) {
	tracking := n.Policy.Tracking
	skip := !n.awaited && (tracking.Disabled || slices.ContainsFunc(b.in.SkipWait, n.matches))
	background := tracking.NonBlocking && !n.required && !n.awaited
	// Work that nobody waits for is never known to have succeeded.
	n.finished = !skip && !background || !runsOnce(n.ID) && !refs.RunsPods(n.Resource)
	if skip {
		return
	}
	op := n.operation(operation.TrackReadiness, n.event, b.phaseOf(n))
	op.Background = background
	b.then(n, op, "written before it is ready")
	if n.mayBeUnbound {
		n.done = n.write
	}
}
