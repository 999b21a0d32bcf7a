package releases_test

import (
	"fmt"
	"strings"
)

const (
	preHook  = `helm.sh/hook: "pre-install,pre-upgrade"`
	postHook = `helm.sh/hook: "post-install,post-upgrade"`
	noWait   = `planrun.dev/wait: "false"`
)

func joined(documents []string) string { return strings.Join(documents, "\n---\n") + "\n" }

// object is a manifest; annotations are "key: value" pairs, and body is YAML.
func object(apiVersion, kind, name, body string, annotations ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\n%s", apiVersion, kind, name, strings.Join(annotations, ", "), body)
}

// configMap has the one key "v".
func configMap(name, value string, annotations ...string) string {
	return object("v1", "ConfigMap", name, fmt.Sprintf("data: {v: %q}", value), annotations...)
}

// rejected is refused by the server, which fails a deploy at once. It is written
// after the given object is ready.
func rejected(after string) string {
	return object("v1", "ConfigMap", "rejected", `data: {"not a key": x}`, "planrun.dev/after: "+after)
}

func pod(name, image, outcome, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %s}, annotations: {testbed/outcome: %q}}, spec: {containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}, image: %q}], %s}}", name, outcome, image, spec)
}

// deployment takes further members of its spec, as in "replicas: 2".
func deployment(name, image, spec string, annotations ...string) string {
	return object("apps/v1", "Deployment", name,
		fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: %s, %s}", name, pod(name, image, "", ""), spec), annotations...)
}

// job ends well, unless outcome is "fail" or "hang".
func job(name, outcome string, annotations ...string) string {
	return object("batch/v1", "Job", name, "spec: {backoffLimit: 0, template: "+pod(name, "busybox", outcome, "restartPolicy: Never")+"}", annotations...)
}

func claim(name string) string {
	return object("v1", "PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}", noWait)
}

func autoscaler(apiVersion, target string) string {
	return object(apiVersion, "HorizontalPodAutoscaler", target,
		fmt.Sprintf("spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}", target), noWait)
}

func namespace(name string) string { return object("v1", "Namespace", name, "") }

func inNamespace(name, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {namespace: "+name+", ", 1)
}

func (s *site) group() string { return s.release.Namespace + ".example.com" }

// widgets gives a CRD that no other test has, and its name as an object.
func (s *site) widgets() (manifest, name string) {
	name = "widgets." + s.group()
	s.removeAtEnd("CustomResourceDefinition/" + name)
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, fmt.Sprintf(
		"spec: {group: %s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", s.group())), "CustomResourceDefinition/" + name
}

func (s *site) widget(name string, annotations ...string) string {
	return object(s.group()+"/v1", "Widget", name, "spec: {size: 1}", annotations...)
}
