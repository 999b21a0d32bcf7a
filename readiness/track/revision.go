package track

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/fields"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	deployerLabel      = "openshift.io/deployer-pod-for.name"
)

// revision is the part of an observation that belongs to the object's current template.
type revision struct {
	// name tells one revision from the next; empty while it is not known.
	name string
	pods []*corev1.Pod
	// creator is the object that creates the pods, and reports when it cannot.
	creator types.UID
	// want is the number of replicas, and created the number of new pods by the object's own count.
	want, created int
	// outdated are old pods that no controller replaces while they are not ready.
	outdated []*corev1.Pod
}

func ownedBy(object metav1.Object, owner types.UID) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner })
}

// livePods leaves out pods that are being deleted: their containers exit because they were told to.
func livePods(o Observation, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return lo.Filter(o.Pods, func(pod *corev1.Pod, _ int) bool { return pod.DeletionTimestamp == nil && keep(pod) })
}

func ownedRevision(o Observation) revision {
	uid := o.Object.GetUID()
	return revision{
		name: string(uid), creator: uid, want: int(fields.Map(o.Object.Object).Replicas()),
		pods: livePods(o, func(pod *corev1.Pod) bool { return ownedBy(pod, uid) }),
	}
}

func deploymentRevision(o Observation) revision {
	m, uid := fields.Map(o.Object.Object), o.Object.GetUID()
	number, numbered := m.Number("metadata", "annotations", revisionAnnotation)
	if !m.Observed() || !numbered {
		return revision{}
	}
	r := revision{want: int(m.Replicas()), created: int(m.Int("status", "updatedReplicas"))}
	for _, set := range o.ReplicaSets {
		n, err := strconv.ParseInt(set.Annotations[revisionAnnotation], 10, 64)
		switch {
		case err != nil || !ownedBy(set, uid):
		case n > number:
			return revision{} // The ReplicaSets have run ahead of the Deployment.
		case n == number:
			r.name, r.creator = set.Name, set.UID
		}
	}
	// Under Recreate the generation is observed while the old pods are stopped,
	// and the annotation names the old ReplicaSet until the new one is made.
	if r.name == "" || r.created == 0 && m.Text("spec", "strategy", "type") == "Recreate" {
		return revision{want: r.want}
	}
	r.pods = livePods(o, func(pod *corev1.Pod) bool { return ownedBy(pod, r.creator) })
	return r
}

// labelled narrows the owned pods to those whose label names the current revision. The rest
// become outdated, and fail the object if they stay broken: clear that if the controller replaces them.
func labelled(o Observation, label, name string) revision {
	if !fields.Map(o.Object.Object).Observed() || name == "" {
		return revision{}
	}
	r := ownedRevision(o)
	r.name = name
	r.pods, r.outdated = lo.FilterReject(r.pods, func(pod *corev1.Pod, _ int) bool { return pod.Labels[label] == name })
	return r
}

// statefulSetRevision needs no case for a partition: the pods below it keep the old label.
func statefulSetRevision(o Observation) revision {
	m := fields.Map(o.Object.Object)
	r := labelled(o, "controller-revision-hash", m.Text("status", "updateRevision"))
	r.created = int(m.Int("status", "updatedReplicas"))
	return r
}

func daemonSetRevision(o Observation) revision {
	m := fields.Map(o.Object.Object)
	r := labelled(o, "pod-template-generation", m.Text("metadata", "annotations", "deprecated.daemonset.template.generation"))
	r.want, r.created = int(m.Int("status", "desiredNumberScheduled")), int(m.Int("status", "updatedNumberScheduled"))
	if m.Text("spec", "updateStrategy", "type") != "OnDelete" {
		r.outdated = nil // A rolling update replaces broken pods first.
	}
	return r
}

func deploymentConfigRevision(o Observation) revision {
	m := fields.Map(o.Object.Object)
	if !m.Observed() {
		return revision{}
	}
	name := fmt.Sprintf("%s-%d", o.Object.GetName(), m.Int("status", "latestVersion"))
	return revision{
		name: name, want: int(m.Replicas()), created: int(m.Int("status", "updatedReplicas")),
		pods: livePods(o, func(pod *corev1.Pod) bool {
			return pod.Labels["deployment"] == name || pod.Labels[deployerLabel] == name
		}),
	}
}

func rolloutRevision(o Observation) revision {
	m := fields.Map(o.Object.Object)
	hash := m.Text("status", "currentPodHash")
	if m.Stale() || hash == "" {
		return revision{}
	}
	return revision{
		name: hash, want: int(m.Replicas()), created: int(m.Int("status", "updatedReplicas")),
		pods: livePods(o, func(pod *corev1.Pod) bool { return pod.Labels["rollouts-pod-template-hash"] == hash }),
	}
}
