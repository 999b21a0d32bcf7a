package resource

import "github.com/planrun/planrun/internal/marks"

var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "selfLink", "managedFields",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

// dropServerFields makes an object that was exported from a cluster fit to be applied.
func (o *objectReader) dropServerFields() {
	metadata := mapAt(o.content, "metadata")
	// Only in an export is it certain that the server chose these, and not the author.
	if textAt(metadata, "uid") != "" {
		o.dropAllocations(metadata)
	}
	delete(o.content, "status")
	for _, key := range serverMetadata {
		delete(metadata, key)
	}
	delete(mapAt(metadata, "annotations"), marks.LastApplied)
	for _, key := range []string{"labels", "annotations"} {
		if len(mapAt(metadata, key)) == 0 {
			delete(metadata, key)
		}
	}
}

func (o *objectReader) dropAllocations(metadata map[string]any) {
	spec := mapAt(o.content, "spec")
	switch o.id.GroupKind().String() {
	case "Deployment.apps":
		delete(mapAt(metadata, "annotations"), "deployment.kubernetes.io/revision")
	case "DaemonSet.apps":
		delete(mapAt(metadata, "annotations"), "deprecated.daemonset.template.generation")
	case "Service":
		if textAt(spec, "clusterIP") != "None" {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
	case "Job.batch":
		if spec["manualSelector"] == true {
			break
		}
		delete(spec, "selector")
		for _, labels := range []map[string]any{mapAt(metadata, "labels"), mapAt(spec, "template", "metadata", "labels")} {
			delete(labels, "controller-uid")
			delete(labels, "batch.kubernetes.io/controller-uid")
		}
	}
	if metadata["ownerReferences"] != nil {
		o.warn(o.source("metadata", "ownerReferences"), "this exported object has ownerReferences; the cluster deletes it if no owner with that UID exists")
	}
}
