package podstate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Stuck reports whether the pod cannot be placed, or has a container that cannot be started.
func Stuck(pod *corev1.Pod) bool {
	return Unschedulable(pod) != "" || slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason != "ContainerCreating" && c.State.Waiting.Reason != "PodInitializing"
	})
}
