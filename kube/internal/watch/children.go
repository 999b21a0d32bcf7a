package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
)

// valuesPerWatch keeps a selector well within the length that proxies allow a URL.
const valuesPerWatch = 100

// Family says where one workload's pods are.
type Family struct {
	Namespace string
	Selectors []*metav1.LabelSelector
	// ReplicaSets is set if they belong to ReplicaSets with the same labels.
	ReplicaSets bool
}

// Children gives one workload's candidate pods and ReplicaSets. The zero value has none.
type Children struct {
	hub   *Hub
	parts []part
}

type part struct {
	feed        *feed
	key         string
	replicaSets bool
}

// feed is one watch of pods, and one of ReplicaSets if anybody needs it.
type feed struct {
	pods        *index[*corev1.Pod]
	replicaSets *index[api.Meta]
}

// Children shares watches among workloads, and returns a view for each. The
// server does the filtering, by "label in (a, b, ...)" over the label that tells
// the workloads apart, so other people's pods cost nothing. A family that
// has been asked for before gets the view that it got then.
func (h *Hub) Children(families []Family) []Children {
	h.mu.Lock()
	defer h.mu.Unlock()
	keys := lo.Map(families, func(f Family, _ int) string { return fmt.Sprint(f) })
	fresh := lo.Filter(lo.Range(len(families)), func(i, _ int) bool { return !lo.HasKey(h.children, keys[i]) })
	for n, view := range h.newChildren(lo.Map(fresh, func(i, _ int) Family { return families[i] })) {
		h.children[keys[fresh[n]]] = view
	}
	return lo.Map(keys, func(key string, _ int) Children { return h.children[key] })
}

func (h *Hub) newChildren(families []Family) []Children {
	type label struct{ namespace, key string }
	type member struct {
		family   int
		selector *metav1.LabelSelector
	}
	values := map[label]map[string]bool{}
	for _, family := range families {
		for _, selector := range family.Selectors {
			for key, value := range selector.MatchLabels {
				l := label{family.Namespace, key}
				if values[l] == nil {
					values[l] = map[string]bool{}
				}
				values[l][value] = true
			}
		}
	}
	groups := map[label][]member{}
	for i, family := range families {
		for _, selector := range family.Selectors {
			key := lo.MaxBy(slices.Sorted(maps.Keys(selector.MatchLabels)), func(a, b string) bool {
				return len(values[label{family.Namespace, a}]) > len(values[label{family.Namespace, b}])
			})
			groups[label{family.Namespace, key}] = append(groups[label{family.Namespace, key}], member{i, selector})
		}
	}

	views := make([]Children, len(families))
	for l, members := range groups {
		valueOf := func(m member, _ int) string { return m.selector.MatchLabels[l.key] }
		for chunk := range slices.Chunk(members, lo.Ternary(l.key == "", 1, valuesPerWatch)) {
			selector := metav1.FormatLabelSelector(chunk[0].selector)
			if len(chunk) > 1 {
				selector = l.key + " in (" + strings.Join(lo.Uniq(lo.Map(chunk, valueOf)), ",") + ")"
			}
			shared := &feed{
				pods:        newIndex(api.In(h.client, api.Pods(), api.PodKind, l.namespace).Labelled(selector), byLabel[*corev1.Pod](l.key)),
				replicaSets: newIndex(api.In(h.client, api.Metadata(), api.ReplicaSetKind, l.namespace).Labelled(selector), byLabel[api.Meta](l.key)),
			}
			for _, m := range chunk {
				views[m.family].hub = h
				views[m.family].parts = append(views[m.family].parts, part{shared, valueOf(m, 0), families[m.family].ReplicaSets})
			}
		}
	}
	return views
}

func byLabel[T metav1.Object](key string) func(T) string {
	return func(object T) string { return object.GetLabels()[key] }
}

// Start begins to open the watches, without waiting.
func (c Children) Start() {
	for _, p := range c.parts {
		p.feed.pods.stream.start(c.hub)
		if p.replicaSets {
			p.feed.replicaSets.stream.start(c.hub)
		}
	}
}

// Open waits until the present pods are known.
func (c Children) Open(ctx context.Context) error {
	c.Start()
	var first error
	for _, p := range c.parts {
		first = cmp.Or(first, p.feed.pods.stream.open(ctx, c.hub))
		if p.replicaSets {
			first = cmp.Or(first, p.feed.replicaSets.stream.open(ctx, c.hub))
		}
	}
	return first
}

// Pods returns the candidates, in no order.
func (c Children) Pods() []*corev1.Pod {
	pods := lo.FlatMap(c.parts, func(p part, _ int) []*corev1.Pod { return p.feed.pods.get(p.key) })
	if len(c.parts) > 1 {
		pods = lo.UniqBy(pods, func(pod *corev1.Pod) types.UID { return pod.UID })
	}
	return pods
}

// ReplicaSets returns the candidates, in no order.
func (c Children) ReplicaSets() []api.Meta {
	return lo.FlatMap(c.parts, func(p part, _ int) []api.Meta { return p.feed.replicaSets.get(p.key) })
}

// Notify raises s on each change, until the returned function is called.
func (c Children) Notify(s signal) (stop func()) {
	var stops []func()
	for _, p := range c.parts {
		stops = append(stops, p.feed.pods.notify(p.key, s), p.feed.replicaSets.notify(p.key, s))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
