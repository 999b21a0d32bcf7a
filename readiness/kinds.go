package readiness

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/internal/fields"
)

// kindRule is a built-in rule.
type kindRule func(o fields.Map) Verdict

// anyKind stands for the kinds of a group that have no entry of their own.
const anyKind = "*"

// kindRules holds the rules by group and kind.
var kindRules = map[string]map[string]kindRule{
	"": {
		"Namespace":             namespace,
		"PersistentVolume":      volume,
		"PersistentVolumeClaim": claim,
		"Pod":                   pod,
		"ReplicationController": observed(replicaSet),
		"Service":               service,
	},
	"apps": {
		"DaemonSet":   observed(daemonSet),
		"Deployment":  deployment,
		"ReplicaSet":  observed(replicaSet),
		"StatefulSet": observed(statefulSet),
	},
	"extensions": {
		"DaemonSet":  observed(daemonSet),
		"Deployment": deployment,
		"Ingress":    ingress,
		"ReplicaSet": observed(replicaSet),
	},
	"apiextensions.k8s.io":   {"CustomResourceDefinition": definition},
	"apiregistration.k8s.io": {"APIService": apiService},
	"autoscaling":            {"HorizontalPodAutoscaler": autoscaler},
	"batch":                  {"CronJob": cronJob, "Job": job},
	"networking.k8s.io":      {"Ingress": ingress},
	"policy":                 {"PodDisruptionBudget": observed(disruptionBudget)},

	"apps.openshift.io":         {"DeploymentConfig": deploymentConfig},
	"argoproj.io":               {"Rollout": argoRollout},
	"flagger.app":               {"Canary": canary},
	"gateway.networking.k8s.io": {"Gateway": gateway, "GatewayClass": gatewayClass, anyKind: attached},
	"cert-manager.io": {
		"Certificate":        certificate,
		"CertificateRequest": certificateRequest,
		"ClusterIssuer":      byReady,
		"Issuer":             byReady,
	},
	"helm.toolkit.fluxcd.io":         {anyKind: flux},
	"image.toolkit.fluxcd.io":        {anyKind: flux},
	"kustomize.toolkit.fluxcd.io":    {anyKind: flux},
	"notification.toolkit.fluxcd.io": {anyKind: flux},
	"source.toolkit.fluxcd.io":       {anyKind: flux},
}

func builtin(kind schema.GroupKind) kindRule {
	for _, name := range []string{kind.Kind, anyKind} {
		if rule := kindRules[kind.Group][name]; rule != nil {
			return rule
		}
	}
	if fields.Builtin(kind.Group) {
		return exists
	}
	return custom
}

func exists(fields.Map) Verdict { return ready("exists") }

// observed applies a rule only to a status that describes the current generation.
func observed(rule kindRule) kindRule {
	return func(o fields.Map) Verdict {
		if !o.Observed() || len(o.Map("status")) == 0 && o.Replicas() > 0 {
			return unobserved(o)
		}
		return rule(o)
	}
}
