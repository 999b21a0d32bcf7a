package reconcile

import (
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// fixedFields lists, by kind, fields that cannot change in most versions of Kubernetes.
var fixedFields = map[string]string{
	"Deployment.apps": "spec.selector", "DaemonSet.apps": "spec.selector", "ReplicaSet.apps": "spec.selector",
	"StatefulSet.apps":      "spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates",
	"Job.batch":             "spec.selector spec.template spec.completionMode",
	"Service":               "spec.clusterIP spec.loadBalancerClass",
	"Secret":                "type",
	"PersistentVolumeClaim": "spec.accessModes spec.storageClassName spec.volumeMode spec.selector spec.dataSource",

	"RoleBinding.rbac.authorization.k8s.io": "roleRef", "ClusterRoleBinding.rbac.authorization.k8s.io": "roleRef",
	"StorageClass.storage.k8s.io":     "provisioner parameters reclaimPolicy volumeBindingMode",
	"PriorityClass.scheduling.k8s.io": "value preemptionPolicy",
	"IngressClass.networking.k8s.io":  "spec.controller",
	"RuntimeClass.node.k8s.io":        "handler",
}

// MayBeImmutable reports whether the manifest differs from an earlier one in a field that
// usually cannot change. Only the server can tell for sure.
func MayBeImmutable(r *resource.Resource, earlier []*resource.Resource) bool {
	after := fields.Map(r.Object.Object)
	return slices.ContainsFunc(earlier, func(e *resource.Resource) bool {
		before, paths := fields.Map(e.Object.Object), fixedFields[r.ID.GroupKind().String()]
		if r.ID.Group == "" && before.True("immutable") {
			paths += " immutable data stringData binaryData"
		}
		return e != r && slices.ContainsFunc(strings.Fields(paths), func(text string) bool {
			path := strings.Split(text, ".")
			return !equal(before.Get(path...), after.Get(path...))
		})
	})
}
