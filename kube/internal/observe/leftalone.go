package observe

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/internal/fieldpath"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// autoscalers are the kinds whose spec.scaleTargetRef takes a workload's replicas.
var autoscalers = map[schema.GroupKind]bool{
	api.AutoscalerKind.GroupKind():           true,
	{Group: "keda.sh", Kind: "ScaledObject"}: true,
}

// Expect takes note of the autoscalers that the manifests bring.
func (o *Observation) Expect(wanted []resource.Resource) {
	for _, r := range wanted {
		if autoscalers[r.ID.GroupKind()] && !r.Policy.Skip {
			o.autoscaled[scaleTarget(r.Object, r.ID.Namespace)] = true
		}
	}
}

// Autoscaled reports whether an autoscaler targets the workload.
func (o *Observation) Autoscaled(id resource.ID) bool {
	// The group of a scaleTargetRef is optional, and often out of date.
	id.Group = ""
	return o.autoscaled[id]
}

// LeftAlone lists the fields of a resource that others own once it exists.
func (o *Observation) LeftAlone(r *resource.Resource) []fieldpath.Path {
	var paths []fieldpath.Path
	for _, text := range r.Policy.IgnorePaths {
		// The loader has refused any path that does not parse.
		if path, err := fieldpath.Parse(text); err == nil {
			// A Secret's stringData is sent, and stored, as data.
			if r.ID.GroupKind() == api.SecretKind.GroupKind() && len(path) > 0 && path[0] == field("stringData") {
				path[0] = field("data")
			}
			paths = append(paths, path)
		}
	}
	if o.Autoscaled(r.ID) {
		paths = append(paths, fieldpath.Path{field("spec"), field("replicas")})
	}
	if r.ID.Kind == "ClusterRole" && r.Object.Object["aggregationRule"] != nil && r.Object.Object["rules"] != nil {
		paths = append(paths, fieldpath.Path{field("rules")})
	}
	return paths
}

func field(key string) fieldpath.Segment { return fieldpath.Segment{Kind: fieldpath.Field, Key: key} }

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
			o.autoscaled[scaleTarget(autoscaler, namespace)] = true
		}
	}
	return wrapRead(Place{api.AutoscalerKind.GroupKind(), namespace}, err)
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
