package watch

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

func TestWorkloadsShareWatchesAndSeeOnlyTheirOwnPods(t *testing.T) {
	var families []Family
	var pods []*corev1.Pod
	add := func(namespace string, selector *metav1.LabelSelector, podLabels map[string]string) {
		families = append(families, Family{Namespace: namespace, Selectors: []*metav1.LabelSelector{selector}})
		pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, UID: types.UID(fmt.Sprint(len(pods))), Labels: podLabels}})
	}
	for i := range valuesPerWatch + 2 {
		own := map[string]string{"app": "shop", "part": fmt.Sprint("p", i)}
		add("shop", &metav1.LabelSelector{MatchLabels: own}, own)
	}
	add("other", &metav1.LabelSelector{MatchLabels: pods[0].Labels}, pods[0].Labels)
	add("shop", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpExists}}},
		map[string]string{"tier": "db"})
	stranger := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", UID: "stranger", Labels: map[string]string{"app": "shop", "part": "x"}}}

	views := NewHub(t.Context(), nil, "").Children(families)
	feeds := map[*feed]bool{}
	for _, view := range views {
		feeds[view.parts[0].feed] = true
	}
	if len(feeds) != 4 {
		t.Errorf("%d watches, want two for the many, and one each for the other namespace and the expression", len(feeds))
	}
	for f := range feeds {
		collection := f.pods.stream.collection
		selector, err := labels.Parse(collection.Labels)
		if err != nil || selector.Matches(labels.Set(stranger.Labels)) {
			t.Fatalf("selector %q is invalid (%v) or too wide", collection.Labels, err)
		}
		for _, pod := range pods {
			if pod.Namespace == collection.Namespace && selector.Matches(labels.Set(pod.Labels)) {
				f.pods.deliver(pod, false)
			}
		}
	}
	for i, view := range views {
		if got := view.Pods(); len(got) != 1 || got[0] != pods[i] {
			t.Errorf("workload %d sees %d pods, want just its own", i, len(got))
		}
	}
}
