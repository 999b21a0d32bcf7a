package invariant

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
)

// judge holds the facts, and what the rules have in common.
type judge struct {
	*Checker
	objects []*object
	byName  map[string][]*object
	// lease may be nil. records are the Secrets of the release's revisions.
	lease    *object
	records  []*object
	breaches []Breach
	// removed holds the objects that were deleted through the proxies.
	removed map[types.UID]bool
}

func newJudge(c *Checker, objects []*object, requests proxy.Log) *judge {
	j := &judge{Checker: c, objects: objects, byName: map[string][]*object{}, removed: map[types.UID]bool{}}
	for _, r := range requests {
		j.removed[r.Deleted] = true
	}
	for _, o := range objects {
		j.byName[o.id.Name] = append(j.byName[o.id.Name], o)
		if o.id.Kind == "Secret" && o.id.Namespace == c.recorder.namespace && slices.ContainsFunc(o.versions, func(v *version) bool {
			return v.GetLabels()["owner"] == "helm" && v.GetLabels()["name"] == c.release
		}) {
			j.records = append(j.records, o)
		}
	}
	j.lease = j.find(resource.ID{Kind: "Lease", Name: "planrun." + c.release})
	return j
}

func (j *judge) report(invariant Invariant, format string, args ...any) {
	j.breaches = append(j.breaches, Breach{invariant, fmt.Sprintf(format, args...)})
}

// means reports whether id, which may be abbreviated, names o.
func (j *judge) means(id resource.ID, o *object) bool {
	return id.Name == o.id.Name && id.Kind == o.id.Kind && (id.Group == "" || id.Group == o.id.Group) &&
		(id.Namespace == o.id.Namespace || o.id.Namespace == "" || id.Namespace == "" && o.id.Namespace == j.recorder.namespace)
}

func (j *judge) lists(ids []resource.ID, o *object) bool {
	return slices.ContainsFunc(ids, func(id resource.ID) bool { return j.means(id, o) })
}

// find returns nil for an object that never existed.
func (j *judge) find(id resource.ID) *object {
	var found *object
	for _, o := range j.byName[id.Name] {
		if j.means(id, o) && (found == nil || o.id.Group == id.Group) {
			found = o
		}
	}
	return found
}

// claimed returns what the test had last said of o before a revision.
func (j *judge) claimed(o *object, revision int64) string {
	for _, c := range slices.Backward(j.claims) {
		if o != nil && c.since < revision && j.means(c.id, o) {
			return c.state
		}
	}
	return ""
}

// writes returns the versions after from, up to and including to, that a run may have made.
func (j *judge) writes(o *object, from, to int64) []*version {
	return slices.DeleteFunc(o.between(from, to), func(v *version) bool {
		return !v.written() || j.byHand[v.revision] || j.shared && !j.marked(v)
	})
}

// othersDelete reports whether it is known that no run has deleted this object.
func (j *judge) othersDelete(v *version) bool { return j.shared && !j.removed[v.GetUID()] }

func (j *judge) runsAt(revision int64) []*Run {
	return slices.DeleteFunc(slices.Clone(j.runs), func(r *Run) bool { return revision <= r.from || revision > r.to })
}

// alone reports whether no other run was going at any time during r.
func (j *judge) alone(r *Run) bool {
	return !slices.ContainsFunc(j.runs, func(other *Run) bool { return other != r && other.from < r.to && r.from < other.to })
}

func holder(lease *version) string {
	if lease == nil || lease.gone {
		return ""
	}
	return lease.text("spec", "holderIdentity")
}

// duringARun goes by the test's word if it gives any, and otherwise by the lock.
func (j *judge) duringARun(revision int64) bool {
	if len(j.runs) > 0 {
		return len(j.runsAt(revision)) > 0
	}
	return revision > j.start && holder(j.lease.at(revision)) != ""
}

func status(record *version) string {
	if record == nil || record.gone {
		return ""
	}
	return record.GetLabels()["status"]
}

func revisionNumber(record *version) int {
	number, _ := strconv.Atoi(record.GetLabels()["version"])
	return number
}

// newest returns the release's newest record as of a revision of etcd, or nil.
func (j *judge) newest(revision int64) *version {
	var newest *version
	for _, o := range j.records {
		if v := o.at(revision); v != nil && (newest == nil || revisionNumber(v) > revisionNumber(newest)) {
			newest = v
		}
	}
	return newest
}

// became returns the revisions after from, up to to, at which the newest record took a status.
func (j *judge) became(wanted string, from, to int64) []int64 {
	var revisions []int64
	for _, o := range j.records {
		for _, v := range o.between(from, to) {
			if status(v) == wanted && status(v.previous) != wanted && j.newest(v.revision) == v {
				revisions = append(revisions, v.revision)
			}
		}
	}
	slices.Sort(revisions)
	return revisions
}

// intentEnds returns the revision at which a run ended, or turned from its own
// failure to a rollback or an uninstall, whose intent is another.
func (j *judge) intentEnds(r *Run) int64 {
	failed := j.became("failed", r.from, r.to)
	if len(failed) == 0 {
		return r.to
	}
	return slices.Min(slices.Concat(j.became("pending-rollback", failed[0], r.to), j.became("uninstalling", failed[0], r.to), []int64{r.to}))
}
