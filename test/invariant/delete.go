package invariant

import (
	"slices"

	"github.com/planrun/planrun/internal/marks"
)

func (j *judge) safeDelete() {
	for _, o := range j.objects {
		for _, v := range o.between(j.start, forever) {
			if !v.deleted() || !j.duringARun(v.revision) || expires(v) || j.othersDelete(v) {
				continue
			}
			if why := j.protection(o, v); why != "" {
				j.report(SafeDelete, "%s is %s, and was deleted at resourceVersion %d", o.id, why, v.revision)
			}
			if j.shared {
				j.foundStays(o, v)
				j.usedStays(o, v)
				j.jobFinishes(o, v)
			}
		}
	}
}

// expires reports whether the cluster itself removes the object.
func expires(v *version) bool {
	return v.field("spec", "ttlSecondsAfterFinished") != nil && (completed(v) || condition(v, "Failed"))
}

func (j *judge) protection(o *object, v *version) string {
	switch state := j.claimed(o, v.revision); state {
	case excused:
		return ""
	case "":
	default:
		return state
	}
	// A Deployment's ReplicaSets inherit its annotations, and are its own to delete.
	annotations := v.GetAnnotations()
	if annotations[marks.HelmKeep] == "keep" && annotations[marks.KeepAdded] == "" && len(v.GetOwnerReferences()) == 0 &&
		annotations[marks.ReleaseName] == j.release && j.owns(v) {
		return "marked to be kept"
	}
	// Of rival runs any may be the one at work, so all must want the object.
	runs := j.runsAt(v.revision)
	if len(runs) > 0 && !slices.ContainsFunc(runs, func(r *Run) bool {
		return !j.lists(r.Wanted, o) || j.lists(r.Deletable, o) || v.revision > j.intentEnds(r)
	}) {
		return "still wanted"
	}
	if len(runs) > 0 && !slices.ContainsFunc(runs, func(r *Run) bool { return !j.lists(r.Spared, o) || v.revision > j.intentEnds(r) }) {
		return "to be spared"
	}
	if j.shared && j.foreign(v) && !j.bookkeeping(o) && !slices.ContainsFunc(runs, func(r *Run) bool { return r.Adopt && j.lists(r.Deletable, o) }) {
		return "not the release's"
	}
	return ""
}
