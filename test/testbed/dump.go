package testbed

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// The limits keep a failure readable when a test deploys thousands of objects.
const (
	dumpObjectsPerKind = 25
	dumpEvents         = 100
	dumpLineBytes      = 2000
	dumpLogLines       = 20
)

// Resources returns the kinds of namespaced object that can be listed and
// watched, events aside, each in its preferred version.
func (c *Cluster) Resources() (map[schema.GroupKind]schema.GroupVersionResource, error) {
	// Another test's broken APIService is no reason to give up on the rest.
	lists, err := c.Client.Discovery().ServerPreferredNamespacedResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	found := map[schema.GroupKind]schema.GroupVersionResource{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, r := range list.APIResources {
			if r.Name != "events" {
				found[version.WithKind(r.Kind).GroupKind()] = version.WithResource(r.Name)
			}
		}
	}
	return found, nil
}

// Dump describes a namespace: its objects, one a line, its events and its logs.
// The values of its Secrets are hidden wherever they appear.
func (c *Cluster) Dump(ctx context.Context, namespace string) string {
	secrets, err := c.Client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err.Error()
	}
	hide := hider(secrets.Items)
	var out strings.Builder
	for _, line := range slices.Concat(c.objectLines(ctx, namespace), c.eventLines(ctx, namespace), c.logLines(ctx, namespace)) {
		if line = hide.Replace(line); len(line) > dumpLineBytes {
			line = strings.ToValidUTF8(line[:dumpLineBytes], "") + "..."
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

func hider(secrets []corev1.Secret) *strings.Replacer {
	var values []string
	for _, secret := range secrets {
		for _, value := range secret.Data {
			if len(value) < 1<<16 { // larger ones are release records, which nothing quotes
				quoted, _ := json.Marshal(string(value))
				values = append(values, base64.StdEncoding.EncodeToString(value), string(quoted[1:len(quoted)-1]))
				values = append(values, strings.Split(string(value), "\n")...)
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		if len(value) >= 4 { // shorter ones would riddle the dump
			pairs = append(pairs, value, "(hidden)")
		}
	}
	return strings.NewReplacer(pairs...)
}

func (c *Cluster) objectLines(ctx context.Context, namespace string) []string {
	resources, err := c.Resources()
	if err != nil {
		return []string{err.Error()}
	}
	var lines []string
	for kind, resource := range resources {
		list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: dumpObjectsPerKind})
		if err != nil {
			lines = append(lines, fmt.Sprintf("%s: %v", kind.Kind, err))
			continue
		}
		for _, object := range list.Items {
			lines = append(lines, describe(&object))
		}
		if list.GetContinue() != "" {
			lines = append(lines, kind.Kind+"/~ and more")
		}
	}
	slices.Sort(lines)
	return lines
}

// describe puts status first, so that a cut line loses the spec, which the test knows.
func describe(object *unstructured.Unstructured) string {
	line := object.GetKind() + "/" + object.GetName()
	unstructured.RemoveNestedField(object.Object, "metadata", "managedFields")
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if data, ok := object.Object["data"].(map[string]any); ok && object.GetKind() == "Secret" {
		for key := range data {
			data[key] = "(hidden)"
		}
	}
	delete(object.Object, "kind")
	delete(object.Object, "apiVersion")
	if status, ok := object.Object["status"]; ok {
		text, _ := json.Marshal(status)
		line += " status=" + string(text)
		delete(object.Object, "status")
	}
	text, _ := json.Marshal(object.Object)
	return line + " " + string(text)
}

func (c *Cluster) eventLines(ctx context.Context, namespace string) []string {
	list, err := c.Client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return []string{err.Error()}
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var lines []string
	for _, e := range list.Items[max(0, len(list.Items)-dumpEvents):] {
		lines = append(lines, fmt.Sprintf("event %s %s/%s %s: %s", e.Type, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message))
	}
	return lines
}

func (c *Cluster) logLines(ctx context.Context, namespace string) []string {
	if c.Mode != Real {
		return nil
	}
	pods := c.Client.CoreV1().Pods(namespace)
	list, err := pods.List(ctx, metav1.ListOptions{Limit: dumpObjectsPerKind})
	if err != nil {
		return []string{err.Error()}
	}
	var lines []string
	for _, pod := range list.Items {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(dumpLogLines))}).DoRaw(ctx)
			if err != nil {
				log = []byte(err.Error())
			}
			for line := range strings.Lines(string(log)) {
				lines = append(lines, fmt.Sprintf("log %s/%s: %s", pod.Name, container.Name, strings.TrimSuffix(line, "\n")))
			}
		}
	}
	return lines
}
