package main

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/planrun/planrun/test/testbed"
)

func resourceOf(o *unstructured.Unstructured) schema.GroupVersionResource {
	return o.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(o.GetKind()) + "s")
}

// prepare makes the namespace and the workload's scenery.
func prepare(ctx context.Context, c *testbed.Cluster, w workload) error {
	apply := func(content object) error {
		o := &unstructured.Unstructured{Object: content}
		_, err := c.Dynamic.Resource(resourceOf(o)).Namespace(o.GetNamespace()).Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: "scenery"})
		return err
	}
	if err := apply(manifest("v1", "Namespace", "", object{"metadata": object{"name": namespace}})); err != nil {
		return err
	}
	if err := apply(manifest("v1", "ServiceAccount", "default", nil)); err != nil || w.scenery == nil {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(16)
	for _, o := range w.scenery() {
		writers.Go(func() error { return apply(o) })
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, toolTimeout, true, func(ctx context.Context) (bool, error) {
		pending, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending", Limit: 1})
		return err == nil && len(pending.Items) == 0, err
	})
}

// settle waits for the controllers to finish with what came before, for a minute
// at most, and returns the requests served by then.
func settle(ctx context.Context, c *testbed.Cluster) (served float64, err error) {
	const quiet = 10 // requests a second
	for range 60 {
		before := served
		time.Sleep(time.Second)
		if served, err = requestsServed(ctx, c); err != nil || served-before <= quiet {
			break
		}
	}
	return served, err
}

// requestsServed counts all finished requests, the controllers' too.
func requestsServed(ctx context.Context, c *testbed.Cluster) (float64, error) {
	metrics, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	sum := 0.0
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, "apiserver_request_total{") {
			count, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			sum += count
		}
	}
	return sum, err
}

// notDeployed names an object that is not there in this version, rolled out: a fast wrong answer does not count.
func notDeployed(ctx context.Context, c *testbed.Cluster, objects []object) (string, error) {
	// Deployments come first, as they are the ones that change with time.
	for _, kind := range []string{"Deployment", "ConfigMap", "Secret", "Service", "ServiceAccount"} {
		var live map[string]object
		for _, o := range objects {
			wanted := &unstructured.Unstructured{Object: o}
			if wanted.GetKind() != kind {
				continue
			}
			if live == nil {
				list, err := c.Dynamic.Resource(resourceOf(wanted)).Namespace(namespace).List(ctx, metav1.ListOptions{})
				if err != nil {
					return "", err
				}
				live = map[string]object{}
				for _, item := range list.Items {
					live[item.GetName()] = item.Object
				}
			}
			if !holds(live[wanted.GetName()], o) {
				return fmt.Sprint(kind, " ", wanted.GetName()), nil
			}
		}
	}
	return "", nil
}

func holds(live, wanted object) bool {
	if live == nil || wanted["kind"] != "Deployment" {
		return live != nil && reflect.DeepEqual(live["data"], wanted["data"])
	}
	field := func(o object, path ...string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
		return value
	}
	env := func(o object) any {
		return field(o, "spec", "template", "spec", "containers").([]any)[0].(object)["env"]
	}
	for _, count := range []string{"replicas", "updatedReplicas", "availableReplicas"} {
		if field(live, "status", count) != int64(1) {
			return false
		}
	}
	return field(live, "status", "observedGeneration") == field(live, "metadata", "generation") && reflect.DeepEqual(env(live), env(wanted))
}
