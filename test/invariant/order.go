package invariant

import (
	"maps"
	"slices"

	"github.com/planrun/planrun/resource"
)

// inOrder judges the runs that had the release to themselves; of rivals it is not known who wrote.
func (j *judge) inOrder() {
	for _, r := range j.runs {
		if j.alone(r) {
			j.order(r, r.After, "ready", mayBeReady)
			j.order(r, r.AfterPresent, "present", func(*version) bool { return true })
		}
	}
}

func (j *judge) order(r *Run, order map[resource.ID][]resource.ID, state string, holds func(*version) bool) {
	end := j.intentEnds(r)
	for _, id := range slices.SortedFunc(maps.Keys(order), resource.ID.Compare) {
		o := j.find(id)
		// Only the first write: later ones may be a controller's, or the hook's second event.
		writes := j.writes(o, r.from, end)
		if len(writes) == 0 || j.claimed(o, writes[0].revision) == excused {
			continue
		}
		written := writes[0].revision
		for _, needed := range order[id] {
			dependency := j.find(needed)
			if j.claimed(dependency, end) == excused {
				continue
			}
			if !j.heldSinceWrite(dependency, r.from, written, holds) {
				j.report(InOrder, "%s was written at resourceVersion %d, before %s was %s", id, written, needed, state)
			} else if later := j.writes(dependency, r.from, end); len(later) > 0 && later[0].revision > written && state == "ready" {
				j.report(InOrder, "%s was written at resourceVersion %d, before the new version of %s", id, written, needed)
			}
		}
	}
}

// heldSinceWrite reports whether something was true of o at any moment between
// the first write after from, or from itself if there is none, and to.
func (j *judge) heldSinceWrite(o *object, from, to int64, holds func(*version) bool) bool {
	if writes := j.writes(o, from, to); len(writes) > 0 {
		from = writes[0].revision
	}
	return heldBetween(o, from, to, holds)
}

func heldBetween(o *object, from, to int64, holds func(*version) bool) bool {
	return slices.ContainsFunc(append(o.between(from, to), o.latest(from)), func(v *version) bool {
		// A Job that has completed stays done when it is removed.
		return v != nil && (completed(v) || v.stands() && holds(v))
	})
}

func (j *judge) honestSuccess() {
	for _, r := range j.runs {
		if r.outcome != Succeeded {
			continue
		}
		// The promise is made when the record says so, which is before the run returns.
		end, held := r.to, heldBetween
		if j.alone(r) {
			end, held = append(j.became("deployed", r.from, r.to), r.to)[0], j.heldSinceWrite
		}
		for _, id := range r.Wanted {
			o := j.find(id)
			blocking := !slices.Contains(r.NonBlocking, id) && (o == nil || !j.lists(r.NonBlocking, o))
			if blocking && j.claimed(o, end) != excused && !held(o, r.from, end, mayBeReady) {
				j.report(HonestSuccess, "a run had succeeded at resourceVersion %d, and %s had not been ready", end, id)
			}
		}
	}
}

// faithful wants each object to have matched its manifest at some moment of a run
// that succeeded. No run can answer for what others do after it has looked.
func (j *judge) faithful() {
	for _, r := range j.runs {
		if r.outcome != Succeeded || r.Matches == nil {
			continue
		}
		for _, id := range r.Wanted {
			o := j.find(id)
			if !slices.ContainsFunc(append(o.between(r.from, r.to), o.latest(r.from)), func(v *version) bool {
				return v != nil && (v.stands() || expires(v)) && j.marked(v) && r.Matches(id, v.Unstructured)
			}) {
				j.report(Faithful, "a run had succeeded at resourceVersion %d, and %s had never been as its manifest says", r.to, id)
			}
		}
	}
}
