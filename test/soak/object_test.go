package soak_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

const (
	// editionMark is on each object, and says which version last changed it.
	editionMark = "soak/edition"
	claimKind   = "PersistentVolumeClaim"
	// randomName is the Secret to which a chart gives a random password.
	randomName = "random"
)

// object is one manifest.
type object struct {
	kind, name string
	edition    int
	weight     int
	// after is a declared dependency, and uses what a Deployment's pods take their environment from.
	after, uses *object
	// events is set for a hook; helm makes it one of Helm's.
	events, cleanup []string
	helm            bool
	// expires gives a Job a TTL of 0, and lasts is how long it runs.
	expires bool
	lasts   string
	// keep is the annotation that keeps it.
	keep string
	// bulk is data that does not compress.
	bulk  string
	shape shape
	fails bool
	// quotes is a secret value in a field of a failing Service, which the server's refusal repeats.
	quotes string
}

// shape holds the choices between which one apply cannot always move an object.
type shape struct{ recreates, account, httpProbe, envFromField, nodePort bool }

func (o object) key() string { return o.kind + "/" + o.name }

func (o object) id(namespace string) resource.ID {
	return resource.ID{Kind: o.kind, Namespace: namespace, Name: o.name}
}

func (o object) runsOn(action string) bool {
	return slices.ContainsFunc(o.events, func(event string) bool { return strings.HasSuffix(event, action) })
}

// holdsData reports whether the object is a hook that no prune may delete.
func (o object) holdsData() bool {
	return o.events != nil && o.kind == "ConfigMap" && !slices.Contains(o.cleanup, "succeeded")
}

// stays reports whether the object outlives its release on purpose.
func (o object) stays() bool {
	return o.keep != "" || o.kind == claimKind || o.holdsData() || o.runsOn("delete") && !slices.Contains(o.cleanup, "succeeded")
}

func (o object) annotations() map[string]string {
	all := map[string]string{editionMark: strconv.Itoa(o.edition)}
	set := func(key string, values []string) {
		if len(values) > 0 {
			all[key] = strings.Join(values, ",")
		}
	}
	if o.helm {
		set("helm.sh/hook", o.events)
		all["helm.sh/hook-weight"] = strconv.Itoa(o.weight)
		if spell := strings.NewReplacer("before-creation", "before-hook-creation", "succeeded", "hook-succeeded", "failed", "hook-failed"); o.cleanup != nil {
			all["helm.sh/hook-delete-policy"] = spell.Replace(strings.Join(o.cleanup, ","))
		}
	} else {
		set("planrun.dev/hook", o.events)
		set("planrun.dev/cleanup", o.cleanup)
		all["planrun.dev/weight"] = strconv.Itoa(o.weight)
	}
	if o.after != nil {
		all["planrun.dev/after"] = o.after.key()
	}
	if key, value, ok := strings.Cut(o.keep, "="); ok {
		all[key] = value
	}
	if o.kind == claimKind {
		all["planrun.dev/wait"] = "false" // nothing provisions volumes here
	}
	if o.fails && o.kind == "Deployment" {
		all["planrun.dev/failures-allowed-per-replica"], all["planrun.dev/failure-threshold"] = "0", "1s"
	}
	return all
}

// dataKey differs between editions, so that a key which should have gone shows.
func (o object) dataKey() string { return fmt.Sprint("edition-", o.edition) }

func (o object) password() string { return fmt.Sprintf("Hunter2_%s_%d_", o.name, o.edition) }

func when(condition bool, text string) string { return lo.Ternary(condition, text, "") }

