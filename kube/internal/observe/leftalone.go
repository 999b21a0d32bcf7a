package observe

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// scalers are the kinds that take over a workload's replicas, each with the field of its spec that names the workload.
var scalers = map[schema.GroupKind]string{
	api.AutoscalerKind.GroupKind():           "scaleTargetRef",
	{Group: "keda.sh", Kind: "ScaledObject"}: "scaleTargetRef",
	canaryKind:                               "targetRef",
}

var canaryKind = schema.GroupKind{Group: "flagger.app", Kind: "Canary"}

// Expect takes note of the scalers, CRDs and selectors that the manifests bring.
func (o *Observation) Expect(wanted []resource.Resource) {
	for _, r := range wanted {
		if IsScaler(r.ID) && !r.Policy.Skip {
			o.noteScaler(r.ID.GroupKind(), r.Object, r.ID.Namespace)
		} else if r.ID.IsCRD() {
			o.noteScale(r.Object)
		}
	}
	o.Selectors = sync.OnceValue(func() reconcile.Selectors { return reconcile.FindSelectors(wanted) })
}

func (o *Observation) noteScaler(kind schema.GroupKind, scaler api.Object, namespace string) {
	spec := fields.Map(scaler.Object).Map("spec")
	// The group in the reference is optional, and often out of date.
	ref := spec.Map(scalers[kind])
	target := resource.ID{Kind: cmp.Or(ref.Text("kind"), "Deployment"), Namespace: namespace, Name: ref.Text("name")}
	scaling := o.scaled[target]
	if kind == canaryKind {
		scaling.Parked = true
	} else {
		least, given := spec.Number("minReplicas")
		// KEDA scales to zero and back by itself, beside the HorizontalPodAutoscaler that it makes.
		keda := kind.Kind == "ScaledObject" ||
			slices.ContainsFunc(scaler.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "ScaledObject" })
		scaling.Autoscaled, scaling.ToZero = true, scaling.ToZero || keda || given && least == 0
	}
	o.scaled[target] = scaling
}

// Scaled says which controllers set a workload's count of replicas. It leaves the path out.
func (o *Observation) Scaled(id resource.ID) reconcile.Scaling {
	id.Group = ""
	return o.scaled[id]
}

// ExpectScaled restores an earlier answer of [Observation.Scaled].
func (o *Observation) ExpectScaled(id resource.ID, scaling reconcile.Scaling) {
	id.Group = ""
	o.scaled[id] = scaling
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
func (o *Observation) Scaling(r *resource.Resource) reconcile.Scaling {
	scaling := o.Scaled(r.ID)
	if !scaling.ByOthers() && r.Policy.ReplicasOnCreation == nil {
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
			o.noteScaler(api.AutoscalerKind.GroupKind(), autoscaler, namespace)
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

func scalableNamespaces(resources []resource.Resource, kinds map[schema.GroupKind]api.Kind) map[string]bool {
	namespaces := map[string]bool{}
	for _, r := range resources {
		if kind := kinds[r.ID.GroupKind()]; kind.HasScale && kind.Namespaced {
			namespaces[r.ID.Namespace] = true
		}
	}
	return namespaces
}

// IsScaler reports whether objects of this kind take over a workload's replicas.
func IsScaler(id resource.ID) bool { return scalers[id.GroupKind()] != "" }
