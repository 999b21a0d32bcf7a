package reconcile

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/samber/lo"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// Scaling says who sets a workload's count of replicas.
type Scaling struct {
	// Path is that of the count, as the scale subresource has it.
	Path []string
	// Autoscaled is set if an autoscaler targets the workload, and ToZero if it works at zero too.
	Autoscaled, ToZero bool
	// Parked is set if a canary's controller keeps the workload at zero between its trials.
	Parked bool
}

// ByOthers reports whether a controller sets the count.
func (s Scaling) ByOthers() bool { return s.Autoscaled || s.Parked }

// stalled reports whether the live workload is at zero, where its autoscaler is off, and the manifest asks for more.
func (s Scaling) stalled(manifest, live map[string]any) bool {
	return s.off(live) && fields.Map(manifest).Int(s.Path...) > 0
}

func (s Scaling) off(object map[string]any) bool {
	count, given := fields.Map(object).Number(s.Path...)
	return s.Autoscaled && !s.ToZero && given && count == 0
}

func pathOf(names ...string) fields.Path {
	return lo.Map(names, func(name string, _ int) fields.Segment { return fields.Segment{Key: name} })
}

// Ceded lists the fields that the manifest leaves to others once the object exists:
// by its ignore-paths, to a controller that scales it, or to the aggregation of roles.
func Ceded(r *resource.Resource, scaling Scaling) (paths []fields.Path) {
	for _, text := range r.Policy.IgnorePaths {
		// The loader has refused any path that does not parse.
		if path, err := fields.ParsePath(text); err == nil {
			// A Secret's stringData is sent, and stored, as data.
			if r.ID.Group == "" && r.ID.Kind == "Secret" && path[0].Key == "stringData" {
				path[0].Key = "data"
			}
			paths = append(paths, path)
		}
	}
	if scaling.ByOthers() {
		paths = append(paths, pathOf(scaling.Path...))
	}
	if r.ID.Kind == "ClusterRole" && r.Object.Object["aggregationRule"] != nil && r.Object.Object["rules"] != nil {
		paths = append(paths, pathOf("rules"))
	}
	return paths
}

// LeftAlone lists the fields that keep their live value in an update: those that are
// [Ceded], and those for which the manifest has only a first value or a placeholder.
func LeftAlone(r *resource.Resource, scaling Scaling) []fields.Path {
	paths := append(Ceded(r, scaling), Placeholders(r)...)
	if r.Policy.ReplicasOnCreation != nil && !scaling.ByOthers() {
		paths = append(paths, pathOf(scaling.Path...))
	}
	if isClaim(r.ID) {
		paths = append(paths, pathOf(storageRequest...))
	}
	return paths
}

var storageRequest = []string{"spec", "resources", "requests", "storage"}

func isClaim(id resource.ID) bool { return id.Group == "" && id.Kind == "PersistentVolumeClaim" }

// Placeholders lists the fields that the manifest sets only for the cluster to fill them in.
func Placeholders(r *resource.Resource) (paths []fields.Path) {
	object := fields.Map(r.Object.Object)
	ifBlank := func(path ...string) {
		if object.Get(path...) == "" {
			paths = append(paths, pathOf(path...))
		}
	}
	ifNoCA := func(holder fields.Map, at fields.Path) {
		bundle, given := holder["caBundle"].(string)
		decoded, _ := base64.StdEncoding.DecodeString(bundle)
		if given && (!bytes.Contains(decoded, []byte("-----BEGIN")) || asksForCA(object)) {
			paths = append(paths, append(at, pathOf("caBundle")...))
		}
	}
	switch r.ID.GroupKind().String() {
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		for _, webhook := range object.Maps("webhooks") {
			ifNoCA(webhook.Map("clientConfig"),
				fields.Path{{Key: "webhooks"}, {Kind: fields.Match, MatchKey: "name", MatchValue: webhook.Text("name")}, {Key: "clientConfig"}})
		}
	case "APIService.apiregistration.k8s.io":
		ifNoCA(object.Map("spec"), pathOf("spec"))
	case "CustomResourceDefinition.apiextensions.k8s.io":
		at := []string{"spec", "conversion", "webhook", "clientConfig"}
		ifNoCA(object.Map(at...), pathOf(at...))
	case "PersistentVolumeClaim":
		ifBlank("spec", "volumeName")
	case "Pod":
		ifBlank("spec", "nodeName")
	case "Secret":
		// These types require the keys, so a manifest has them before a controller has their values.
		for _, key := range map[string][]string{"kubernetes.io/tls": {"tls.crt", "tls.key", "ca.crt"}, "kubernetes.io/service-account-token": {"token", "ca.crt", "namespace"}}[object.Text("type")] {
			if data := asMap(Body(r)["data"]); data[key] == "" {
				paths = append(paths, pathOf("data", key))
			}
		}
	}
	return paths
}

func asksForCA(object fields.Map) bool {
	return slices.ContainsFunc(lo.Keys(object.Map("metadata", "annotations")), func(key string) bool {
		return strings.HasPrefix(key, "cert-manager.io/inject-") || key == "service.beta.openshift.io/inject-cabundle"
	})
}

// Keeps lists those of the fields [LeftAlone] that this edit leaves as the live object has
// them. restore says that the manifest is an earlier revision's.
func (e Edit) Keeps(r *resource.Resource, scaling Scaling, live map[string]any, restore bool) []fields.Path {
	paths := LeftAlone(r, scaling)
	// A path that ignore-paths names too is in the list twice, and stays.
	applies := func(names []string) {
		if i := slices.IndexFunc(paths, func(path fields.Path) bool { return slices.Equal(path, pathOf(names...)) }); i >= 0 {
			paths = slices.Delete(paths, i, i+1)
		}
	}
	stops := scaling.off(e.Desired) && len(e.Earlier) > 0 && !lo.EveryBy(e.Earlier, scaling.off)
	if r.Policy.ReplicasOnCreation == nil && (scaling.off(live) || stops || e.resizesParked(scaling)) {
		applies(scaling.Path)
	}
	if isClaim(r.ID) {
		wanted := storageOf(e.Desired)
		exceeds := func(object map[string]any) bool { size := storageOf(object); return size.Cmp(wanted) > 0 }
		// A claim cannot shrink. Only a manifest that newly asks for it hears so from the server.
		if shrinks := !restore && len(e.Earlier) > 0 && lo.EveryBy(e.Earlier, exceeds); shrinks || !exceeds(live) {
			applies(storageRequest)
		}
	}
	return paths
}

// resizesParked reports whether the manifest gives a parked workload a new count. Its
// controller learns the count only from the object, and passes it on at the next promotion.
func (e Edit) resizesParked(scaling Scaling) bool {
	count, given := fields.Map(e.Desired).Number(scaling.Path...)
	return scaling.Parked && !scaling.Autoscaled && given && slices.ContainsFunc(e.Earlier, func(earlier map[string]any) bool {
		before, had := fields.Map(earlier).Number(scaling.Path...)
		return !had || before != count
	})
}

func storageOf(claim map[string]any) quantity.Quantity {
	size, _ := quantity.ParseQuantity(amount(fields.Map(claim).Get(storageRequest...)))
	return size
}
