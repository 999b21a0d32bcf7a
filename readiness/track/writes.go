package track

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/planrun/planrun/internal/fields"
)

// lastWrites says when an object's two halves were last written, in whole seconds
// by the server's clock. A time is zero if the object does not tell.
type lastWrites struct{ spec, status time.Time }

// writeTimes reads the times of the managed fields and of the conditions. A field
// manager has one time for all its fields, so a new label can pass for a new spec.
func writeTimes(object *unstructured.Unstructured) lastWrites {
	o := fields.Map(object.Object)
	entries := o.Maps("metadata", "managedFields")
	timeOf := func(entry fields.Map) time.Time {
		at, _ := time.Parse(time.RFC3339, entry.Text("time")) // zero if there is none
		return at
	}
	var last lastWrites
	controllers := map[string]bool{}
	for _, entry := range entries {
		if entry.Get("fieldsV1", "f:status") != nil {
			controllers[entry.Text("manager")], last.status = true, latest(last.status, timeOf(entry))
		}
	}
	for _, c := range o.Conditions() {
		last.status = latest(last.status, c.Updated())
	}
	for _, entry := range entries {
		// A controller that updates its own object fills in defaults, and asks for nothing.
		byController := controllers[entry.Text("manager")] && entry.Text("operation") == "Update"
		if entry.Text("subresource") == "" && !byController && ownsContent(entry.Map("fieldsV1")) {
			last.spec = latest(last.spec, timeOf(entry))
		}
	}
	return last
}

// ownsContent is false for a manager that only labels an object, reports on it or scales it.
func ownsContent(owned fields.Map) bool {
	for key := range owned {
		scales := key == "f:spec" && len(owned.Map(key)) == 1 && owned.Get(key, "f:replicas") != nil
		if key != "f:metadata" && key != "f:status" && !scales {
			return true
		}
	}
	return false
}

// specChanged reports whether this run's write gave the object a new generation.
func (t *Tracker) specChanged() bool {
	return t.opts.Written && (t.opts.Before == nil || t.opts.Before.GetGeneration() != t.opts.Reply.GetGeneration())
}

// askedAt is when the object's spec last changed; zero if that is not known.
func (t *Tracker) askedAt(l *look) time.Time {
	if before := t.opts.Before; before != nil && before.GetGeneration() == l.Object.GetGeneration() {
		return writeTimes(before).spec
	}
	return writeTimes(l.Object).spec
}

// follows reports whether a change to another object, made at a given time, came
// after the spec was asked for. Within one second the resource versions decide,
// which one etcd counts across all kinds.
func (t *Tracker) follows(asked, at time.Time, other metav1.Object) bool {
	if !at.Equal(asked) || !t.specChanged() {
		return !at.Before(asked)
	}
	order, err := resourceversion.CompareResourceVersion(other.GetResourceVersion(), t.opts.Reply.GetResourceVersion())
	return err == nil && order > 0
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
