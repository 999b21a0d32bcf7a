package builder

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/release"
)

// mostDescription bounds a description, in bytes: each listing of the history holds them all.
const mostDescription = 16 << 10

// removeLabel is the value that, as in Helm, takes away a label which an upgrade would inherit.
const removeLabel = "null"

func checkNotes(r *run) {
	if len(r.in.Description) > mostDescription {
		r.refuse(nil, "--description has %d bytes, and the limit is %d", len(r.in.Description), mostDescription)
	}
	for _, key := range slices.Sorted(maps.Keys(r.in.Labels)) {
		if err := release.ValidateLabel(key, r.in.Labels[key]); err != nil {
			r.refuse(nil, "--label: %v", err)
		}
	}
}

// labelled lays the run's labels over those that its revision has or inherits.
func (r *run) labelled(labels map[string]string) map[string]string {
	if len(r.in.Labels) == 0 {
		return labels
	}
	return lo.OmitByKeys(lo.Assign(labels, r.in.Labels), lo.Keys(lo.PickByValues(r.in.Labels, []string{removeLabel})))
}

// warnOfUnusedNotes is for a run that changes nothing. A description alone makes no
// revision, or a pipeline that passes its commit would run the hooks each time.
func warnOfUnusedNotes(r *run, rec *release.Record) {
	if r.in.Description != "" && r.in.Description != rec.State.Description || !maps.Equal(r.labelled(rec.Labels), rec.Labels) {
		r.warn(nil, "the description and labels are not recorded, since there is no new revision; --rerun-hooks makes one")
	}
}
