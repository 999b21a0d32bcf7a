package watch

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
)

// eventLimit bounds the events held for one namespace.
const eventLimit = 5000

// eventWatch holds a namespace's events, by the object that they are about.
type eventWatch struct {
	hub   *Hub
	index *index[*corev1.Event]
}

// eventsOf returns the warnings of a namespace or, with all set, every event. The
// watch starts with [eventWatch.Start].
func (h *Hub) eventsOf(namespace string, all bool) *eventWatch {
	// Events about cluster-scoped objects are kept in "default".
	collection := api.In(h.client, api.Events(), api.EventKind, lo.CoalesceOrEmpty(namespace, corev1.NamespaceDefault))
	if !all {
		collection.Fields = "type=" + corev1.EventTypeWarning
	}
	key := collection.Namespace + " " + collection.Fields
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events[key] == nil {
		x := newIndex(collection, func(event *corev1.Event) string { return string(event.InvolvedObject.UID) })
		x.limit = eventLimit
		h.events[key] = &eventWatch{h, x}
	}
	return h.events[key]
}

// Start begins to open the watch, without waiting.
func (e *eventWatch) Start() { e.index.stream.start(e.hub) }

// Open waits until the present events are known.
func (e *eventWatch) Open(ctx context.Context) error { return e.index.stream.open(ctx, e.hub) }

// About returns the events about those objects, in no order.
func (e *eventWatch) About(uids []types.UID) []*corev1.Event {
	return lo.FlatMap(uids, func(uid types.UID, _ int) []*corev1.Event { return e.index.get(string(uid)) })
}

// Notify raises s on each event, until the returned function is called.
func (e *eventWatch) Notify(s signal) (stop func()) { return e.index.notify(everyKey, s) }
