package picture

import (
	"github.com/planrun/planrun/render/internal/diagram"
)

// family is a broad sort of kind, which gives a card its stripe.
type family int

const (
	workload family = iota
	config
	network
	access
	definition
	other
	families
)

func (f family) String() string {
	return [...]string{"workload", "config, storage", "network", "access", "definition", "other"}[f]
}

func (f family) paint() colour {
	return [...]colour{blue, orange, teal, pink, purple, lineColour}[f]
}

func familyOf(n *diagram.Node) family {
	switch n.Kind {
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Pod":
		return workload
	case "ConfigMap", "Secret", "PersistentVolumeClaim", "PersistentVolume", "StorageClass":
		return config
	case "Service", "Ingress", "IngressClass", "NetworkPolicy", "Gateway", "HTTPRoute", "Endpoints", "EndpointSlice":
		return network
	case "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding":
		return access
	case "Namespace", "CustomResourceDefinition", "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return definition
	}
	return other
}
