package scene

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/testbed"
)

// Manifest is one object. The annotations are "key: value", and body is YAML.
func Manifest(apiVersion, kind, name, body string, annotations ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\n%s",
		apiVersion, kind, name, strings.Join(annotations, ", "), body)
}

// Gate is an object that keeps a deploy waiting until [Scene.OpenGate].
var Gate = Manifest("v1", "ConfigMap", "gate", "", `planrun.dev/ready-when: "has(self.data.open)"`)

// OpenGate makes the [Gate] ready.
func (s *Scene) OpenGate() {
	s.Helper()
	s.Patch(Gate, "data: {open: now}")
}

// collection returns the client for a manifest's kind. The methods below take a
// manifest to name an object, and cost far less than kubectl.
func (s *Scene) collection(manifest string) (dynamic.ResourceInterface, resource.Resource) {
	s.Helper()
	r := s.Load(manifest)[0]
	plural, _ := meta.UnsafeGuessKindToResource(r.Object.GroupVersionKind())
	if clusterScoped[plural.GroupResource()] {
		return s.Cluster.Dynamic.Resource(plural), r
	}
	return s.Cluster.Dynamic.Resource(plural).Namespace(s.Release.Namespace), r
}

var clusterScoped = map[schema.GroupResource]bool{
	{Resource: "namespaces"}:                                               true,
	{Group: "storage.k8s.io", Resource: "storageclasses"}:                  true,
	{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}: true,
}

// Create makes objects as somebody else would. One without a namespace is
// deleted when the test ends.
func (s *Scene) Create(manifests ...string) {
	s.Helper()
	for _, manifest := range manifests {
		client, r := s.collection(manifest)
		created, err := client.Create(s.Context(), r.Object, metav1.CreateOptions{})
		s.Must(err)
		if created.GetNamespace() == "" {
			s.Cleanup(func() { s.Must(client.Delete(context.Background(), r.ID.Name, metav1.DeleteOptions{})) })
		}
	}
}

// Patch merges YAML into an object, or into its subresource, once it exists.
func (s *Scene) Patch(manifest, patch string, subresource ...string) {
	s.Helper()
	client, r := s.collection(manifest)
	body, err := yaml.YAMLToJSON([]byte(patch))
	s.Must(err)
	testbed.Eventually(s, func() error {
		_, err = client.Patch(s.Context(), r.ID.Name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
		if apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	s.Must(err)
}

// SetStatus merges YAML into an object's status.
func (s *Scene) SetStatus(manifest, status string) {
	s.Helper()
	s.Patch(manifest, "status: "+status, "status")
}

// Delete deletes an object, and leaves its dependants to the garbage collector.
func (s *Scene) Delete(manifest string) {
	s.Helper()
	client, r := s.collection(manifest)
	r.ID.Namespace = s.Release.Namespace
	s.Checker.Excuse(r.ID)
	s.Must(client.Delete(s.Context(), r.ID.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// Exists reports whether the object is in the cluster.
func (s *Scene) Exists(manifest string) bool {
	s.Helper()
	client, r := s.collection(manifest)
	_, err := client.Get(s.Context(), r.ID.Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		s.Must(err)
	}
	return err == nil
}

// AwaitGone returns when the object has left the cluster.
func (s *Scene) AwaitGone(manifest string) {
	s.Helper()
	testbed.Eventually(s, func() error {
		if s.Exists(manifest) {
			return fmt.Errorf("this exists:\n%s", manifest)
		}
		return nil
	})
}

// PodOf waits for a scheduled pod with the label app=name, and returns a manifest that names it.
func (s *Scene) PodOf(name string) (manifest string) {
	s.Helper()
	testbed.Eventually(s, func() error {
		pods, err := s.Cluster.Client.CoreV1().Pods(s.Release.Namespace).List(s.Context(),
			metav1.ListOptions{LabelSelector: "app=" + name, FieldSelector: "spec.nodeName!=,status.phase!=Failed"})
		s.Must(err)
		if len(pods.Items) != 1 {
			return fmt.Errorf("%s has %d pods", name, len(pods.Items))
		}
		manifest = Manifest("v1", "Pod", pods.Items[0].Name, "")
		return nil
	})
	return manifest
}
