package reconcile

import (
	"math"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
)

// IsJob reports whether the object is a batch Job.
func IsJob(id resource.ID) bool { return id.Kind == "Job" && id.Group == "batch" }

// Expires reports whether the cluster removes the object some time after it ends.
func Expires(r *resource.Resource) bool {
	if !IsJob(r.ID) {
		return false
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(r.Object.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil
}

// asksForMore reports whether a manifest raises the work of a Job that has ended,
// or a limit that it failed by. The server accepts such an update, and the
// controller never looks at the Job again.
func asksForMore(manifest, job *unstructured.Unstructured) bool {
	if job == nil || job.GetKind() != "Job" {
		return false
	}
	raises := func(field string, unset int64) bool {
		return number(manifest, unset, "spec", field) > number(job, unset, "spec", field)
	}
	if raises("completions", 1) {
		return true
	}
	const defaultBackoffLimit = 6
	failed := number(job, 0, "status", "succeeded") < number(job, 1, "spec", "completions")
	// The server lifts the backoff limit of a Job that counts failures by index.
	byIndex := number(job, -1, "spec", "backoffLimitPerIndex") >= 0
	return failed && (!byIndex && raises("backoffLimit", defaultBackoffLimit) ||
		raises("activeDeadlineSeconds", math.MaxInt64) || raises("maxFailedIndexes", math.MaxInt64))
}

func number(object *unstructured.Unstructured, unset int64, path ...string) int64 {
	if value, found, _ := unstructured.NestedInt64(object.Object, path...); found {
		return value
	}
	return unset
}
