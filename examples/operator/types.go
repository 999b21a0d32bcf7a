package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Release asks for some manifests to be deployed, under its own name and namespace.
type Release struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ReleaseSpec   `json:"spec"`
	Status ReleaseStatus `json:"status,omitzero"`
}

// ReleaseSpec is what is wanted.
type ReleaseSpec struct {
	Manifests string `json:"manifests"`
}

// ReleaseStatus is how the last deploy went.
type ReleaseStatus struct {
	Revision   int                `json:"revision,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReleaseList is a list of releases.
type ReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Release `json:"items"`
}

// DeepCopy returns a copy that shares nothing with r.
func (r *Release) DeepCopy() *Release {
	out := *r
	out.ObjectMeta = *r.ObjectMeta.DeepCopy()
	out.Status.Conditions = slices.Clone(r.Status.Conditions)
	return &out
}

// DeepCopyObject implements [runtime.Object].
func (r *Release) DeepCopyObject() runtime.Object { return r.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *ReleaseList) DeepCopyObject() runtime.Object {
	out := &ReleaseList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopy())
	}
	return out
}

func newScheme() *runtime.Scheme {
	version := schema.GroupVersion{Group: "example.planrun.dev", Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, &Release{}, &ReleaseList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
