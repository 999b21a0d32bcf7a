package refs

import (
	"cmp"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// pod is a pod, or the template of an object's pods.
type pod struct{ spec, labels fields.Map }

// podOf looks for the template by shape, so that custom workloads count too.
func podOf(r *resource.Resource) pod {
	template := fields.Map(r.Object.Object)
	switch kindOf(r.ID) {
	case groupKind{"", "Pod"}:
	case groupKind{"batch", "CronJob"}:
		template = template.Map("spec", "jobTemplate", "spec", "template")
	default:
		template = template.Map("spec", "template")
		if !fields.Builtin(r.ID.Group) && template.List("spec", "containers") == nil {
			return pod{}
		}
	}
	return pod{spec: template.Map("spec"), labels: template.Map("metadata", "labels")}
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
	account := cmp.Or(spec.Text("serviceAccountName"), spec.Text("serviceAccount"), "default")
	g.refer(i, g.local(i, "", "ServiceAccount", account), "runs as", needed)
	if len(g.fans) > 0 {
		g.joinRights(i, namespace, account)
		g.join(i, policiesKey(namespace))
	}
	g.refer(i, resource.ID{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: spec.Text("priorityClassName")}, "names", needed)
	g.refer(i, resource.ID{Group: "node.k8s.io", Kind: "RuntimeClass", Name: spec.Text("runtimeClassName")}, "names", needed)
	for _, secret := range spec.Maps("imagePullSecrets") {
		g.config(i, "Secret", secret.Text("name"), "pulls images with")
	}
	for _, claim := range spec.Maps("resourceClaims") {
		g.refer(i, g.local(i, "resource.k8s.io", "ResourceClaim", claim.Text("resourceClaimName")), "names", needed)
		g.refer(i, g.local(i, "resource.k8s.io", "ResourceClaimTemplate", claim.Text("resourceClaimTemplateName")), "names", needed)
	}
	for _, volume := range spec.Maps("volumes") {
		g.volumeNeeds(i, volume)
	}
	for _, list := range []string{"initContainers", "containers"} {
		for _, container := range spec.Maps(list) {
			for _, source := range container.Maps("envFrom") {
				g.config(i, "ConfigMap", source.Text("configMapRef", "name"), "reads")
				g.config(i, "Secret", source.Text("secretRef", "name"), "reads")
			}
			for _, variable := range container.Maps("env") {
				g.config(i, "ConfigMap", variable.Text("valueFrom", "configMapKeyRef", "name"), "reads")
				g.config(i, "Secret", variable.Text("valueFrom", "secretKeyRef", "name"), "reads")
			}
		}
	}
}

// joinRights puts an object after the role bindings of the account that its pods run as.
func (g *Graph) joinRights(i int, namespace, account string) {
	g.join(i, rightsKey(namespace, account))
	g.join(i, rightsKey(namespace, ""))
	g.join(i, rightsKey("", ""))
}

func (g *Graph) volumeNeeds(i int, volume fields.Map) {
	g.config(i, "ConfigMap", volume.Text("configMap", "name"), "mounts")
	for _, path := range volumeSecrets {
		g.config(i, "Secret", volume.Text(path...), "mounts")
	}
	for _, source := range volume.Maps("projected", "sources") {
		g.config(i, "ConfigMap", source.Text("configMap", "name"), "mounts")
		g.config(i, "Secret", source.Text("secret", "name"), "mounts")
	}
	g.refer(i, g.local(i, "", "PersistentVolumeClaim", volume.Text("persistentVolumeClaim", "claimName")), "mounts", needed)
	if spec := volume.Map("ephemeral", "volumeClaimTemplate", "spec"); spec != nil {
		g.claimNeeds(i, spec)
	}
	if class := volume.Text("csi", "volumeAttributes", "secretProviderClass"); class != "" {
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
