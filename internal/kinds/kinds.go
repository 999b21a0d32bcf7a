// Package kinds knows, without a cluster, the scope and the short names of the
// kinds that Kubernetes serves and of the cluster-scoped kinds of common add-ons.
package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// groups lists kinds as "Kind" or "Kind:short:short".
var groups = map[string]struct{ namespaced, cluster string }{
	"": {
		"Binding ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits PersistentVolumeClaim:pvc Pod:po PodTemplate " +
			"ReplicationController:rc ResourceQuota:quota Secret Service:svc ServiceAccount:sa",
		"ComponentStatus:cs Namespace:ns Node:no PersistentVolume:pv",
	},
	"admissionregistration.k8s.io": {"", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration " +
		"ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"},
	"apiextensions.k8s.io":         {"", "CustomResourceDefinition:crd:crds"},
	"apiregistration.k8s.io":       {"", "APIService"},
	"apps":                         {"ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts", ""},
	"autoscaling":                  {"HorizontalPodAutoscaler:hpa", ""},
	"batch":                        {"CronJob:cj Job", ""},
	"certificates.k8s.io":          {"PodCertificateRequest", "CertificateSigningRequest:csr ClusterTrustBundle"},
	"coordination.k8s.io":          {"Lease LeaseCandidate", ""},
	"discovery.k8s.io":             {"EndpointSlice", ""},
	"events.k8s.io":                {"Event:ev", ""},
	"extensions":                   {"DaemonSet:ds Deployment:deploy Ingress:ing NetworkPolicy:netpol ReplicaSet:rs", "PodSecurityPolicy:psp"},
	"flowcontrol.apiserver.k8s.io": {"", "FlowSchema PriorityLevelConfiguration"},
	"internal.apiserver.k8s.io":    {"", "StorageVersion"},
	"networking.k8s.io":            {"Ingress:ing NetworkPolicy:netpol", "IPAddress:ip IngressClass ServiceCIDR"},
	"node.k8s.io":                  {"", "RuntimeClass"},
	"policy":                       {"PodDisruptionBudget:pdb", "PodSecurityPolicy:psp"},
	"rbac.authorization.k8s.io":    {"Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	"resource.k8s.io":              {"ResourceClaim ResourceClaimTemplate", "DeviceClass DeviceTaintRule ResourcePoolStatusRequest ResourceSlice"},
	"scheduling.k8s.io":            {"", "PriorityClass:pc"},
	"storage.k8s.io":               {"CSIStorageCapacity", "CSIDriver CSINode StorageClass:sc VolumeAttachment VolumeAttributesClass:vac"},
	"storagemigration.k8s.io":      {"", "StorageVersionMigration"},

	"apps.openshift.io":         {"DeploymentConfig:dc", ""},
	"cert-manager.io":           {"Certificate:cert:certs", "ClusterIssuer"},
	"external-secrets.io":       {"", "ClusterExternalSecret ClusterSecretStore"},
	"gateway.networking.k8s.io": {"Gateway:gtw", "GatewayClass:gc"},
	"kyverno.io":                {"", "ClusterPolicy"},
	"project.openshift.io":      {"", "Project"},
	"security.openshift.io":     {"", "SecurityContextConstraints:scc"},
	"snapshot.storage.k8s.io":   {"", "VolumeSnapshotClass VolumeSnapshotContent"},
}

type entry struct {
	namespaced bool
	short      []string
}

var known = index()

func index() map[schema.GroupKind]entry {
	all := map[schema.GroupKind]entry{}
	for group, kinds := range groups {
		for namespaced, list := range map[bool]string{true: kinds.namespaced, false: kinds.cluster} {
			for kind := range strings.FieldsSeq(list) {
				names := strings.Split(kind, ":")
				all[schema.GroupKind{Group: group, Kind: names[0]}] = entry{namespaced, names[1:]}
			}
		}
	}
	return all
}

// Namespaced gives a kind's scope, and whether the table has the kind.
func Namespaced(gk schema.GroupKind) (namespaced, ok bool) {
	e, ok := known[gk]
	return e.namespaced, ok
}

// Spelling returns the known kind that gk's differs from only in letter case, if any.
func Spelling(gk schema.GroupKind) (string, bool) {
	if _, exact := known[gk]; exact {
		return "", false
	}
	for other := range known {
		if other.Group == gk.Group && strings.EqualFold(other.Kind, gk.Kind) {
			return other.Kind, true
		}
	}
	return "", false
}

// Short gives kubectl's short names for a kind. The caller must not change the list.
func Short(gk schema.GroupKind) []string { return known[gk].short }

// Named reports whether word is the kind, its plural or one of its short
// names, in any letter case.
func Named(gk schema.GroupKind, word string) bool {
	if n := len(gk.Kind); n > 0 && len(word) >= n && strings.EqualFold(word[:n-1], gk.Kind[:n-1]) {
		if strings.EqualFold(word[n-1:], "ies") && gk.Kind[n-1] == 'y' {
			return true
		}
		if ending := word[n:]; strings.EqualFold(word[n-1:n], gk.Kind[n-1:]) {
			return ending == "" || strings.EqualFold(ending, "s") || strings.EqualFold(ending, "es")
		}
	}
	for _, short := range known[gk].short {
		if strings.EqualFold(short, word) {
			return true
		}
	}
	return false
}
