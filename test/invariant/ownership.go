package invariant

import (
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/marks"
)

// marked reports whether the object carries the release's ownership marks.
func (j *judge) marked(v *version) bool {
	annotations := v.GetAnnotations()
	return annotations[marks.ReleaseName] == j.release && annotations[marks.ReleaseNamespace] == j.recorder.namespace
}

// foreign reports whether the object is somebody else's. Helm leaves its hooks unmarked.
func (j *judge) foreign(v *version) bool {
	annotations := v.GetAnnotations()
	return !j.marked(v) && (annotations[marks.ReleaseName] != "" || annotations["helm.sh/hook"] == "")
}

// bookkeeping reports whether the object is the release's lock, a record or a chunk of one.
func (j *judge) bookkeeping(o *object) bool {
	return o == j.lease || slices.Contains(j.records, o) || strings.HasPrefix(o.id.Name, "planrun.chunk.")
}

// taken reports whether a run's write made a foreign object the release's. A
// Deployment's controller copies the marks to its ReplicaSets.
func (j *judge) taken(v *version) bool {
	return v.previous != nil && j.foreign(v.previous) && j.marked(v) && len(v.GetOwnerReferences()) == 0 && j.duringARun(v.revision)
}

func (j *judge) noOverwrite() {
	for _, o := range j.objects {
		for _, v := range o.between(j.start, forever) {
			if j.taken(v) && !slices.ContainsFunc(j.runsAt(v.revision), func(r *Run) bool { return r.Adopt }) {
				j.report(NoOverwrite, "%s was not the release's, and was overwritten at resourceVersion %d", o.id, v.revision)
			}
		}
	}
}

// foundStays judges a run's deletion of an object that was adopted. It is the
// release's to delete once a revision that wants it is deployed, and to recreate at once.
func (j *judge) foundStays(o *object, deletion *version) {
	life := deletion.life()
	i := slices.IndexFunc(life, j.taken)
	if i < 0 || slices.ContainsFunc(j.runsAt(deletion.revision), func(r *Run) bool { return j.lists(r.Deletable, o) && deletion.revision <= j.intentEnds(r) }) {
		return
	}
	// A repair makes no revision: the one that wants the object is deployed already.
	if status(j.newest(life[i].revision)) == "deployed" {
		return
	}
	for _, deployed := range j.became("deployed", life[i].revision, deletion.revision) {
		runs := j.runsAt(deployed)
		if len(runs) == 0 || slices.ContainsFunc(runs, func(r *Run) bool { return j.lists(r.Wanted, o) || j.lists(r.Deletable, o) }) {
			return
		}
	}
	j.report(FoundStays, "%s was adopted by a run that did not succeed, and was deleted at resourceVersion %d", o.id, deletion.revision)
}
