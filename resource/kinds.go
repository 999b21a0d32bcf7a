package resource

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kindsByGroup knows, without a cluster, the scope and the short names of the
// kinds that Kubernetes serves and of some kinds of common add-ons. It lists
// them as "Kind" or "Kind:short:short".
var kindsByGroup = map[string]struct{ namespaced, cluster string }{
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

type kindEntry struct {
	namespaced bool
	short      []string
}

var knownKinds = indexKinds()

func indexKinds() map[schema.GroupKind]kindEntry {
	all := map[schema.GroupKind]kindEntry{}
	for group, kinds := range kindsByGroup {
		for namespaced, list := range map[bool]string{true: kinds.namespaced, false: kinds.cluster} {
			for kind := range strings.FieldsSeq(list) {
				names := strings.Split(kind, ":")
				all[schema.GroupKind{Group: group, Kind: names[0]}] = kindEntry{namespaced, names[1:]}
			}
		}
	}
	return all
}

// knownScope gives a kind's scope, and whether the table has the kind.
func knownScope(gk schema.GroupKind) (namespaced, ok bool) {
	e, ok := knownKinds[gk]
	return e.namespaced, ok
}

// kindSpelling returns the known kind that gk's differs from only in letter case, if any.
func kindSpelling(gk schema.GroupKind) (string, bool) {
	if _, exact := knownKinds[gk]; exact {
		return "", false
	}
	for other := range knownKinds {
		if other.Group == gk.Group && strings.EqualFold(other.Kind, gk.Kind) {
			return other.Kind, true
		}
	}
	return "", false
}

// ShortKinds gives kubectl's short names for the object's kind, such as "cm".
func (id ID) ShortKinds() []string { return slices.Clone(knownKinds[id.GroupKind()].short) }

// kindIsNamed reports whether word is the kind, its plural or one of its short
// names, in any letter case.
func kindIsNamed(gk schema.GroupKind, word string) bool {
	if n := len(gk.Kind); n > 0 && len(word) >= n && strings.EqualFold(word[:n-1], gk.Kind[:n-1]) {
		if strings.EqualFold(word[n-1:], "ies") && gk.Kind[n-1] == 'y' {
			return true
		}
		if ending := word[n:]; strings.EqualFold(word[n-1:n], gk.Kind[n-1:]) {
			return ending == "" || strings.EqualFold(ending, "s") || strings.EqualFold(ending, "es")
		}
	}
	for _, short := range knownKinds[gk].short {
		if strings.EqualFold(short, word) {
			return true
		}
	}
	return false
}

// RunsOnce reports whether creating the object is what does its work, so
// that applying over an old one does nothing, and creating it again repeats the work.
func (id ID) RunsOnce() bool {
	kind := id.GroupKind()
	switch kind.Group {
	case "":
		return kind.Kind == "Pod"
	case "batch":
		return kind.Kind == "Job"
	case "argoproj.io":
		return kind.Kind == "Workflow"
	case "tekton.dev":
		return kind.Kind == "PipelineRun" || kind.Kind == "TaskRun"
	}
	return false
}
