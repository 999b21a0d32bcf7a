package builder

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/kinds"
	"github.com/planrun/planrun/resource"
)

func namespaceID(name string) resource.ID { return resource.ID{Kind: "Namespace", Name: name} }

func isNamespace(id resource.ID) bool { return id.Kind == "Namespace" && id.Group == "" }

func isClaim(id resource.ID) bool { return id.Kind == "PersistentVolumeClaim" && id.Group == "" }

func isJob(id resource.ID) bool { return id.Kind == "Job" && id.Group == "batch" }

func runsOnce(id resource.ID) bool { return kinds.RunsOnce(id.GroupKind()) }

func isCRD(id resource.ID) bool {
	return id.Kind == "CustomResourceDefinition" && id.Group == "apiextensions.k8s.io"
}

// expires reports whether the cluster removes the object some time after it ends.
func expires(r *resource.Resource) bool {
	if !isJob(r.ID) {
		return false
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(r.Object.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil
}

// helmKinds is the order in which Helm runs hooks of one weight and name. Other kinds follow.
var helmKinds = []string{
	"PriorityClass", "Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget",
	"ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim",
	"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service",
	"DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler",
	"StatefulSet", "Job", "CronJob", "IngressClass", "Ingress", "APIService",
}

func helmRank(kind string) int {
	if rank := slices.Index(helmKinds, kind); rank >= 0 {
		return rank
	}
	return len(helmKinds)
}
