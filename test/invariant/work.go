package invariant

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/resource"
)

// uninstalling reports whether an uninstall may be at work, which waits for no pod and no Job.
func (j *judge) uninstalling(revision int64) bool {
	return slices.Contains([]string{"", "uninstalling", "uninstalled"}, status(j.newest(revision)))
}

// usedStays judges a run's deletion by the pods that had been running since before the run.
func (j *judge) usedStays(o *object, deletion *version) {
	runs := j.runsAt(deletion.revision)
	if j.uninstalling(deletion.revision) || slices.ContainsFunc(runs, func(r *Run) bool { return j.lists(r.Deletable, o) }) {
		return
	}
	for _, pod := range j.objects {
		now, before := pod.at(deletion.revision), pod.at(runs[0].from)
		if pod.id.Kind == "Pod" && now.stands() && before.stands() && before.text("status", "phase") == "Running" &&
			now.text("status", "phase") == "Running" && Uses(now.Unstructured, o.id) && j.ownersStand(now, deletion.revision) {
			j.report(UsedStays, "%s was pruned at resourceVersion %d, while %s used it", o.id, deletion.revision, pod.id)
		}
	}
}

// Uses reports whether a pod takes its environment or a volume from a ConfigMap or a Secret.
func Uses(object *unstructured.Unstructured, id resource.ID) bool {
	var pod corev1.Pod
	if object.GetKind() != "Pod" || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil {
		return false
	}
	is := func(kind, name string) bool { return kind == id.Kind && name == id.Name }
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.ConfigMap != nil && is("ConfigMap", v.ConfigMap.Name) || v.Secret != nil && is("Secret", v.Secret.SecretName)
	}) || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.EnvFrom, func(from corev1.EnvFromSource) bool {
			return from.ConfigMapRef != nil && is("ConfigMap", from.ConfigMapRef.Name) || from.SecretRef != nil && is("Secret", from.SecretRef.Name)
		})
	})
}

// ownersStand reports whether the garbage collector has no reason to delete the object.
func (j *judge) ownersStand(v *version, revision int64) bool {
	return !slices.ContainsFunc(v.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		owner := j.find(resource.ID{Kind: ref.Kind, Name: ref.Name}).at(revision)
		return !owner.stands() || owner.GetUID() != ref.UID || !j.ownersStand(owner, revision)
	})
}

// jobFinishes judges a run's deletion of a Job. One that was ever suspended may have been taken for stuck.
func (j *judge) jobFinishes(o *object, deletion *version) {
	suspended := func(v *version) bool { return v.field("spec", "suspend") == true }
	if o.id.Kind != "Job" || j.uninstalling(deletion.revision) || slices.ContainsFunc(deletion.life(), suspended) ||
		completed(deletion) || condition(deletion, "Failed") || condition(deletion, "FailureTarget") {
		return
	}
	// A run may learn of the end from a pod, before the Job's controller does.
	for _, pod := range j.objects {
		if v := pod.latest(deletion.revision); v != nil && metav1.IsControlledBy(v, deletion) && (completed(v) || v.text("status", "phase") == "Failed") {
			return
		}
	}
	j.report(JobFinishes, "%s had not ended, and was deleted at resourceVersion %d", o.id, deletion.revision)
}

// jobOnce judges the Jobs that are no hooks.
func (j *judge) jobOnce() {
	for _, o := range j.objects {
		if o.id.Kind != "Job" {
			continue
		}
		for _, again := range j.writes(o, j.start, forever) {
			last := o.latest(again.revision - 1)
			if again.previous == nil && last != nil && again.GetAnnotations()[marks.HookRun] == "" && j.needless(o, last, again.revision) {
				j.report(JobOnce, "%s had completed, and was created again at resourceVersion %d", o.id, again.revision)
			}
		}
	}
}

// needless reports whether a Job completed, and every run from its creation until a
// revision asked for the same. Of one that has expired, only a run that succeeded knows.
func (j *judge) needless(o *object, last *version, until int64) bool {
	first := last.life()[0]
	if !completed(last) || !j.marked(first) || j.othersDelete(last) && !expires(last) {
		return false
	}
	known := !expires(last)
	for _, r := range j.runs {
		if r.to < first.revision || r.from >= until {
			continue
		}
		if r.Matches == nil || !j.lists(r.Wanted, o) || !r.Matches(o.id, first.Unstructured) || j.intentEnds(r) < r.to {
			return false
		}
		known = known || r.outcome == Succeeded && r.to < until
	}
	return known
}
