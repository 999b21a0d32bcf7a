package invariant

import (
	"slices"
	"strings"
)

func (j *judge) finalIsFinal() {
	for _, o := range j.records {
		for _, v := range o.between(j.start, forever) {
			before := status(v.previous)
			final := slices.Contains([]string{"deployed", "superseded", "failed", "uninstalled"}, before)
			if final && strings.HasPrefix(status(v), "pending-") && j.duringARun(v.revision) && j.claimed(o, v.revision) != excused {
				j.report(FinalIsFinal, "revision %d went from %s to %s at resourceVersion %d", revisionNumber(v), before, status(v), v.revision)
			}
		}
	}
}

// oneDeployed looks at the end of each run that succeeded or made a revision
// deployed. A killed run may leave two, and one that fails early may find two.
func (j *judge) oneDeployed() {
	var ends []int64
	for _, r := range j.runs {
		if j.alone(r) && (r.outcome == Succeeded || r.outcome == Failed && len(j.became("deployed", r.from, r.to)) > 0) {
			ends = append(ends, r.to)
		}
	}
	var taken int64
	for _, v := range j.lease.between(j.start, forever) {
		switch now, before := holder(v), holder(v.previous); {
		case now != "" && now != before:
			taken = v.revision
		case now == "" && before != "" && taken > 0 && !v.gone && j.endsByItself(v.revision) && len(j.became("deployed", taken, v.revision)) > 0:
			ends = append(ends, v.revision)
		}
	}
	for _, end := range ends {
		var deployed []int
		for _, o := range j.records {
			if v := o.at(end); status(v) == "deployed" {
				deployed = append(deployed, revisionNumber(v))
			}
		}
		if slices.Sort(deployed); len(deployed) > 1 {
			j.report(OneDeployed, "revisions %v were all deployed when a run had ended", deployed)
		}
	}
}

// endsByItself tells a run's giving up its lock from a test's freeing that of a killed one.
func (j *judge) endsByItself(revision int64) bool {
	return len(j.runs) == 0 || len(j.runsAt(revision)) > 0
}
