package refs

import (
	"cmp"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

type groupKind struct{ group, kind string }

func kindOf(id resource.ID) groupKind { return groupKind{id.Group, id.Kind} }

const (
	rbac         = "rbac.authorization.k8s.io"
	registration = "admissionregistration.k8s.io"
	networking   = "networking.k8s.io"
	storage      = "storage.k8s.io"
	flowControl  = "flowcontrol.apiserver.k8s.io"
	gateway      = "gateway.networking.k8s.io"
	certManager  = "cert-manager.io"
)

var (
	needed   = Rule{Strength: Needed, Pulls: true}
	advisory = Rule{Strength: Advisory}
)

// offers records, by kind, what an object provides to others that do not name it.
var offers = map[groupKind]func(*Graph, int){
	{"apiextensions.k8s.io", "CustomResourceDefinition"}: func(g *Graph, i int) {
		crd, _ := resource.ParseCRD(g.objects[i].Object)
		g.kinds[groupKind{crd.Group, crd.Kind}] = definition{crd, i}
	},
	{"apiregistration.k8s.io", "APIService"}: func(g *Graph, i int) {
		if spec := g.body(i).Map("spec"); spec.Map("service") != nil {
			g.groups[spec.Text("group")+"/"+spec.Text("version")] = i
		}
	},
	{"", "ResourceQuota"}:                     offerPolicy,
	{"", "LimitRange"}:                        offerPolicy,
	{networking, "NetworkPolicy"}:             offerPolicy,
	{rbac, "RoleBinding"}:                     offerRights,
	{rbac, "ClusterRoleBinding"}:              offerRights,
	{certManager, "Certificate"}:              offerSecret("spec", "secretName"),
	{"external-secrets.io", "ExternalSecret"}: offerSecret("spec", "target", "name"),
	{"bitnami.com", "SealedSecret"}:           offerSecret("spec", "template", "metadata", "name"),
}

// needs records, by kind, what an object names. Pod templates are read on any kind.
var needs = map[groupKind]func(*Graph, int){
	{rbac, "RoleBinding"}:        needRole,
	{rbac, "ClusterRoleBinding"}: needRole,
	{"", "ServiceAccount"}: func(g *Graph, i int) {
		for _, secret := range g.body(i).Maps("imagePullSecrets") {
			g.config(i, "Secret", secret.Text("name"), "pulls images with")
		}
	},
	{"", "Secret"}: func(g *Graph, i int) {
		// The token controller deletes a token whose account does not exist.
		if body := g.body(i); body.Text("type") == "kubernetes.io/service-account-token" {
			account := g.local(i, "", "ServiceAccount", body.Text("metadata", "annotations", "kubernetes.io/service-account.name"))
			g.refer(i, account, "is a token of", needed)
		}
	},
	{"", "PersistentVolumeClaim"}: func(g *Graph, i int) { g.claimNeeds(i, g.body(i).Map("spec")) },
	{"", "PersistentVolume"}: func(g *Graph, i int) {
		ref := g.body(i).Map("spec", "claimRef")
		if claim, ok := g.byID[resource.ID{Kind: "PersistentVolumeClaim", Namespace: ref.Text("namespace"), Name: ref.Text("name")}]; ok {
			g.add(claim, i, "is reserved", needed)
		}
	},
	{"apps", "StatefulSet"}: func(g *Graph, i int) {
		spec := g.body(i).Map("spec")
		g.refer(i, g.local(i, "", "Service", spec.Text("serviceName")), "is governed by", needed)
		for _, claim := range spec.Maps("volumeClaimTemplates") {
			g.claimNeeds(i, claim.Map("spec"))
		}
	},
	{"batch", "Job"}: needPatchedWebhook,
	{"autoscaling", "HorizontalPodAutoscaler"}:      needScaleTarget("scaleTargetRef"),
	{"autoscaling.k8s.io", "VerticalPodAutoscaler"}: needScaleTarget("targetRef"),
	{"keda.sh", "ScaledObject"}:                     needScaleTarget("scaleTargetRef"),

	{networking, "Ingress"}:                            needClusterObject(networking, "IngressClass", "spec", "ingressClassName"),
	{gateway, "Gateway"}:                               needClusterObject(gateway, "GatewayClass", "spec", "gatewayClassName"),
	{storage, "StorageClass"}:                          needClusterObject(storage, "CSIDriver", "provisioner"),
	{flowControl, "FlowSchema"}:                        needClusterObject(flowControl, "PriorityLevelConfiguration", "spec", "priorityLevelConfiguration", "name"),
	{registration, "ValidatingAdmissionPolicyBinding"}: needClusterObject(registration, "ValidatingAdmissionPolicy", "spec", "policyName"),
	{registration, "MutatingAdmissionPolicyBinding"}:   needClusterObject(registration, "MutatingAdmissionPolicy", "spec", "policyName"),

	{registration, "ValidatingWebhookConfiguration"}: needWebhookBackends,
	{registration, "MutatingWebhookConfiguration"}:   needWebhookBackends,
	{"apiregistration.k8s.io", "APIService"}: func(g *Graph, i int) {
		g.backend(i, g.body(i).Map("spec", "service"), true)
	},
	{certManager, "Certificate"}: func(g *Graph, i int) {
		ref := g.body(i).Map("spec", "issuerRef")
		g.needStore(i, cmp.Or(ref.Text("group"), certManager), cmp.Or(ref.Text("kind"), "Issuer"), ref.Text("name"))
	},
	{"external-secrets.io", "ExternalSecret"}: func(g *Graph, i int) {
		ref := g.body(i).Map("spec", "secretStoreRef")
		g.needStore(i, "external-secrets.io", cmp.Or(ref.Text("kind"), "SecretStore"), ref.Text("name"))
	},
}

// local names an object in the namespace of object i.
func (g *Graph) local(i int, group, kind, name string) resource.ID {
	return resource.ID{Group: group, Kind: kind, Namespace: g.objects[i].ID.Namespace, Name: name}
}

func policiesKey(namespace string) string { return "policies/" + namespace }

func offerPolicy(g *Graph, i int) {
	namespace := g.objects[i].ID.Namespace
	fan := g.fan(policiesKey(namespace), "the quotas, limit ranges and network policies of namespace "+namespace,
		"has pods that are subject to", Rule{Strength: Advisory, Pulls: true})
	fan.Needs = append(fan.Needs, i)
}

// rightsKey names the bindings of one account. An empty name means every account
// of the namespace, and an empty namespace every account of the cluster.
func rightsKey(namespace, account string) string { return "rights/" + namespace + "/" + account }

func offerRights(g *Graph, i int) {
	for _, subject := range g.body(i).Maps("subjects") {
		var namespace, account, who string
		switch kind, name := subject.Text("kind"), subject.Text("name"); {
		case kind == "ServiceAccount":
			namespace, account = cmp.Or(subject.Text("namespace"), g.objects[i].ID.Namespace), name
			who = "ServiceAccount " + namespace + "/" + account
		case kind == "User" && strings.HasPrefix(name, "system:serviceaccount:"):
			namespace, account, _ = strings.Cut(strings.TrimPrefix(name, "system:serviceaccount:"), ":")
			who = "ServiceAccount " + namespace + "/" + account
		case kind == "Group" && strings.HasPrefix(name, "system:serviceaccounts"):
			namespace = strings.TrimPrefix(strings.TrimPrefix(name, "system:serviceaccounts"), ":")
			who = "group " + name
		default:
			continue
		}
		fan := g.fan(rightsKey(namespace, account), "the role bindings of "+who, "gets its rights from", needed)
		fan.Needs = appendOnce(fan.Needs, i)
	}
}

// offerSecret reads the name of the Secret that a controller makes from the object.
func offerSecret(path ...string) func(*Graph, int) {
	return func(g *Graph, i int) {
		g.producers[g.local(i, "", "Secret", cmp.Or(g.body(i).Text(path...), g.objects[i].ID.Name))] = i
	}
}

func needRole(g *Graph, i int) {
	ref := g.body(i).Map("roleRef")
	role := g.local(i, rbac, ref.Text("kind"), ref.Text("name"))
	if role.Kind == "ClusterRole" {
		role.Namespace = ""
	}
	g.refer(i, role, "grants", needed)
}

func needScaleTarget(field string) func(*Graph, int) {
	return func(g *Graph, i int) {
		ref := g.body(i).Map("spec", field)
		group, _, grouped := strings.Cut(cmp.Or(ref.Text("apiVersion"), "apps/v1"), "/")
		if !grouped {
			group = ""
		}
		g.refer(i, g.local(i, group, cmp.Or(ref.Text("kind"), "Deployment"), ref.Text("name")), "scales", advisory)
	}
}

func needClusterObject(group, kind string, path ...string) func(*Graph, int) {
	return func(g *Graph, i int) {
		g.refer(i, resource.ID{Group: group, Kind: kind, Name: g.body(i).Text(path...)}, "names", needed)
	}
}

// needStore refers to a kind that may be namespaced or not.
func (g *Graph) needStore(i int, group, kind, name string) {
	if !g.refer(i, g.local(i, group, kind, name), "names", needed) {
		g.refer(i, resource.ID{Group: group, Kind: kind, Name: name}, "names", needed)
	}
}

func (g *Graph) claimNeeds(i int, spec fields.Map) {
	g.refer(i, resource.ID{Group: storage, Kind: "StorageClass", Name: spec.Text("storageClassName")}, "claims storage of", needed)
	g.refer(i, resource.ID{Kind: "PersistentVolume", Name: spec.Text("volumeName")}, "claims", needed)
}

// BindingMode gives the volumeBindingMode of a claim's StorageClass, or "" if
// that class is not in the set.
func (g *Graph) BindingMode(claim int) string {
	class, ok := g.byID[resource.ID{Group: storage, Kind: "StorageClass", Name: g.body(claim).Text("spec", "storageClassName")}]
	if !ok {
		return ""
	}
	return cmp.Or(g.body(class).Text("volumeBindingMode"), "Immediate")
}
