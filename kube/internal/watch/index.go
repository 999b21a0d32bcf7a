package watch

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
)

// index holds the objects of a selector, grouped by a key of the caller's.
type index[T metav1.Object] struct {
	stream stream[T]
	keyOf  func(T) string
	// limit bounds the objects held; 0 means no bound.
	limit int

	mu        sync.Mutex
	groups    map[string]map[types.UID]T
	size      int
	listeners map[string]listeners
}

func newIndex[T metav1.Object](collection api.Collection[T], keyOf func(T) string) *index[T] {
	x := &index[T]{keyOf: keyOf, groups: map[string]map[types.UID]T{}, listeners: map[string]listeners{}}
	x.stream.collection, x.stream.resync, x.stream.deliver = collection, x.resync, x.deliver
	return x
}

func (x *index[T]) resync(ctx context.Context) (string, error) {
	objects, version, err := x.stream.collection.List(ctx)
	if err != nil {
		return "", err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.groups, x.size = map[string]map[types.UID]T{}, 0
	for _, object := range objects {
		x.put(object)
	}
	for _, l := range x.listeners {
		l.raise()
	}
	return version, nil
}

func (x *index[T]) deliver(object T, deleted bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := x.keyOf(object)
	if _, held := x.groups[key][object.GetUID()]; held {
		delete(x.groups[key], object.GetUID())
		x.size--
	}
	if !deleted {
		x.put(object)
	}
	x.listeners[key].raise()
	x.listeners[everyKey].raise()
}

// everyKey listens to all groups. No label value or UID has this form.
const everyKey = "*"

func (x *index[T]) put(object T) {
	object.SetManagedFields(nil)
	key := x.keyOf(object)
	if x.groups[key] == nil {
		x.groups[key] = map[types.UID]T{}
	}
	x.groups[key][object.GetUID()] = object
	x.size++
	// Over the limit, any other group makes room: what matters recurs.
	for other, group := range x.groups {
		if x.limit == 0 || x.size <= x.limit {
			break
		}
		if other != key || len(x.groups) == 1 {
			x.size -= len(group)
			delete(x.groups, other)
		}
	}
}

func (x *index[T]) get(key string) []T {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Values(x.groups[key]))
}

func (x *index[T]) notify(key string, s signal) (stop func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.listeners[key]
	l.add(s)
	x.listeners[key] = l
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(l, s)
	}
}
