package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/readiness/track"
)

// eventFeed is one wait's view of its namespace's events.
type eventFeed struct {
	w       *wait
	source  *eventWatch
	started bool
	stop    func()
}

func newEventFeed(w *wait) *eventFeed {
	all := w.Policy.Tracking.ShowEvents || isClaim(w.Kind)
	feed := &eventFeed{w: w, source: w.Hub.eventsOf(w.Op.Resource.Namespace, all), stop: func() {}}
	if all {
		feed.start()
	}
	return feed
}

func (f *eventFeed) start() {
	if !f.started {
		f.started, f.stop = true, f.source.Notify(f.w.signal)
		f.source.Start()
	}
}

func (f *eventFeed) close() { f.stop() }

// about returns the events about an object, its ReplicaSets and the pods, oldest first.
func (f *eventFeed) about(object api.Object, replicaSets []api.Meta, pods []*corev1.Pod) []*corev1.Event {
	if !f.started || object == nil {
		return nil
	}
	uids := []types.UID{object.GetUID()}
	for _, set := range replicaSets {
		if metav1.IsControlledBy(set, object) {
			uids = append(uids, set.UID)
		}
	}
	for _, pod := range pods {
		uids = append(uids, pod.UID)
	}
	events := f.source.About(lo.Uniq(uids))
	slices.SortFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(track.LastSeen(a).Compare(track.LastSeen(b)), cmp.Compare(a.Name, b.Name))
	})
	return events
}

// current returns the events worth showing about the object and its new pods.
func (f *eventFeed) current() []*corev1.Event {
	return lo.Filter(f.about(f.w.object, f.w.Children.ReplicaSets(), f.w.pods), func(e *corev1.Event, _ int) bool {
		return e.Type == corev1.EventTypeWarning || f.w.Policy.Tracking.ShowEvents
	})
}

func (f *eventFeed) show() {
	for _, event := range f.current() {
		if !f.isRecent(event) {
			continue
		}
		if _, shown := f.w.shownEvents.LoadOrStore(event.UID, true); !shown {
			pod := lo.Ternary(event.InvolvedObject.Kind == "Pod", event.InvolvedObject.Name, "")
			f.w.Listener.ClusterEvent(f.w.Op, pod, f.w.Clean(event.Reason+": "+messageOf(event)))
		}
	}
}

// messageOf leaves out the kubelet's " in pod NAME_NAMESPACE(UID)": the pod is named already.
func messageOf(e *corev1.Event) string {
	about := e.InvolvedObject
	return strings.TrimSpace(strings.Replace(e.Message, fmt.Sprintf(" in pod %s_%s(%s)", about.Name, about.Namespace, about.UID), "", 1))
}

func (f *eventFeed) isRecent(event *corev1.Event) bool {
	// An event's time is in whole seconds.
	return !track.LastSeen(event).Before(f.w.Since.Truncate(time.Second))
}

func isClaim(kind api.Kind) bool { return kind.Group == "" && kind.Kind == "PersistentVolumeClaim" }

// waitsForConsumer reports whether a claim is bound only once a pod uses it. The
// event serves those who may not read storage classes.
func (w *wait) waitsForConsumer(ctx context.Context, claim api.Object, events []*corev1.Event) bool {
	const mode = "WaitForFirstConsumer"
	if !isClaim(w.Kind) {
		return false
	}
	if slices.ContainsFunc(events, func(e *corev1.Event) bool { return e.Reason == mode || e.Reason == "WaitForPodScheduled" }) {
		return true
	}
	name, _, _ := unstructured.NestedString(claim.Object, "spec", "storageClassName")
	if known, ok := w.lateBinding.Load(name); ok || name == "" {
		return known == true
	}
	class, found, _ := api.In(w.Client, api.Whole(), api.StorageClassKind, "").Get(ctx, name)
	late := found && class.Object["volumeBindingMode"] == mode
	w.lateBinding.Store(name, late)
	return late
}
