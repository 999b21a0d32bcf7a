package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/test/testbed"
)

// stackDepth is the number of releases in a lane. Each needs the one before it.
const stackDepth = 3

// stackOf is lanes of releases of one chart. In each lane one takes 10 s to turn ready
// and the others 1 s, so the critical path is 12 s, and level by level it would be 30 s.
func stackOf(lanes int, steps []step) workload {
	return workload{mode: testbed.Sim, steps: steps, lanes: lanes, objects: func(version int) (objects []object) {
		for i := range lanes * stackDepth {
			objects = append(objects, service(stackRelease(i), strconv.Itoa(version), stackSeconds(i))...)
		}
		return objects
	}}
}

func stackRelease(i int) string { return fmt.Sprintf("l%d-%d", i/stackDepth, i%stackDepth) }

func stackSeconds(i int) int {
	if i%stackDepth == i/stackDepth%stackDepth {
		return 10
	}
	return 1
}

// service is the four objects of one release.
func service(name, version string, seconds int) []object {
	container := object{"envFrom": []any{object{"configMapRef": object{"name": name}}}, "env": []any{object{"name": "VERSION", "value": version}}}
	return []object{
		manifest("v1", "ServiceAccount", name, nil),
		manifest("v1", "ConfigMap", name, object{"data": object{"version": version}}),
		manifest("v1", "Service", name, object{"spec": object{"selector": object{"app": name}, "ports": []any{object{"port": 80}}}}),
		deployment(name, seconds, podSpec(container, object{"serviceAccountName": name})),
	}
}

// stackTemplate is [service] as a chart's template.
func stackTemplate() string {
	return strings.Replace(render(service("{{ .Release.Name }}", "{{ .Values.version }}", -1)), `"-1s"`, `"{{ .Values.seconds }}s"`, 1)
}

// writeStack makes the chart that of one release, and writes stack.yaml and helmfile.yaml beside it, with the same releases.
func writeStack(chart string, lanes, version int) error {
	var releases []object
	for i := range lanes * stackDepth {
		needs := []string{}
		if i%stackDepth > 0 {
			needs = append(needs, stackRelease(i-1))
		}
		releases = append(releases, object{
			"name": stackRelease(i), "namespace": namespace, "chart": "./" + filepath.Base(chart), "needs": needs,
			"values": []object{{"version": version, "seconds": stackSeconds(i)}},
		})
	}
	write := func(name string, head object) error {
		file := object{"releases": releases}
		maps.Copy(file, head)
		data, err := yaml.Marshal(file) // helmfile reads no JSON
		return errors.Join(err, os.WriteFile(filepath.Join(filepath.Dir(chart), name), data, 0o600))
	}
	return errors.Join(
		os.WriteFile(chart+template, []byte(stackTemplate()), 0o600),
		write("stack.yaml", object{"apiVersion": "planrun.dev/v1", "kind": "Stack", "name": "bench", "namespace": namespace}),
		write("helmfile.yaml", object{"helmDefaults": object{"wait": true, "timeout": int(toolTimeout.Seconds())}}),
	)
}
