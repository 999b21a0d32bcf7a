package track

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	cronJobKind     = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	canaryKind      = schema.GroupKind{Group: "flagger.app", Kind: "Canary"}
	autoscalerKind  = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
)

// workload says where a kind's pods are, and which of them are new.
type workload struct {
	selectors func(o fields.Map) []*metav1.LabelSelector
	revision  func(o Observation) revision
}

var workloads = map[schema.GroupKind]workload{
	deploymentKind:                      {labelSelector, deploymentRevision},
	statefulSetKind:                     {labelSelector, statefulSetRevision},
	jobKind:                             {jobSelector, ownedRevision},
	{Group: "apps", Kind: "DaemonSet"}:  {labelSelector, daemonSetRevision},
	{Group: "apps", Kind: "ReplicaSet"}: {labelSelector, ownedRevision},
	{Kind: "ReplicationController"}:     {mapSelector, ownedRevision},

	{Group: "apps.openshift.io", Kind: "DeploymentConfig"}: {deploymentConfigSelectors, deploymentConfigRevision},
	{Group: "argoproj.io", Kind: "Rollout"}:                {labelSelector, rolloutRevision},
}

// Static reports, from the manifest alone, whether an object is ready as soon
// as it exists, so that nothing need be watched.
func Static(r resource.Resource, rules readiness.Rules) bool {
	kind := r.ID.GroupKind()
	_, hasPods := workloads[kind]
	// An autoscaler may report a fault, and somebody may have suspended a CronJob.
	if r.Object == nil || hasPods || kind == autoscalerKind || kind == cronJobKind || !fields.Builtin(kind.Group) ||
		rules[kind] != nil || r.Policy.Tracking.ReadyWhen != "" || r.Policy.Tracking.FailedWhen != "" {
		return false
	}
	// A status pasted into a manifest says nothing about the object to come.
	bare := maps.Clone(r.Object.Object)
	delete(bare, "status")
	r.Object = &unstructured.Unstructured{Object: bare}
	return readiness.Judge(r, nil).State == readiness.Ready
}

// Finishes reports whether the object is a Job or its like, or a Pod that is meant to end.
func Finishes(object *unstructured.Unstructured) bool {
	kind, policy := object.GroupVersionKind().GroupKind(), fields.Map(object.Object).Text("spec", "restartPolicy")
	return (resource.ID{Group: kind.Group, Kind: kind.Kind}).RunsOnce() && (kind != podKind || policy == "Never" || policy == "OnFailure")
}

// PodSelectors says where the pods of a manifest or a live object, and a
// Deployment's ReplicaSets, can be found: whatever matches any one of the
// selectors. It is nil for a kind without pods and for a bare Pod.
func PodSelectors(object *unstructured.Unstructured) []*metav1.LabelSelector {
	if w, ok := workloads[object.GroupVersionKind().GroupKind()]; ok {
		return w.selectors(object.Object)
	}
	return nil
}

func labelSelector(o fields.Map) []*metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Map("spec", "selector"), selector)
	if err != nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil
	}
	return []*metav1.LabelSelector{selector}
}

// mapSelector reads the older, plain form, which defaults to the template's labels.
func mapSelector(o fields.Map) []*metav1.LabelSelector {
	source := o.Map("spec", "selector")
	if len(source) == 0 {
		source = o.Map("spec", "template", "metadata", "labels")
	}
	if len(source) == 0 {
		return nil
	}
	labels := make(map[string]string, len(source))
	for key := range source {
		labels[key] = source.Text(key)
	}
	return []*metav1.LabelSelector{{MatchLabels: labels}}
}

func jobSelector(o fields.Map) []*metav1.LabelSelector {
	if o.True("spec", "manualSelector") {
		return labelSelector(o)
	}
	if name := o.Text("metadata", "name"); name != "" {
		return []*metav1.LabelSelector{{MatchLabels: map[string]string{"job-name": name}}}
	}
	return []*metav1.LabelSelector{hasLabel("job-name")}
}

// deploymentConfigSelectors finds all deployer and hook pods: their label names
// a version, which the manifest does not know.
func deploymentConfigSelectors(o fields.Map) []*metav1.LabelSelector {
	return []*metav1.LabelSelector{
		{MatchLabels: map[string]string{"deploymentconfig": o.Text("metadata", "name")}},
		hasLabel(deployerLabel),
	}
}

func hasLabel(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}
}
