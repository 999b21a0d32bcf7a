package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	testbed.Main(m)
}

const failingJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {testbed/outcome: fail}}
    spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLifeOfARelease(t *testing.T) {
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	c.Kubectl(t, "apply", "-f", "crd.yaml")
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		must(t, c.Command(ctx, "kubectl", "delete", "-f", "crd.yaml", "--wait=false").Run())
	})
	c.Kubectl(t, "wait", "--for=condition=Established", "--timeout=90s", "-f", "crd.yaml")

	// The operator outlasts a failed test, to take its finalizer off again.
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- run(ctx, c.Config(), ns, 500*time.Millisecond) }()
	defer func() {
		stop()
		must(t, <-stopped)
	}()
	api, err := client.New(c.Config(), client.Options{Scheme: newScheme()})
	must(t, err)
	object := &Release{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "hello"}}
	remove := func() {
		must(t, client.IgnoreNotFound(api.Delete(ctx, object)))
		testbed.Eventually(t, func() error {
			if err := api.Get(ctx, client.ObjectKeyFromObject(object), &Release{}); !apierrors.IsNotFound(err) {
				return fmt.Errorf("the Release is not gone: %w", err)
			}
			return nil
		})
	}
	defer remove()

	await := func(reason, message string) {
		t.Helper()
		testbed.Eventually(t, func() error {
			must(t, api.Get(ctx, client.ObjectKeyFromObject(object), object))
			ready := meta.FindStatusCondition(object.Status.Conditions, "Ready")
			if ready == nil || ready.ObservedGeneration != object.Generation || ready.Reason != reason ||
				!strings.Contains(ready.Message, message) || (ready.Status == metav1.ConditionTrue) != (reason == "Deployed") {
				return fmt.Errorf("want %s with %q, got %v", reason, message, ready)
			}
			return nil
		})
	}
	set := func(manifests string) {
		t.Helper()
		must(t, api.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"manifests": %q}}`, manifests))))
	}
	configMaps := c.Client.CoreV1().ConfigMaps(ns)
	greets := func(want string) {
		t.Helper()
		testbed.Eventually(t, func() error {
			got, err := configMaps.Get(ctx, "greeting", metav1.GetOptions{})
			if err == nil && got.Data["text"] != want {
				return fmt.Errorf("the greeting is %q, want %q", got.Data["text"], want)
			}
			return err
		})
	}

	c.Kubectl(t, "-n", ns, "create", "-f", "release.yaml")
	await("Deployed", "")
	greets("hello")
	good := object.Spec.Manifests

	must(t, configMaps.Delete(ctx, "greeting", metav1.DeleteOptions{}))
	greets("hello")

	set(strings.Replace(good, "hello", "goodbye", 1))
	await("Deployed", "")
	greets("goodbye")
	if object.Status.Revision != 2 {
		t.Errorf("the revision is %d, want 2: repairing drift makes none", object.Status.Revision)
	}

	set("kind: [")
	await("Invalid", "spec.manifests:1")
	set(good + "---" + failingJob)
	await("Failed", "Job "+ns+"/migrate")
	set(good)
	await("Deployed", "")

	remove()
	if _, err := configMaps.Get(ctx, "greeting", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the ConfigMap outlived its Release: %v", err)
	}
	records, err := c.Client.CoreV1().Secrets(ns).List(ctx, metav1.ListOptions{})
	if err != nil || len(records.Items) > 0 {
		t.Errorf("%d records are left: %v", len(records.Items), err)
	}
}
