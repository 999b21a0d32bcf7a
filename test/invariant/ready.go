package invariant

import (
	"slices"
	"strings"
)

// mayBeReady is false only of an object that no reasonable rule lets a deploy go
// past. It is kept apart from package readiness, so that a fault there shows here.
func mayBeReady(v *version) bool {
	for key := range v.GetAnnotations() {
		if strings.HasSuffix(key, "/ready-when") {
			return true
		}
	}
	status := func(field string) int64 { return v.number("status", field) }
	observed, replicas := status("observedGeneration") >= v.GetGeneration(), v.number("spec", "replicas")
	switch v.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		rolledOut := status("updatedReplicas") >= replicas && status("replicas") <= status("updatedReplicas")
		serving := status("availableReplicas") >= replicas || status("availableReplicas") > 0 && condition(v, "Available")
		return v.field("spec", "paused") == true && v.applies("paused") || replicas == 0 || observed && rolledOut && serving
	case "StatefulSet.apps":
		byHand := v.text("spec", "updateStrategy", "type") == "OnDelete"
		rolledOut := byHand || status("updatedReplicas") >= replicas-v.number("spec", "updateStrategy", "rollingUpdate", "partition")
		return replicas == 0 || observed && rolledOut && (status("readyReplicas") >= replicas || byHand && status("updatedReplicas") < replicas)
	case "DaemonSet.apps":
		byHand, desired := v.text("spec", "updateStrategy", "type") == "OnDelete", status("desiredNumberScheduled")
		return observed && (byHand || status("updatedNumberScheduled") >= desired && status("numberReady") >= min(desired, 1))
	case "Job.batch":
		return completed(v) || v.field("spec", "suspend") == true && v.applies("suspend")
	case "Pod":
		return completed(v) || condition(v, "Ready")
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return condition(v, "Established")
	}
	return true
}

func runsOnce(v *version) bool {
	kind := v.GroupVersionKind().GroupKind().String()
	return kind == "Job.batch" || kind == "Pod"
}

func completed(v *version) bool {
	return runsOnce(v) && (condition(v, "Complete") || condition(v, "SuccessCriteriaMet") || v.text("status", "phase") == "Succeeded")
}

func condition(v *version, kind string) bool {
	conditions, _ := v.field("status", "conditions").([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		c, _ := item.(map[string]any)
		return c["type"] == kind && c["status"] == "True"
	})
}