func (o object) podTemplate(restart string) string {
	container := "name: main, image: soak, readinessProbe: {" + lo.Ternary(o.shape.httpProbe, "httpGet", "tcpSocket") + ": {port: 80}}, env: [{name: MODE, " +
		lo.Ternary(o.shape.envFromField, "valueFrom: {fieldRef: {fieldPath: metadata.name}}", "value: plain") + "}]"
	if o.uses != nil {
		container += fmt.Sprintf(", envFrom: [{%s: {name: %s}}]", lo.Ternary(o.uses.kind == "Secret", "secretRef", "configMapRef"), o.uses.name)
	}
	return fmt.Sprintf(`template: {metadata: {labels: {app: %s}, annotations: {%s: "%d"%s%s}}, spec: {%srestartPolicy: %s, containers: [{%s}]}}`,
		o.name, editionMark, o.edition, when(o.fails, ", testbed/outcome: fail"), when(o.lasts != "", ", testbed/after: "+o.lasts),
		when(o.shape.account, "serviceAccountName: default, "), restart, container)
}

func (o object) manifest() string {
	apiVersion, body := "v1", ""
	switch o.kind {
	case "ConfigMap":
		body = fmt.Sprintf("data: {%s: %q}", o.dataKey(), "value"+o.bulk)
	case "Secret":
		body = fmt.Sprintf("stringData: {%s: %q%s}", o.dataKey(), o.password(), when(o.name == randomName, `, password: "{{ randAlphaNum 20 }}"`))
	case "Service":
		body = fmt.Sprintf("spec: {%sports: [{port: 80%s}]}", when(o.shape.nodePort, "type: NodePort, "), when(o.fails, ", name: "+o.quotes+"_"))
	case claimKind:
		body = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"
	case "Deployment":
		apiVersion = "apps/v1"
		body = fmt.Sprintf("spec: {%sselector: {matchLabels: {app: %s}}, %s}", when(o.shape.recreates, "strategy: {type: Recreate}, "), o.name, o.podTemplate("Always"))
	case "Job":
		apiVersion, body = "batch/v1", fmt.Sprintf("spec: {%sbackoffLimit: 0, %s}", when(o.expires, "ttlSecondsAfterFinished: 0, "), o.podTemplate("Never"))
	}
	text := fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  annotations:\n", apiVersion, o.kind, o.name)
	annotations := o.annotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		text += fmt.Sprintf("    %s: %q\n", key, annotations[key])
	}
	return text + body + "\n"
}

func (o object) parsed() *unstructured.Unstructured {
	parsed := &unstructured.Unstructured{}
	lo.Must0(yaml.Unmarshal([]byte(o.manifest()), parsed))
	return parsed
}

// traits sums up all in which the soak's manifests of one object can differ, alike
// for a manifest and a live object. It leaves out what a stranger adds.
func traits(object *unstructured.Unstructured) string {
	o := fields.Map(object.Object)
	list := []string{"edition=" + object.GetAnnotations()[editionMark], object.GetAnnotations()["planrun.dev/after"]}
	for _, field := range []string{"data", "stringData"} {
		for key := range o.Map(field) {
			value := o.Text(field, key)
			if object.GetKind() == "Secret" && field == "stringData" {
				value = base64.StdEncoding.EncodeToString([]byte(value))
			}
			list = append(list, when(strings.HasPrefix(key, "edition-"), key+"="+lo.Substring(value, 0, 40)))
		}
	}
	template := o.Map("spec", "template")
	list = append(list,
		when(o.Text("spec", "type") == "NodePort", "NodePort"), when(o.Text("spec", "strategy", "type") == "Recreate", "Recreate"),
		template.Text("metadata", "annotations", editionMark), template.Text("spec", "serviceAccountName"))
	for _, c := range template.Maps("spec", "containers") {
		list = append(list, c.Text("image"))
		for _, handler := range []string{"exec", "httpGet", "tcpSocket"} {
			list = append(list, when(c.Get("readinessProbe", handler) != nil, handler))
		}
		for _, env := range c.Maps("env") {
			list = append(list, env.Text("value"), env.Text("valueFrom", "fieldRef", "fieldPath"))
		}
		for _, from := range c.Maps("envFrom") {
			list = append(list, from.Text("configMapRef", "name"), from.Text("secretRef", "name"))
		}
	}
	slices.Sort(list)
	return strings.Join(lo.Compact(list), " ")
}
