package refs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// load reads documents of the form "apiVersion Kind name", and then the other fields.
func load(t *testing.T, docs ...string) []*resource.Resource {
	t.Helper()
	var text strings.Builder
	for _, doc := range docs {
		f := strings.SplitN(doc+" ", " ", 4)
		text.WriteString("---\n{apiVersion: " + f[0] + ", kind: " + f[1] + ", metadata: {name: " + strings.ReplaceAll(f[2], "_", " ") + "}, " + f[3] + "}\n")
	}
	// A stored revision may hold values of any type.
	stored, err := resource.ReadStored("test.yaml", text.String())
	var set resource.Set
	if err == nil {
		set, err = resource.Resolve(stored, "shop", nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	objects := make([]*resource.Resource, len(set.Resources))
	for i := range objects {
		objects[i] = &set.Resources[i]
	}
	return objects
}

// orders gives "need > user" for each reference, with "!" after a need that must be ready.
func orders(t *testing.T, docs ...string) []string {
	t.Helper()
	objects := load(t, docs...)
	var got []string
	note := func(need, user int, rule refs.Rule) {
		got = append(got, objects[need].ID.Name+map[bool]string{true: "!"}[rule.Ready]+" > "+objects[user].ID.Name)
	}
	g := refs.Find(objects, func(int) string { return "CREATE" })
	for _, r := range g.Refs {
		note(r.Need, r.User, r.Rule)
	}
	for _, f := range g.Fans {
		for _, need := range f.Needs {
			for _, user := range f.Users {
				note(need, user, f.Rule)
			}
		}
	}
	slices.Sort(got)
	return got
}

func TestPodReferences(t *testing.T) {
	for spec, target := range map[string]string{
		"serviceAccountName: x":                                                  "v1 ServiceAccount",
		"serviceAccount: x":                                                      "v1 ServiceAccount",
		"priorityClassName: x":                                                   "scheduling.k8s.io/v1 PriorityClass",
		"runtimeClassName: x":                                                    "node.k8s.io/v1 RuntimeClass",
		"imagePullSecrets: [{name: x}]":                                          "v1 Secret",
		"resourceClaims: [{resourceClaimName: x}]":                               "resource.k8s.io/v1 ResourceClaim",
		"volumes: [{configMap: {name: x}}]":                                      "v1 ConfigMap",
		"volumes: [{secret: {secretName: x}}]":                                   "bitnami.com/v1 SealedSecret",
		"volumes: [{csi: {nodePublishSecretRef: {name: x}}}]":                    "v1 Secret",
		"volumes: [{projected: {sources: [{secret: {name: x}}]}}]":               "v1 Secret",
		"volumes: [{persistentVolumeClaim: {claimName: x}}]":                     "v1 PersistentVolumeClaim",
		"initContainers: [{envFrom: [{configMapRef: {name: x}}]}]":               "v1 ConfigMap",
		"initContainers: [{env: [{valueFrom: {secretKeyRef: {name: x}}}]}]":      "v1 Secret",
		"volumes: [3, {configMap: x}, {secret: {secretName: [x]}}], hostname: x": "v1 LimitRange",
	} {
		spec = "spec: {containers: [], " + spec + "}"
		got := orders(t, target+" x", "v1 Service x", "v1 Pod a "+spec, "apps/v1 DaemonSet b spec: {template: {"+spec+"}}",
			"batch/v1 CronJob c spec: {jobTemplate: {spec: {template: {"+spec+"}}}}", "argoproj.io/v1alpha1 Rollout d spec: {template: {"+spec+"}}")
		if diff := cmp.Diff([]string{"x > a", "x > b", "x > c", "x > d"}, got); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
	}
}

func TestKindReferences(t *testing.T) {
	const rbac, service = "rbac.authorization.k8s.io/v1 ", "service: {namespace: shop, name: svc}"
	backend := []string{"v1 Service svc spec: {selector: {app: a, tier: b}}", "apps/v1 Deployment server spec: {template: {metadata: {labels: {app: a, tier: b}}}}",
		"apps/v1 Deployment other spec: {template: {metadata: {labels: {app: a}}}}"}
	tests := []struct{ docs, want []string }{
		{[]string{rbac + "ClusterRole role", rbac + "RoleBinding b1 roleRef: {kind: ClusterRole, name: role}, subjects: [{kind: ServiceAccount, name: default}]",
			rbac + `ClusterRoleBinding b2 subjects: [{kind: Group, name: "system:serviceaccounts:shop"}]`,
			rbac + "ClusterRoleBinding b3 subjects: [{kind: ServiceAccount, name: default, namespace: lab}]", "v1 Pod pod spec: {}"},
			[]string{"b1 > pod", "b2 > pod", "role > b1"}},
		{[]string{"v1 Service svc", "storage.k8s.io/v1 StorageClass class", "apps/v1 StatefulSet db spec: {serviceName: svc, volumeClaimTemplates: [{spec: {storageClassName: class}}]}"},
			[]string{"class > db", "svc > db"}},
		{[]string{"v1 PersistentVolume v1", "v1 PersistentVolume v2 spec: {claimRef: {namespace: shop, name: claim}}", "v1 PersistentVolumeClaim claim spec: {volumeName: v1}"},
			[]string{"v1 > claim", "v2 > claim"}},
		{[]string{"v1 ServiceAccount sa", "v1 Secret token,_annotations:_{kubernetes.io/service-account.name:_sa} type: kubernetes.io/service-account-token"}, []string{"sa > token"}},
		{[]string{"apps/v1 Deployment api", "autoscaling/v2 HorizontalPodAutoscaler hpa spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}"}, []string{"api > hpa"}},
		{[]string{"networking.k8s.io/v1 IngressClass class", "networking.k8s.io/v1 Ingress in spec: {ingressClassName: class}"}, []string{"class > in"}},
		{[]string{"cert-manager.io/v1 Issuer ca", "cert-manager.io/v1 Certificate cert spec: {secretName: tls, issuerRef: {name: ca}}", "v1 Pod pod spec: {volumes: [{secret: {secretName: tls}}]}"},
			[]string{"ca > cert", "cert > pod"}},
		{append(backend, "apiregistration.k8s.io/v1 APIService api spec: {group: a.io, version: v1, "+service+"}", "a.io/v1 Thing thing"),
			[]string{"api! > thing", "server! > api", "svc > api"}},
		{append(backend, "apiextensions.k8s.io/v1 CustomResourceDefinition crd spec: {group: a.io, names: {kind: Thing}, conversion: {webhook: {clientConfig: {"+service+"}}}}", "a.io/v1 Thing thing"),
			[]string{"crd! > thing", "server! > thing", "svc > thing"}},
		{[]string{"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration hook",
			"batch/v1 Job create spec: {template: {spec: {containers: [{args: [--secret-name=hook]}]}}}",
			"batch/v1 Job patch spec: {template: {spec: {containers: [{args: [--webhook-name, hook]}]}}}"}, []string{"hook > patch"}},
	}
	for _, tt := range tests {
		if diff := cmp.Diff(tt.want, orders(t, tt.docs...)); diff != "" {
			t.Errorf("%v: %s", tt.docs, diff)
		}
	}
}

func TestAdmission(t *testing.T) {
	const all = `rules: [{apiGroups: ["*"], operations: ["*"], resources: ["*"]}], `
	for _, tt := range []struct{ webhook, want string }{
		{all, "api away lab policy"},
		{`rules: [{apiGroups: [""], operations: [CREATE], resources: [pods]}]`, "api"},
		{`rules: [{apiGroups: ["*"], operations: [CREATE], resources: [networkpolicies, deployments/scale]}]`, "policy"},
		{`rules: [{apiGroups: ["*"], operations: [UPDATE, DELETE], resources: ["*"]}]`, ""},
		{`rules: [{apiGroups: ["*"], operations: ["*"], resources: ["*"], scope: Cluster}]`, "lab"},
		{`matchPolicy: Exact, rules: [{apiGroups: ["*"], apiVersions: [v2], operations: ["*"], resources: ["*"]}]`, ""},
		{all + "objectSelector: {matchLabels: {app: api}}", "api"},
		{all + "objectSelector: {matchLabels: {app.kubernetes.io/managed-by: Helm}}", "api away lab policy"},
		{all + "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [shop]}]}", "away lab"},
		{all + "namespaceSelector: {matchExpressions: [{key: checked, operator: Exists}]}", "api policy"},
	} {
		var got []string
		for _, order := range orders(t, "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration hook webhooks: [{"+tt.webhook+"}]",
			"apps/v1 Deployment api spec: {template: {metadata: {labels: {app: api}}, spec: {}}}", "networking.k8s.io/v1 NetworkPolicy policy",
			"v1 Namespace lab", "v1 Secret away,_namespace:_lab") {
			if user, ok := strings.CutPrefix(order, "hook > "); ok {
				got = append(got, user)
			}
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %v, want %s", tt.webhook, got, tt.want)
		}
	}
}

func TestCustomObjectReferences(t *testing.T) {
	for spec, target := range map[string]string{
		"serviceAccountName: x":                                      "v1 ServiceAccount",
		"pod: {serviceAccount: {name: x}}":                           "v1 ServiceAccount",
		"secrets: [x, x]":                                            "v1 Secret",
		"auth: [{passwordSecretKeyRef: {name: x, key: k}}]":          "v1 Secret",
		"tls: {secretName: x}":                                       "bitnami.com/v1 SealedSecret",
		"imagePullSecrets: [{name: x}]":                              "v1 Secret",
		"existingConfigMap: x":                                       "v1 ConfigMap",
		"volumes: [{persistentVolumeClaim: {claimName: x}}]":         "v1 PersistentVolumeClaim",
		"storage: {storageClassName: x}":                             "storage.k8s.io/v1 StorageClass",
		"targetRef: {apiVersion: apps/v1, kind: DaemonSet, name: x}": "apps/v1 DaemonSet",
		"clusterRef: {name: x}":                                      "a.io/v1 Cluster",
	} {
		if got := orders(t, target+" x", "v1 Service x", "a.io/v1 Thing t spec: {name: x, "+spec+"}"); !slices.Equal(got, []string{"x > t"}) {
			t.Errorf("%s: got %v", spec, got)
		}
	}
	got := orders(t, "v1 Secret x", "b.io/v1 Cluster x", "v1 ServiceAccount sa", "rbac.authorization.k8s.io/v1 RoleBinding b subjects: [{kind: ServiceAccount, name: sa}]",
		"a.io/v1 Thing t spec: {serviceAccountName: sa, secretRef: {name: x, namespace: lab}, clusterName: x, ref: {apiVersion: c.io/v1, kind: Cluster, name: x}}")
	if want := []string{"b > t", "sa > t"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOperators(t *testing.T) {
	const rbac = "rbac.authorization.k8s.io/v1 "
	const crd = "apiextensions.k8s.io/v1 CustomResourceDefinition crd spec: {group: a.io, names: {kind: Thing}}"
	role := func(verb string) string {
		return rbac + "ClusterRole role rules: [{apiGroups: [a.io], verbs: [" + verb + "]}]"
	}
	for want, more := range map[string][]string{
		"boss":                  {crd, role("update")},
		"boss web some-manager": {crd, role("watch")},
		"some-manager":          nil,
	} {
		operators := refs.Operators(load(t, append(more, "a.io/v1 Thing t", "batch/v1 Job job spec: {template: {spec: {}}}",
			rbac+"ClusterRoleBinding b roleRef: {kind: ClusterRole, name: role}, subjects: [{kind: ServiceAccount, name: sa, namespace: shop}]",
			"apps/v1 Deployment boss spec: {template: {spec: {serviceAccountName: sa}}}", "apps/v1 Deployment web spec: {template: {spec: {}}}",
			"apps/v1 Deployment some-manager spec: {template: {spec: {}}}")...))
		names := lo.Map(operators[schema.GroupKind{Group: "a.io", Kind: "Thing"}], func(id resource.ID, _ int) string { return id.Name })
		if got := strings.Join(names, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
