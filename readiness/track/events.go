package track

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// eventIndex holds events by the UID of the object that they are about. Names
// would not do: a StatefulSet's new pod has the name of the old one.
type eventIndex map[types.UID][]*corev1.Event

func indexEvents(events []*corev1.Event) eventIndex {
	if len(events) == 0 {
		return nil
	}
	index := eventIndex{}
	for _, e := range events {
		if uid := e.InvolvedObject.UID; uid != "" && e.Type != corev1.EventTypeNormal {
			index[uid] = append(index[uid], e)
		}
	}
	return index
}

// newest returns the latest matching event about an object, or nil.
func (index eventIndex) newest(uid types.UID, match func(*corev1.Event) bool) *corev1.Event {
	var found *corev1.Event
	for _, e := range index[uid] {
		if match(e) && (found == nil || cmp.Or(LastSeen(e).Compare(LastSeen(found)), cmp.Compare(e.Name, found.Name)) > 0) {
			found = e
		}
	}
	return found
}

// about matches the events of one container that have a reason and whose message starts with prefix.
func about(container, reason, prefix string) func(*corev1.Event) bool {
	return func(e *corev1.Event) bool {
		path := e.InvolvedObject.FieldPath
		return e.Reason == reason && strings.HasPrefix(e.Message, prefix) &&
			(path == "" || strings.HasSuffix(path, "{"+container+"}"))
	}
}

// LastSeen is when an event last happened, whichever API recorded it.
func LastSeen(e *corev1.Event) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case !e.LastTimestamp.IsZero():
		return e.LastTimestamp.Time
	case !e.EventTime.IsZero():
		return e.EventTime.Time
	}
	return e.CreationTimestamp.Time
}

func occurrences(e *corev1.Event) int {
	if e.Series != nil {
		return int(e.Series.Count)
	}
	return max(int(e.Count), 1)
}
