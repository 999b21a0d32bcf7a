package watch

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planrun/planrun/kube/internal/api"
)

// The server cannot select by owner, and a small release must not list a crowded
// namespace. So of each workload kind one page of metadata is read and all later
// changes are watched; the rest is asked for by the usual names and labels.
const (
	censusPage = 50
	// widerPage is how many more controllers are read, once, for an object whose trouble nothing found so far explains.
	widerPage = 500
	searchers = 16
)

// workloadKinds lists Deployments before ReplicaSets, which matter only as a way to them.
var workloadKinds = []api.Kind{
	builtinKind("apps", "Deployment"), builtinKind("apps", "StatefulSet"), builtinKind("apps", "DaemonSet"),
	builtinKind("batch", "Job"), api.PodKind, api.ReplicaSetKind,
}

// builtinKind describes a namespaced kind of version v1 that every cluster serves, without asking the server.
func builtinKind(group, kind string) api.Kind {
	return api.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind},
		Plural:           strings.ToLower(kind) + "s", Namespaced: true,
	}
}

// census reads the owner references of one kind.
type census struct {
	owners *ownerIndex
	stream stream[api.Meta]

	mu sync.Mutex
	// next continues the list; it is empty once all has been read.
	next             string
	partial, refused bool
}

func newCensus(o *ownerIndex, kind api.Kind) *census {
	c := &census{owners: o}
	c.stream.collection = api.In(o.hub.client, api.Metadata(), kind, o.namespace)
	c.stream.resync = func(ctx context.Context) (string, error) { return c.page(ctx, censusPage, "") }
	c.stream.deliver = func(object api.Meta, deleted bool) { o.note(kind, object, deleted) }
	return c
}

func (c *census) page(ctx context.Context, limit int, from string) (version string, err error) {
	objects, meta, err := c.stream.collection.Page(ctx, limit, from)
	for _, object := range objects {
		c.stream.deliver(object, false)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next, c.partial, c.refused = meta.Continue, meta.Continue != "" || err != nil, api.Denied(err)
	return meta.ResourceVersion, err
}

// more reads on in the list, and reports whether some of it is still unread.
func (c *census) more(ctx context.Context, limit int) bool {
	c.mu.Lock()
	from := c.next
	c.mu.Unlock()
	if from != "" && limit > 0 {
		_, _ = c.page(ctx, limit, from) // What cannot be read stays unknown.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.partial
}

func (c *census) denied() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refused
}

// Start begins to open the watches, without waiting.
func (o *ownerIndex) Start() {
	for _, c := range o.censuses {
		if c.stream.collection.Kind != api.ReplicaSetKind {
			c.stream.start(o.hub)
		}
	}
}

// open waits for the watches, and returns those that are in use. A kind that may not be read is no error.
func (o *ownerIndex) open(ctx context.Context) []*census {
	o.Start()
	var opened []*census
	for _, c := range o.censuses {
		if c.stream.collection.Kind != api.ReplicaSetKind || o.censuses[0].denied() {
			_ = c.stream.open(ctx, o.hub)
			opened = append(opened, c)
		}
	}
	return opened
}

// Search looks for the workloads that an object has already. Each object after the
// first pays for one more page, so that a large release ends up with the whole list.
func (o *ownerIndex) Search(ctx context.Context, owner api.Object) {
	censuses := o.open(ctx)
	o.searching.Lock()
	limit := min(o.searches, 1) * censusPage
	o.searches++
	var mu sync.Mutex
	var guesses []func()
	inParallel(censuses, func(c *census) {
		if c.more(ctx, limit) {
			mu.Lock()
			defer mu.Unlock()
			guesses = append(guesses, c.guesses(ctx, owner)...)
		}
	})
	o.searching.Unlock()
	inParallel(guesses, func(guess func()) { guess() })
}

// Widen reads further in the lists of Deployments, StatefulSets and DaemonSets, once in a run.
func (o *ownerIndex) Widen(ctx context.Context) {
	censuses := o.open(ctx)
	o.searching.Lock()
	defer o.searching.Unlock()
	if o.widened {
		return
	}
	o.widened = true
	inParallel(censuses, func(c *census) {
		if c.stream.collection.Kind.Group == "apps" {
			c.more(ctx, widerPage)
		}
	})
}

// guesses returns the requests that ask for an object's workloads by the names and labels that operators give them.
func (c *census) guesses(ctx context.Context, owner api.Object) (requests []func()) {
	list := func(narrowed api.Collection[api.Meta]) {
		requests = append(requests, func() {
			objects, _, _ := narrowed.Page(ctx, censusPage, "")
			for _, object := range objects {
				c.stream.deliver(object, false)
			}
		})
	}
	all, denied := c.stream.collection, c.denied()
	for _, name := range usualNames(owner) {
		if !denied {
			list(only(all, name))
		} else if all.Namespace != "" {
			requests = append(requests, func() {
				if object, found, _ := all.Get(ctx, name); found {
					c.stream.deliver(object, false)
				}
			})
		}
	}
	if denied || len(validation.IsValidLabelValue(owner.GetName())) > 0 {
		return requests
	}
	group, kind := owner.GroupVersionKind().Group, strings.ToLower(owner.GetKind())
	for _, key := range []string{
		"app.kubernetes.io/instance", "app.kubernetes.io/name", "app.kubernetes.io/part-of", "app", kind, group + "/" + kind, group + "/name",
	} {
		list(all.Labelled(key + "=" + owner.GetName()))
	}
	return requests
}

func inParallel[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(searchers)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // No call fails.
}
