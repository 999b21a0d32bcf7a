package track

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

var (
	scheduleKind    = regexp.MustCompile(`Cron|Schedule(d|$)`)
	pauseAnnotation = regexp.MustCompile(`(?i)[/.-](paused?|suspend(ed)?)($|-)`)
)

// distrustPause holds back an object whose work is stopped by a pause that its
// manifest does not ask for. A schedule that someone has suspended stays so: all
// that its manifest says is in place.
func (t *Tracker) distrustPause(l *look, v readiness.Verdict) readiness.Verdict {
	if v.State != readiness.Suspended || t.opts.Manifest == nil {
		return v
	}
	path := pausedBy(l.Object)
	if path == nil || pausedBy(t.opts.Manifest) != nil {
		return v
	}
	cause := "paused by " + strings.Join(path, ".") + ", which its manifest does not set"
	if scheduleKind.MatchString(l.kind.Kind) || t.doneAnyway(l, path) {
		return readiness.Verdict{State: readiness.Suspended, Reason: cause}
	}
	l.queued = l.kind == jobKind
	return progressing(cause + "; waiting for it to be resumed")
}

// pausedBy returns the path of the field or annotation that pauses an object, or nil.
func pausedBy(object *unstructured.Unstructured) []string {
	o := fields.Map(object.Object)
	if path := o.PausedBy(); path != nil {
		return path
	}
	if n, set := o.Number("spec", "parallelism"); set && n == 0 {
		return []string{"spec", "parallelism"}
	}
	annotations := o.Map("metadata", "annotations")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if !fields.Builtin(object.GroupVersionKind().Group) && pauseAnnotation.MatchString(key) && annotations.Text(key) != "false" {
			return []string{"metadata", "annotations", key}
		}
	}
	return nil
}

// doneAnyway reports whether a paused object would have nothing to do if it were resumed.
func (t *Tracker) doneAnyway(l *look, pause []string) bool {
	resumed := l.Object.DeepCopy()
	unstructured.RemoveNestedField(resumed.Object, pause...)
	if _, hasPods := workloads[l.kind]; hasPods {
		// A Rollout's phase is Paused whatever its replica counts say.
		unstructured.RemoveNestedField(resumed.Object, "status", "phase")
		return judgeBy(nil, resumed).State == readiness.Ready
	}
	if t.opts.Written || (resource.ID{Group: l.kind.Group, Kind: l.kind.Kind}).RunsOnce() || len(fields.Map(resumed.Object).Map("status")) == 0 && !t.opts.NoStatus {
		return false
	}
	// The pause itself is a generation, which a paused controller need not report.
	resumed.SetGeneration(resumed.GetGeneration() - 1)
	return judgeBy(nil, resumed).State.Passes()
}
