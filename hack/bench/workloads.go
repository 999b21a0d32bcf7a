package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/planrun/planrun/test/testbed"
)

const (
	namespace = "bench"
	image     = "localhost/busybox:1"
)

type workload struct {
	objects func(version int) []object
	mode    testbed.Mode
	steps   []step
	// ordered workloads are only for the tools that can order Deployments.
	ordered bool
	// lanes is set for a stack, whose objects are spread over many releases.
	lanes int
	// chart holds the files of a chart that renders the objects. The tools that can render get it instead of them.
	chart func(version int) map[string]string

	// roundTrip is added between the tool and the API server.
	roundTrip time.Duration
	// scenery is in the cluster before the tool starts, and is not the tool's.
	scenery func() []object
	// history is how many revisions the tool deploys before the timed steps.
	history int
}

type step struct {
	name    string
	version int
}

func (w workload) suits(t tool) bool {
	if w.lanes > 0 {
		return t.stack != nil && w.lanes <= t.mostLanes
	}
	return t.command != nil && (t.orders || !w.ordered)
}

func workloads() map[string]workload {
	install, three := []step{{"install", 1}}, []step{{"install", 1}, {"no-op", 1}, {"upgrade", 2}}
	const far = 50 * time.Millisecond
	return map[string]workload{
		// Twenty steps with no waiting of their own: all the time is overhead per hop.
		"chain": {objects: lanes(1, 20, func(int, int) int { return 0 }), mode: testbed.Sim, steps: install, ordered: true},
		// One slow step in each of 60 lanes: the critical path is 12 s, stage by stage it would be 30 s.
		"lanes": {objects: lanes(60, 3, func(lane, depth int) int {
			if depth == lane%3 {
				return 10
			}
			return 1
		}), mode: testbed.Sim, steps: install, ordered: true},
		"apps":        {objects: apps(100), mode: testbed.Sim, steps: three},
		"configs":     {objects: configs(1000), mode: testbed.Bare, steps: three},
		"configs-10x": {objects: configs(10000), mode: testbed.Bare, steps: three},

		"chart":       {objects: apps(100), chart: appsChart(100), mode: testbed.Sim, steps: three},
		"chart-small": {objects: apps(5), chart: appsChart(5), mode: testbed.Sim, steps: three},

		"stack":     stackOf(8, three),
		"stack-10x": stackOf(80, three),

		"apps-far":      {objects: apps(100), mode: testbed.Sim, steps: three, roundTrip: far},
		"configs-far":   {objects: configs(1000), mode: testbed.Bare, steps: three, roundTrip: far},
		"crowded-small": {objects: apps(1), mode: testbed.Sim, steps: three, scenery: crowd},
		"crowded-large": {objects: apps(200), mode: testbed.Sim, steps: three, scenery: crowd},
		"crowded-10x":   {objects: configs(10000), mode: testbed.Sim, steps: three, scenery: crowd},
		"crd-groups":    {objects: apps(1), mode: testbed.Sim, steps: three, scenery: crdGroups},
		"history":       {objects: configs(1000), mode: testbed.Bare, steps: []step{{"no-op", 10}, {"upgrade", 11}}, history: 10},
	}
}

type object = map[string]any

func manifest(apiVersion, kind, name string, body object) object {
	o := object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name, "namespace": namespace}}
	maps.Copy(o, body)
	return o
}

func render(objects []object) string {
	var text strings.Builder
	for _, o := range objects {
		data, _ := json.MarshalIndent(o, "", " ") // maps, slices, strings and numbers only
		fmt.Fprintf(&text, "---\n# %s\n%s\n", o["kind"], data)
	}
	return text.String()
}

func podSpec(container, spec object) object {
	first := object{"name": "main", "image": image, "readinessProbe": object{"tcpSocket": object{"port": 80}, "periodSeconds": 1}}
	maps.Copy(first, container)
	all := object{"containers": []any{first}}
	maps.Copy(all, spec)
	return all
}

func deployment(name string, seconds int, pod object) object {
	labels := object{"app": name}
	return manifest("apps/v1", "Deployment", name, object{"spec": object{
		"replicas": 1, "selector": object{"matchLabels": labels},
		"template": object{"metadata": object{"labels": labels, "annotations": object{"testbed/after": fmt.Sprint(seconds, "s")}}, "spec": pod},
	}})
}

func configs(count int) func(int) []object {
	return func(version int) (objects []object) {
		for i := range count {
			data := object{"version": strconv.Itoa(version), "text": strings.Repeat(fmt.Sprintf("setting-%d ", i), 40)}
			objects = append(objects, manifest("v1", "ConfigMap", fmt.Sprint("c", i), object{"data": data}))
		}
		return objects
	}
}

// apps are services of five objects each, whose pods are ready at once.
func apps(count int) func(int) []object {
	return func(version int) (objects []object) {
		for i := range count {
			name := fmt.Sprint("app", i)
			env := object{
				"envFrom": []any{object{"configMapRef": object{"name": name}}, object{"secretRef": object{"name": name}}},
				"env":     []any{object{"name": "VERSION", "value": strconv.Itoa(version)}},
			}
			objects = append(objects,
				manifest("v1", "ServiceAccount", name, nil),
				manifest("v1", "ConfigMap", name, object{"data": object{"A": "1"}}),
				manifest("v1", "Secret", name, object{"data": object{"B": "Mg=="}}),
				manifest("v1", "Service", name, object{"spec": object{"selector": object{"app": name}, "ports": []any{object{"port": 80}}}}),
				deployment(name, 0, podSpec(env, object{"serviceAccountName": name})))
		}
		return objects
	}
}

func lanes(count, length int, seconds func(lane, depth int) int) func(int) []object {
	return func(int) (objects []object) {
		for lane := range count {
			for depth := range length {
				d := deployment(fmt.Sprintf("l%d-%d", lane, depth), seconds(lane, depth), podSpec(nil, nil))
				if depth > 0 {
					d["metadata"].(object)["annotations"] = object{
						"config.kubernetes.io/depends-on": fmt.Sprintf("apps/namespaces/%s/Deployment/l%d-%d", namespace, lane, depth-1),
					}
				}
				objects = append(objects, d)
			}
		}
		return objects
	}
}

// crowd is 10,000 objects, of the kinds that releases and their records have, and 2,000 pods.
func crowd() (objects []object) {
	data := object{"text": strings.Repeat("somebody else's ", 30)}
	for i := range 5000 {
		name := fmt.Sprint("foreign-", i)
		objects = append(objects, manifest("v1", "ConfigMap", name, object{"data": data}), manifest("v1", "Secret", name, object{"stringData": data}))
		if i < 2000 {
			objects = append(objects, manifest("v1", "Pod", name, object{"spec": podSpec(nil, object{"nodeName": "node"})}))
		}
	}
	return objects
}

func crdGroups() (objects []object) {
	for i := range 300 {
		group := fmt.Sprintf("g%d.bench.test", i)
		objects = append(objects, manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", object{
			"metadata": object{"name": "widgets." + group},
			"spec": object{
				"group": group, "scope": "Namespaced", "names": object{"kind": "Widget", "plural": "widgets"},
				"versions": []any{object{"name": "v1", "served": true, "storage": true, "schema": object{"openAPIV3Schema": object{"type": "object"}}}},
			},
		}))
	}
	return objects
}
