// Package reconcile decides what happens to one object, and why, from what was
// deployed, what is wanted and what is live: first whether it is written at all,
// and then, as an [Edit], what becomes of each field. It is pure.
package reconcile

import (
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Previous is what the newest revision says of the object.
type Previous struct {
	// Entry is nil if the revision does not have the object, or Helm made it.
	Entry *release.Entry
	// Manifests are those that may have been applied to the live object.
	Manifests []*resource.Resource
	// Trusted is set if the revision is deployed, and so describes what is live.
	Trusted bool
	// Repeat is set if the run applies that very revision again, and makes no new one.
	Repeat bool
	// Resumed is set if the run takes up that revision's own, which was killed or interrupted.
	Resumed bool
}

// Desired is the manifest that the run applies.
type Desired struct {
	*resource.Resource
	Digest string
	// Rerun asks for work that has ended, and has been removed, to be done again.
	Rerun bool
	// Restore is set if the manifest is an earlier revision's, which nobody can edit.
	Restore bool
}

// Live is the object in the cluster, at the point of the plan at which it has its turn.
type Live struct {
	resource.Live
	Exists bool
	// Touched is set if an earlier step of the plan writes or deletes it, so that Live is out of date.
	Touched bool
	// Immutable is the server's refusal of the update, if a dry run has been made.
	Immutable string
	// Pinned is the guard's reason against deleting it, and Narrows that against updating it.
	Pinned, Narrows string
}

// Step is how the object is brought to its manifest.
type Step int

// The steps.
const (
	// Nothing leaves a missing object missing.
	Nothing Step = iota
	// Leave only waits for the object.
	Leave
	Create
	Update
	// Recreate deletes the object, or waits for a deletion under way, and creates it.
	Recreate
)

// Writes reports whether the step changes the cluster.
func (s Step) Writes() bool { return s >= Create }

// Decision is what happens to an object.
type Decision struct {
	Step   Step
	Effect plan.Effect
	Reason string
	// OrRecreate lets an update that the server refuses for an immutable field become a recreation.
	OrRecreate bool
	// Refusal says why the object cannot be brought to its manifest at all.
	Refusal string
}

// Object decides about one ordinary resource.
func Object(previous Previous, desired Desired, live Live) Decision {
	c := comparison{previous, desired, live}
	var d Decision
	if live.Exists && (live.Touched || !live.Deleting) {
		d = c.present()
	} else {
		d = c.absent()
	}
	// With the manifest as it was when the object was last written, only drift is left as a cause.
	switch repair := previous.Repeat || previous.Trusted && c.writtenAsWanted(); {
	case d.Step == Update && repair && d.Reason == "":
		d.Effect, d.Reason = plan.Repaired, "the live object was changed"
	case d.Step == Update && c.intact():
		// After a failed revision the record may be wrong, so the object is written all the same.
		d.Effect, d.Reason = plan.Unchanged, "it is applied again, with the same content"
	case d.Step == Create && previous.Repeat:
		d.Effect, d.Reason = plan.Repaired, "the live object is gone"
	}
	return d
}

type comparison struct {
	previous Previous
	desired  Desired
	live     Live
}

func (c comparison) absent() Decision {
	policy := c.desired.Policy
	done := c.previous.Repeat || c.writtenAsWanted() && !c.desired.Rerun && (policy.Recreate != resource.RecreateAlways || c.previous.Resumed)
	switch {
	case Expires(c.desired.Resource) && done, policy.Cleanup.Succeeded && c.previous.Repeat:
		return Decision{Step: Nothing, Effect: plan.Unchanged, Reason: "it ran and was removed, as its manifest asks"}
	case policy.UpdateOnly:
		return Decision{Step: Nothing, Effect: plan.Unchanged, Reason: "it is updated and never created"}
	case c.live.Exists:
		return Decision{Step: Recreate, Effect: plan.Recreated, Reason: "it is being deleted"}
	}
	return Decision{Step: Create, Effect: plan.Created}
}

func (c comparison) present() Decision {
	policy, live := c.desired.Policy, c.live
	// A Job that is known to have succeeded needs no deployed revision to vouch for it.
	unchanged := c.intact() && (c.previous.Trusted || c.desired.ID.RunsOnce())
	replace := policy.Recreate == resource.RecreateAlways && (!c.previous.Repeat && !c.previous.Resumed || !unchanged) ||
		policy.Recreate == resource.RecreateOnChange && c.changed()
	switch {
	case policy.CreateOnly:
		return leave("it is created and never updated")
	case !live.Touched && live.Marks().Frozen:
		return leave("the live object is marked to be left alone")
	case replace && live.Pinned == "":
		return Decision{Step: Recreate, Effect: plan.Recreated, Reason: "its policy replaces it instead of updating it"}
	case unchanged:
		return leave("")
	case live.Narrows != "" && c.desired.Restore:
		return Decision{Step: Leave, Effect: plan.Kept, Reason: "it is left as it is: " + live.Narrows}
	case live.Narrows != "":
		return Decision{Step: Leave, Refusal: live.Narrows}
	case live.Immutable != "":
		return c.mustRecreate(live.Immutable)
	case c.stuck() != "":
		return c.mustRecreate(c.stuck())
	case !live.Touched && live.Ended && asksForMore(c.desired.Object, live.Object):
		return c.mustRecreate("it has ended, and its manifest now asks for more or allows more")
	case replace:
		return Decision{Step: Update, Effect: plan.Updated, Reason: "not recreated: " + live.Pinned}
	}
	return Decision{Step: Update, Effect: plan.Updated, OrRecreate: policy.Recreate != "" && live.Pinned == ""}
}

func leave(reason string) Decision {
	return Decision{Step: Leave, Effect: plan.Unchanged, Reason: reason}
}

// stuck says why the server would accept the update and ignore it, if the deployed manifest alone shows that.
func (c comparison) stuck() string {
	if !c.previous.Trusted || c.live.Touched || len(c.previous.Manifests) != 1 || c.desired.ID.Kind != "Service" {
		return ""
	}
	before := Body(c.previous.Manifests[0])
	edit := Edit{ID: c.desired.ID, Desired: Body(c.desired.Resource), Earlier: []map[string]any{before}}
	return edit.Sticks(before, edit.Leaving(before))
}

// mustRecreate decides about a change that cannot be made in place.
func (c comparison) mustRecreate(why string) Decision {
	switch {
	case c.desired.Policy.Recreate == "":
		return Decision{Step: Leave, Refusal: why + ". The annotation planrun.dev/recreate: if-immutable lets it be deleted and created anew"}
	case c.live.Pinned != "":
		return Decision{Step: Leave, Refusal: why + ". It cannot be recreated: " + c.live.Pinned}
	}
	return Decision{Step: Recreate, Effect: plan.Recreated, Reason: why}
}

// writtenAsWanted reports whether planrun has written the object from this very manifest, with success.
func (c comparison) writtenAsWanted() bool {
	entry := c.previous.Entry
	return entry != nil && entry.UID != "" && entry.Digest == c.desired.Digest
}

// intact reports whether the live object is still what that write made it.
func (c comparison) intact() bool {
	entry, live := c.previous.Entry, c.live
	return c.writtenAsWanted() && !live.Touched && entry.UID == live.UID &&
		(entry.Fields == live.Fields && !live.Drifted || c.desired.Policy.KeepDrift || live.Marks().KeepDrift)
}

// changed reports whether the manifest or the live object is known to differ from
// the last write. After a failed revision or one of Helm's that may not be known,
// and an update is tried first.
func (c comparison) changed() bool {
	entry := c.previous.Entry
	return entry != nil && (entry.Digest != c.desired.Digest || c.previous.Trusted && !c.intact())
}
