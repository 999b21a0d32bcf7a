package refs

import (
	"cmp"

	"github.com/planrun/planrun/resource"
)

// pod is a pod, or the template of an object's pods.
type pod struct{ spec, labels object }

// podOf looks for the template by shape, so that custom workloads count too.
func podOf(r *resource.Resource) pod {
	template := object(r.Object.Object)
	switch kindOf(r.ID) {
	case groupKind{"", "Pod"}:
	case groupKind{"batch", "CronJob"}:
		template = template.at("spec", "jobTemplate", "spec", "template")
	default:
		template = template.at("spec", "template")
		if !BuiltIn(r.ID.Group) && template.list("spec", "containers") == nil {
			return pod{}
		}
	}
	return pod{spec: template.at("spec"), labels: template.at("metadata", "labels")}
}

// RunsPods reports whether the object is a pod or has a pod template.
func RunsPods(r *resource.Resource) bool { return podOf(r).spec != nil }

// volumeSecrets gives, by volume type, the path to the name of a Secret.
var volumeSecrets = [][]string{
	{"secret", "secretName"},
	{"csi", "nodePublishSecretRef", "name"},
	{"azureFile", "secretName"},
	{"cephfs", "secretRef", "name"},
	{"flexVolume", "secretRef", "name"},
	{"iscsi", "secretRef", "name"},
	{"rbd", "secretRef", "name"},
}

func (g *Graph) podNeeds(i int) {
	spec, namespace := g.pods[i].spec, g.objects[i].ID.Namespace
	account := cmp.Or(spec.text("serviceAccountName"), spec.text("serviceAccount"), "default")
	g.refer(i, g.local(i, "", "ServiceAccount", account), "runs as", needed)
	if len(g.fans) > 0 {
		g.join(i, rightsKey(namespace, account))
		g.join(i, rightsKey(namespace, ""))
		g.join(i, rightsKey("", ""))
		g.join(i, policiesKey(namespace))
	}
	g.refer(i, resource.ID{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: spec.text("priorityClassName")}, "names", needed)
	g.refer(i, resource.ID{Group: "node.k8s.io", Kind: "RuntimeClass", Name: spec.text("runtimeClassName")}, "names", needed)
	for secret := range spec.each("imagePullSecrets") {
		g.config(i, "Secret", secret.text("name"), "pulls images with")
	}
	for claim := range spec.each("resourceClaims") {
		g.refer(i, g.local(i, "resource.k8s.io", "ResourceClaim", claim.text("resourceClaimName")), "names", needed)
		g.refer(i, g.local(i, "resource.k8s.io", "ResourceClaimTemplate", claim.text("resourceClaimTemplateName")), "names", needed)
	}
	for volume := range spec.each("volumes") {
		g.volumeNeeds(i, volume)
	}
	for _, list := range []string{"initContainers", "containers"} {
		for container := range spec.each(list) {
			for source := range container.each("envFrom") {
				g.config(i, "ConfigMap", source.text("configMapRef", "name"), "reads")
				g.config(i, "Secret", source.text("secretRef", "name"), "reads")
			}
			for variable := range container.each("env") {
				g.config(i, "ConfigMap", variable.text("valueFrom", "configMapKeyRef", "name"), "reads")
				g.config(i, "Secret", variable.text("valueFrom", "secretKeyRef", "name"), "reads")
			}
		}
	}
}

func (g *Graph) volumeNeeds(i int, volume object) {
	g.config(i, "ConfigMap", volume.text("configMap", "name"), "mounts")
	for _, path := range volumeSecrets {
		g.config(i, "Secret", volume.text(path...), "mounts")
	}
	for source := range volume.each("projected", "sources") {
		g.config(i, "ConfigMap", source.text("configMap", "name"), "mounts")
		g.config(i, "Secret", source.text("secret", "name"), "mounts")
	}
	g.refer(i, g.local(i, "", "PersistentVolumeClaim", volume.text("persistentVolumeClaim", "claimName")), "mounts", needed)
	if spec := volume.at("ephemeral", "volumeClaimTemplate", "spec"); spec != nil {
		g.claimNeeds(i, spec)
	}
	if class := volume.text("csi", "volumeAttributes", "secretProviderClass"); class != "" {
		g.refer(i, g.local(i, "secrets-store.csi.x-k8s.io", "SecretProviderClass", class), "mounts", needed)
	}
}

// config refers to a ConfigMap or Secret, or else to the object from which a controller makes it.
func (g *Graph) config(i int, kind, name, verb string) {
	if name == "" {
		return
	}
	id := g.local(i, "", kind, name)
	if g.refer(i, id, verb, needed) {
		return
	}
	if producer, ok := g.producers[id]; ok {
		g.add(i, producer, verb+" the Secret made from", needed)
	} else if kind == "Secret" {
		g.unmet[i] = true
	}
}
