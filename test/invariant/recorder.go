package invariant

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/planrun/planrun/resource"
)

// recorder keeps the past of the objects that concern one namespace: those in it,
// those that mention it, and those with a name that the test has used.
type recorder struct {
	etcd      etcd
	namespace string

	mu      sync.Mutex
	names   map[string]bool
	objects map[string]*object
	// seen is the revision up to which objects is complete.
	seen int64
	err  error
}

func (r *recorder) concerns(kv keyValue) bool {
	key := string(kv.Key)
	if strings.HasPrefix(key, "/registry/events/") {
		return false
	}
	return r.objects[key] != nil || r.names[path.Base(key)] || strings.Contains(key, "/"+r.namespace+"/") ||
		bytes.Contains(kv.Value, []byte(r.namespace))
}

func (r *recorder) record(e event) {
	key := string(e.KV.Key)
	o, v := r.objects[key], &version{revision: e.KV.Revision, known: time.Now(), gone: e.Type == "DELETE"}
	if v.previous = o.at(forever); v.gone && v.previous != nil {
		v.Unstructured = v.previous.Unstructured
	} else if v.Unstructured = decode(e.KV.Value); v.Unstructured == nil {
		return
	}
	if o == nil {
		o = &object{id: resource.ID{Group: v.GroupVersionKind().Group, Kind: v.GetKind(), Namespace: v.GetNamespace(), Name: v.GetName()}}
		r.objects[key] = o
	}
	o.versions = append(o.versions, v)
}

// take records those of the events, whole revisions, that are new to it.
func (r *recorder) take(events []event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.seen
	for _, e := range events {
		if e.KV.Revision <= known {
			continue
		}
		if r.concerns(e.KV) {
			r.record(e)
		}
		r.seen = e.KV.Revision
	}
}

func (r *recorder) blind(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
}

// load makes these objects concern the recorder.
func (r *recorder) load(ctx context.Context, ids ...resource.ID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := false
	for _, id := range ids {
		if id.Namespace != r.namespace && !r.names[id.Name] {
			r.names[id.Name], fresh = true, true
		}
	}
	if !fresh {
		return nil
	}
	return r.read(ctx)
}

// read fetches the present state of what concerns the recorder and is not known yet.
// With no revision seen so far, it starts from the newest. The caller holds mu.
func (r *recorder) read(ctx context.Context) error {
	all := everyKey()
	all.KeysOnly, all.Revision = true, r.seen
	keys, newest, err := r.etcd.read(ctx, all)
	if err != nil {
		return err
	}
	if r.seen == 0 {
		r.seen = newest
	}
	for _, key := range keys {
		if r.concerns(key) && r.objects[string(key.Key)] == nil {
			found, _, err := r.etcd.read(ctx, keyRange{Key: key.Key, Revision: r.seen})
			if err != nil {
				return err
			}
			r.record(event{KV: found[0]})
		}
	}
	return nil
}

// catchUp returns etcd's revision now, once all up to it is recorded.
func (r *recorder) catchUp(ctx context.Context) (int64, error) {
	_, now, err := r.etcd.read(ctx, keyRange{Key: []byte("none")})
	for err == nil {
		r.mu.Lock()
		seen, stopped := r.seen, r.err
		r.mu.Unlock()
		if seen >= now {
			return now, nil
		}
		if err = stopped; err == nil {
			time.Sleep(2 * time.Millisecond)
			err = ctx.Err()
		}
	}
	return 0, fmt.Errorf("follow etcd: %w", err)
}

// snapshot returns the objects in order, as far as a revision.
func (r *recorder) snapshot(until int64) []*object {
	r.mu.Lock()
	defer r.mu.Unlock()
	var objects []*object
	for _, o := range r.objects {
		objects = append(objects, &object{id: o.id, versions: o.between(0, until)})
	}
	slices.SortFunc(objects, func(a, b *object) int { return a.id.Compare(b.id) })
	return objects
}
