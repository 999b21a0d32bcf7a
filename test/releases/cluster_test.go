package releases_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/testbed"
)

// What somebody else sees of the cluster, and does to it. An object is "Kind/name".

const lease = "Lease/planrun.app"

var served = map[string]schema.GroupVersionResource{
	"ConfigMap":                {Version: "v1", Resource: "configmaps"},
	"Secret":                   {Version: "v1", Resource: "secrets"},
	"Service":                  {Version: "v1", Resource: "services"},
	"Pod":                      {Version: "v1", Resource: "pods"},
	"Namespace":                {Version: "v1", Resource: "namespaces"},
	"PersistentVolumeClaim":    {Version: "v1", Resource: "persistentvolumeclaims"},
	"Deployment":               {Group: "apps", Version: "v1", Resource: "deployments"},
	"CronJob":                  {Group: "batch", Version: "v1", Resource: "cronjobs"},
	"Job":                      {Group: "batch", Version: "v1", Resource: "jobs"},
	"HorizontalPodAutoscaler":  {Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"},
	"PodDisruptionBudget":      {Group: "policy", Version: "v1", Resource: "poddisruptionbudgets"},
	"Workflow":                 {Group: "argoproj.io", Version: "v1", Resource: "workflows"},
	"TaskRun":                  {Group: "tekton.dev", Version: "v1", Resource: "taskruns"},
	"Lease":                    {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	"CustomResourceDefinition": {Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
}

func (s *site) client(object string) (client dynamic.ResourceInterface, name string) {
	kind, name, _ := strings.Cut(object, "/")
	switch kind {
	case "Namespace", "CustomResourceDefinition":
		return s.cluster.Dynamic.Resource(served[kind]), name
	case "Widget":
		return s.cluster.Dynamic.Resource(schema.GroupVersionResource{Group: s.group(), Version: "v1", Resource: "widgets"}).Namespace(s.release.Namespace), name
	}
	return s.cluster.Dynamic.Resource(served[kind]).Namespace(s.release.Namespace), name
}

func idOf(object string) resource.ID {
	kind, name, _ := strings.Cut(object, "/")
	return resource.ID{Group: served[kind].Group, Kind: kind, Name: name}
}

// find returns nil for an object that does not exist.
func (s *site) find(object string) *unstructured.Unstructured {
	s.Helper()
	client, name := s.client(object)
	live, err := client.Get(s.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.must(err)
	return live
}

// field gives a value as text, and "" for one that is not set. Keys are separated by spaces.
func (s *site) field(object, path string) string {
	s.Helper()
	live := s.find(object)
	if live == nil {
		s.Fatalf("%s does not exist", object)
	}
	if value, found, _ := unstructured.NestedFieldNoCopy(live.Object, strings.Fields(path)...); found {
		return fmt.Sprint(value)
	}
	return ""
}

func (s *site) uid(object string) string {
	s.Helper()
	return s.field(object, "metadata uid")
}

func (s *site) want(object, path, want string) {
	s.Helper()
	if got := s.field(object, path); got != want {
		s.Errorf("%s: %s is %q, want %q", object, path, got, want)
	}
}

func (s *site) wantPresent(objects ...string) {
	s.Helper()
	for _, object := range objects {
		if live := s.find(object); live == nil || live.GetDeletionTimestamp() != nil {
			s.Errorf("%s was deleted", object)
		}
	}
}

func (s *site) wantGone(objects ...string) {
	s.Helper()
	for _, object := range objects {
		if s.find(object) != nil {
			s.Errorf("%s exists", object)
		}
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	testbed.Eventually(s, func() error {
		if !done() {
			return errors.New("waiting until " + what)
		}
		return nil
	})
}

func (s *site) create(documents ...string) {
	s.Helper()
	for _, r := range s.load(documents...) {
		client, _ := s.client(nameOf(r.ID))
		_, err := client.Create(s.Context(), r.Object, metav1.CreateOptions{FieldManager: "somebody"})
		s.must(err)
	}
}

func (s *site) edit(object, patch string, subresources ...string) {
	s.Helper()
	client, name := s.client(object)
	_, err := client.Patch(s.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "somebody"}, subresources...)
	s.must(err)
}

func (s *site) remove(object string) {
	s.Helper()
	client, name := s.client(object)
	s.must(client.Delete(s.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

func (s *site) removeAtEnd(object string) {
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		client, name := s.client(object)
		if err := client.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			s.Errorf("delete %s: %v", object, err)
		}
	})
}

func (s *site) secrets(selector string) []corev1.Secret {
	s.Helper()
	list, err := s.cluster.Client.CoreV1().Secrets(s.release.Namespace).List(s.Context(), metav1.ListOptions{LabelSelector: selector})
	s.must(err)
	return list.Items
}

// wantHistory checks the records' labels, given as in "1 superseded, 2 deployed".
func (s *site) wantHistory(want string) {
	s.Helper()
	records := s.secrets("owner=helm,name=" + s.release.Name)
	revision := func(record corev1.Secret) int {
		n, _ := strconv.Atoi(record.Labels["version"])
		return n
	}
	slices.SortFunc(records, func(a, b corev1.Secret) int { return revision(a) - revision(b) })
	var got []string
	for _, record := range records {
		got = append(got, record.Labels["version"]+" "+record.Labels["status"])
	}
	if got := strings.Join(got, ", "); got != want {
		s.Errorf("the history is %q, want %q", got, want)
	}
}

// pods names the pods of a workload that are not on their way out.
func (s *site) pods(workload string) (names []string) {
	s.Helper()
	list, err := s.cluster.Client.CoreV1().Pods(s.release.Namespace).List(s.Context(), metav1.ListOptions{LabelSelector: "app=" + workload})
	s.must(err)
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

// awaitHeld waits for the pod of a Job whose outcome is "hang", and returns the
// function that lets it end well.
func (s *site) awaitHeld(job string) (finish func()) {
	s.Helper()
	var pod string
	s.await("Job "+job+" has a pod that hangs", func() bool {
		return slices.ContainsFunc(s.pods(job), func(name string) bool {
			pod = "Pod/" + name
			live := s.find(pod)
			return live != nil && live.GetAnnotations()["testbed/outcome"] == "hang"
		})
	})
	return func() { s.edit(pod, `{"metadata": {"annotations": {"testbed/outcome": null}}}`) }
}
