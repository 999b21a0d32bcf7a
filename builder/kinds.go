package builder

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/resource"
)

// definedKind gives the kind that a CRD defines, as far as its manifest is known.
func definedKind(crd *object) schema.GroupKind {
	parsed, _ := resource.ParseCRD(crd.Object)
	return parsed.GroupKind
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
