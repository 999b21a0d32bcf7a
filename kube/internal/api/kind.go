package api

import (
	"path"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/resource"
)

// Kind is how the server serves one version of one kind.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// HasStatus and HasScale say which subresources it has.
	HasStatus, HasScale bool
}

// Path is the address of an object or, without a name, of its collection.
func (k Kind) Path(namespace, name string) string {
	if !k.Namespaced || namespace == "" {
		return path.Join(versionPath(k.GroupVersion()), k.Plural, name)
	}
	return path.Join(versionPath(k.GroupVersion()), "namespaces", namespace, k.Plural, name)
}

func versionPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.Group + "/" + gv.Version
}

func wellKnown(group, version, kind, plural string, namespaced bool) Kind {
	gvk := schema.GroupVersionKind{Group: group, Version: version, Kind: kind}
	return Kind{GroupVersionKind: gvk, Plural: plural, Namespaced: namespaced}
}

// The kinds that planrun itself uses. Every cluster serves them, so they need no discovery.
var (
	SecretKind       = wellKnown("", "v1", "Secret", "secrets", true)
	ConfigMapKind    = wellKnown("", "v1", "ConfigMap", "configmaps", true)
	ClaimKind        = wellKnown("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true)
	VolumeKind       = wellKnown("", "v1", "PersistentVolume", "persistentvolumes", false)
	JobKind          = wellKnown("batch", "v1", "Job", "jobs", true)
	PodKind          = wellKnown("", "v1", "Pod", "pods", true)
	EventKind        = wellKnown("", "v1", "Event", "events", true)
	NamespaceKind    = wellKnown("", "v1", "Namespace", "namespaces", false)
	ReplicaSetKind   = wellKnown("apps", "v1", "ReplicaSet", "replicasets", true)
	LeaseKind        = wellKnown("coordination.k8s.io", "v1", "Lease", "leases", true)
	AutoscalerKind   = wellKnown("autoscaling", "v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true)
	StorageClassKind = wellKnown("storage.k8s.io", "v1", "StorageClass", "storageclasses", false)
	CRDKind          = wellKnown("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", false)
)

// common holds the namespaced kinds that every cluster serves in this version.
var common = lo.KeyBy([]Kind{
	ConfigMapKind, SecretKind, ClaimKind, PodKind, JobKind, AutoscalerKind,
	wellKnown("", "v1", "Service", "services", true),
	wellKnown("", "v1", "ServiceAccount", "serviceaccounts", true),
	wellKnown("apps", "v1", "Deployment", "deployments", true),
	wellKnown("apps", "v1", "StatefulSet", "statefulsets", true),
	wellKnown("apps", "v1", "DaemonSet", "daemonsets", true),
	wellKnown("batch", "v1", "CronJob", "cronjobs", true),
	wellKnown("networking.k8s.io", "v1", "Ingress", "ingresses", true),
	wellKnown("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies", true),
	wellKnown("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", true),
	wellKnown("rbac.authorization.k8s.io", "v1", "Role", "roles", true),
	wellKnown("rbac.authorization.k8s.io", "v1", "RoleBinding", "rolebindings", true),
}, func(k Kind) schema.GroupVersionKind { return k.GroupVersionKind })

// Common gives the address of a kind that can be read without discovery, but not
// its subresources. For any other kind it gives the zero Kind.
func Common(gvk schema.GroupVersionKind) Kind { return common[gvk] }

// DefinedBy returns the kinds that a CRD serves, one for each version.
func DefinedBy(crd *unstructured.Unstructured) []Kind {
	parsed, _ := resource.ParseCRD(crd)
	return lo.FilterMap(parsed.Versions, func(v resource.CRDVersion, _ int) (Kind, bool) {
		return Kind{parsed.WithVersion(v.Name), parsed.Plural, parsed.Namespaced, v.HasStatus, v.ReplicasPath != ""}, v.Served
	})
}
