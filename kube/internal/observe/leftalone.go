package observe

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// autoscalers are the kinds whose spec.scaleTargetRef takes a workload's replicas.
var autoscalers = map[schema.GroupKind]bool{
	api.AutoscalerKind.GroupKind():           true,
	{Group: "keda.sh", Kind: "ScaledObject"}: true,
}

// Expect takes note of the autoscalers, CRDs and selectors that the manifests bring.
func (o *Observation) Expect(wanted []resource.Resource) {
	for _, r := range wanted {
		if autoscalers[r.ID.GroupKind()] && !r.Policy.Skip {
			o.noteAutoscaler(r.Object, r.ID.Namespace)
		} else if r.ID.IsCRD() {
			o.noteScale(r.Object)
		}
	}
	o.Selectors = sync.OnceValue(func() reconcile.Selectors { return reconcile.FindSelectors(wanted) })
}

func (o *Observation) noteAutoscaler(autoscaler api.Object, namespace string) {
	least, given := fields.Map(autoscaler.Object).Number("spec", "minReplicas")
	// KEDA scales to zero and back by itself, beside the HorizontalPodAutoscaler that it makes.
	keda := autoscaler.GetKind() == "ScaledObject" ||
		slices.ContainsFunc(autoscaler.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "ScaledObject" })
	target := scaleTarget(autoscaler, namespace)
	o.autoscaled[target] = o.autoscaled[target] || keda || given && least == 0
}

func (o *Observation) noteScale(definition api.Object) {
	crd, _ := resource.ParseCRD(definition)
	for _, version := range crd.Versions {
		if version.ReplicasPath != "" {
			o.scalePaths[crd.WithVersion(version.Name)] = strings.Split(strings.TrimPrefix(version.ReplicasPath, "."), ".")
		}
	}
}

// Scaling says who sets the count of a resource's replicas, and where it is.
func (o *Observation) Scaling(r *resource.Resource) (scaling reconcile.Scaling) {
	// The group of a scaleTargetRef is optional, and often out of date.
	scaling.ToZero, scaling.Autoscaled = o.autoscaled[resource.ID{Kind: r.ID.Kind, Namespace: r.ID.Namespace, Name: r.ID.Name}]
	if !scaling.Autoscaled && r.Policy.ReplicasOnCreation == nil {
		return scaling
	}
	if scaling.Path = o.scalePaths[r.Object.GroupVersionKind()]; scaling.Path != nil {
		return scaling
	}
	scaling.Path = []string{"spec", "replicas"}
	// For a user who may not read the CRD, what was written through the scale subresource tells.
	for _, entry := range lo.FromPtr(o.objects[r.ID]).ManagedFields {
		if entry.Subresource == "scale" && !fields.Builtin(r.ID.Group) {
			fieldsOf(entry).Iterate(func(field smd.Path) {
				scaling.Path = lo.Map(field, func(step smd.PathElement, _ int) string { return lo.FromPtr(step.FieldName) })
			})
		}
	}
	return scaling
}

// LeftAlone lists the fields of a resource that others own once it exists.
func (o *Observation) LeftAlone(r *resource.Resource) []fields.Path {
	return reconcile.LeftAlone(r, o.Scaling(r))
}

// addAutoscalers notes the autoscalers that others have set on a namespace's
// workloads. The release's own count only while they are in its manifests.
func (o *Observation) addAutoscalers(ctx context.Context, namespace string) error {
	live, _, err := api.In(o.client, api.Whole(), api.AutoscalerKind, namespace).List(ctx)
	if api.Denied(err) {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, autoscaler := range live {
		if autoscaler.GetAnnotations()[marks.ReleaseName] != o.release {
			o.noteAutoscaler(autoscaler, namespace)
		}
	}
	return wrapRead(Place{api.AutoscalerKind.GroupKind(), namespace}, err)
}

// addScale reads where a custom kind has its count of replicas.
func (o *Observation) addScale(ctx context.Context, kind api.Kind) error {
	crd, found, err := api.In(o.client, api.Whole(), api.CRDKind, "").Get(ctx, kind.Plural+"."+kind.Group)
	if found {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.noteScale(crd)
	}
	return lo.Ternary(api.Denied(err), nil, err)
}

func scaleTarget(autoscaler api.Object, namespace string) resource.ID {
	kind, _, _ := unstructured.NestedString(autoscaler.Object, "spec", "scaleTargetRef", "kind")
	name, _, _ := unstructured.NestedString(autoscaler.Object, "spec", "scaleTargetRef", "name")
	if kind == "" {
		kind = "Deployment"
	}
	return resource.ID{Kind: kind, Namespace: namespace, Name: name}
}

func scalableNamespaces(resources []resource.Resource, kinds map[schema.GroupKind]api.Kind) map[string]bool {
	namespaces := map[string]bool{}
	for _, r := range resources {
		if kind := kinds[r.ID.GroupKind()]; kind.HasScale && kind.Namespaced {
			namespaces[r.ID.Namespace] = true
		}
	}
	return namespaces
}

// IsAutoscaler reports whether objects of this kind take over a workload's replicas.
func IsAutoscaler(id resource.ID) bool { return autoscalers[id.GroupKind()] }
