package watch

import (
	"context"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

const (
	diagnosedPods  = 5
	diagnosedLines = 1000
)

// Diagnostic is the state of one object whose wait ended badly, with Secret values hidden.
type Diagnostic struct {
	Resource resource.ID
	Objects  []*unstructured.Unstructured
	Logs     map[string][]string
}

func (w *wait) diagnostic(ctx context.Context) Diagnostic {
	d := Diagnostic{Resource: w.Op.Resource, Logs: map[string][]string{}}
	if w.object == nil {
		return d
	}
	// The children repeat the parent's template, which its policy may call sensitive.
	policy := w.Policy
	children := resource.Policy{Sensitive: policy.Sensitive || len(policy.SensitivePaths) > 0}
	add := func(object api.Object, policy resource.Policy) {
		status, child := object.Object["status"], object.GetUID() != w.object.GetUID()
		object = redact.Object(object, policy)
		if child && status != nil {
			// It is what a diagnosis needs, and no copy of the template.
			object.Object["status"] = runtime.DeepCopyJSONValue(status)
		}
		object.SetManagedFields(nil)
		w.cleanValues(object.Object)
		d.Objects = append(d.Objects, object)
	}
	addTyped := func(kind api.Kind, typed runtime.Object, policy resource.Policy) {
		if fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
			object := &unstructured.Unstructured{Object: fields}
			object.SetGroupVersionKind(kind.GroupVersionKind)
			add(object, policy)
		}
	}

	add(w.object, policy)
	for _, meta := range w.Children.ReplicaSets() {
		if !metav1.IsControlledBy(meta, w.object) {
			continue
		}
		if set, found, _ := api.In(w.Client, api.Whole(), api.ReplicaSetKind, meta.Namespace).Get(ctx, meta.Name); found {
			add(set, children)
		}
	}
	for _, pod := range lo.Slice(w.pods, 0, diagnosedPods) {
		if pod.UID != w.object.GetUID() {
			addTyped(api.PodKind, pod, children)
		}
		for _, status := range containerStatuses(pod) {
			name := pod.Name + "/" + status.Name
			d.Logs[name] = w.lastLines(ctx, pod, status, false, diagnosedLines)
			if status.RestartCount > 0 {
				d.Logs[name+".previous"] = w.lastLines(ctx, pod, status, true, diagnosedLines)
			}
		}
	}
	d.Logs = lo.OmitBy(d.Logs, func(_ string, lines []string) bool { return len(lines) == 0 })
	for _, event := range w.events.current() {
		addTyped(api.EventKind, event, resource.Policy{})
	}
	return d
}

// cleanValues cleans every string in place: a status message may quote a Secret.
func (wr *Waiter) cleanValues(value any) any {
	switch value := value.(type) {
	case string:
		return strings.Join(lo.Map(strings.Split(value, "\n"), func(line string, _ int) string { return wr.Clean(line) }), "\n")
	case map[string]any:
		for key, child := range value {
			value[key] = wr.cleanValues(child)
		}
	case []any:
		for i, child := range value {
			value[i] = wr.cleanValues(child)
		}
	}
	return value
}
