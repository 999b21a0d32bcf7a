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
	o.dropBindings(mapAt(metadata, "annotations"))
	delete(o.content, "status")
	deleteKeys(metadata, serverMetadata...)
	delete(mapAt(metadata, "annotations"), marks.LastApplied)
	for _, key := range []string{"labels", "annotations"} {
		if len(mapAt(metadata, key)) == 0 {
			delete(metadata, key)
		}
	}
}

// dropBindings removes the UIDs by which a controller ties two objects together,
// and its notes that it has done so. The controller takes a UID that it cannot
// find for a deleted object, and then deletes the volume, snapshot or token. The
// names stay, so the objects are bound again.
func (o *objectReader) dropBindings(annotations map[string]any) {
	switch o.id.GroupKind().String() {
	case "PersistentVolume":
		deleteKeys(mapAt(o.content, "spec", "claimRef"), "uid", "resourceVersion")
		delete(annotations, "pv.kubernetes.io/bound-by-controller")
	case "PersistentVolumeClaim":
		deleteKeys(annotations, "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller")
	case "VolumeSnapshotContent.snapshot.storage.k8s.io":
		deleteKeys(mapAt(o.content, "spec", "volumeSnapshotRef"), "uid", "resourceVersion")
	case "VolumeGroupSnapshotContent.groupsnapshot.storage.k8s.io":
		deleteKeys(mapAt(o.content, "spec", "volumeGroupSnapshotRef"), "uid", "resourceVersion")
	case "Secret":
		delete(annotations, "kubernetes.io/service-account.uid")
	}
}

// dropAllocations removes what the cluster of an export chose for the object.
func (o *objectReader) dropAllocations(metadata map[string]any) {
	spec, annotations := mapAt(o.content, "spec"), mapAt(metadata, "annotations")
	switch o.id.GroupKind().String() {
	case "Deployment.apps":
		delete(annotations, "deployment.kubernetes.io/revision")
	case "DaemonSet.apps":
		delete(annotations, "deprecated.daemonset.template.generation")
	case "PersistentVolumeClaim":
		delete(annotations, "volume.kubernetes.io/selected-node")
	case "Pod":
		delete(spec, "nodeName") // A pod on a node that does not exist is deleted.
	case "Service":
		if textAt(spec, "clusterIP") != "None" {
			deleteKeys(spec, "clusterIP", "clusterIPs")
		}
	case "Job.batch":
		if spec["manualSelector"] == true {
			break
		}
		delete(spec, "selector")
		for _, labels := range []map[string]any{mapAt(metadata, "labels"), mapAt(spec, "template", "metadata", "labels")} {
			deleteKeys(labels, "controller-uid", "batch.kubernetes.io/controller-uid")
		}
	}
	if metadata["ownerReferences"] != nil {
		o.warn(o.source("metadata", "ownerReferences"), "the ownerReferences of this exported object are left out: a cluster without those UIDs would delete it")
		delete(metadata, "ownerReferences")
	}
}

func deleteKeys(fields map[string]any, keys ...string) {
	for _, key := range keys {
		delete(fields, key)
	}
}
