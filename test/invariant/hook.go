package invariant

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/release"
)

func (j *judge) hookOnce() {
	for _, o := range j.objects {
		var starts []*version
		for _, v := range o.between(j.start, forever) {
			if v.previous != nil || !runsOnce(v) || !j.owns(v) || v.GetAnnotations()[marks.HookRun] == "" {
				continue
			}
			for _, first := range starts {
				if j.repeats(o, first, v) {
					j.report(HookOnce, "%s ran for %s, and again for %s at resourceVersion %d",
						o.id, first.GetAnnotations()[marks.HookRun], v.GetAnnotations()[marks.HookRun], v.revision)
				}
			}
			starts = append(starts, v)
		}
	}
}

// owns is true of an object without ownership marks too: Helm leaves hooks so.
func (j *judge) owns(v *version) bool {
	name, namespace := v.GetAnnotations()[marks.ReleaseName], v.GetAnnotations()[marks.ReleaseNamespace]
	return name == "" && v.GetNamespace() == j.recorder.namespace || name == j.release && namespace == j.recorder.namespace
}

func (j *judge) repeats(o *object, first, second *version) bool {
	run, event, _ := strings.Cut(first.GetAnnotations()[marks.HookRun], "/")
	secondRun, secondEvent, _ := strings.Cut(second.GetAnnotations()[marks.HookRun], "/")
	if event != secondEvent {
		return false
	}
	life := slices.DeleteFunc(o.between(first.revision, second.revision), func(v *version) bool { return v.GetUID() != first.GetUID() })
	// A hook that somebody else removed before its outcome was on record must run again.
	mayVanish := first.field("spec", "ttlSecondsAfterFinished") != nil || j.claimed(o, second.revision) == excused || j.othersDelete(first)
	if mayVanish && !j.recordedSuccess(first, second.revision) {
		return false
	}
	// An uninstall makes no revision, so a second attempt has the first one's.
	before, now := j.newest(first.revision), j.newest(second.revision)
	sameRevision := before != nil && now != nil && before.GetUID() == now.GetUID() && !strings.HasSuffix(event, "-delete")
	// A revision that takes up an interrupted run may repeat only what did not succeed.
	return sameRevision || run == secondRun && slices.ContainsFunc(life, completed)
}

func (j *judge) recordedSuccess(hook *version, until int64) bool {
	succeeded := func(r release.HookRun) bool { return r.UID == hook.GetUID() && r.Phase == release.HookSucceeded }
	for _, v := range j.lease.between(hook.revision, until) {
		var journal release.Journal
		if json.Unmarshal([]byte(v.GetAnnotations()["planrun.dev/journal.v1"]), &journal) == nil && slices.ContainsFunc(journal.HookRuns, succeeded) {
			return true
		}
	}
	for _, o := range j.records {
		for _, v := range o.between(hook.revision, until) {
			data, err := base64.StdEncoding.DecodeString(v.text("data", "release"))
			if err != nil {
				continue
			}
			record, err := release.Decode(data)
			if err == nil && record.State != nil && slices.ContainsFunc(record.State.HookRuns, succeeded) {
				return true
			}
		}
	}
	return false
}
