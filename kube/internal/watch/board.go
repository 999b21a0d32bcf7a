package watch

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	selectors "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
)

type boardKey struct {
	schema.GroupVersionKind
	namespace string
}

// Board holds the latest state of the run's objects of one kind and namespace.
type Board struct {
	hub    *Hub
	stream stream[api.Object]
	// keepsWrites is set for the kinds whose status may not name the generation that it is about.
	keepsWrites bool

	mu    sync.Mutex
	cells map[string]*Cell
}

// Cell is the latest state of one name on a [Board].
type Cell struct {
	board *Board
	name  string
	// wanted cells are read by each resync; the others wait for a write to fill them.
	wanted bool
	// known is set once the cell holds a state from which no change can be missed.
	known   bool
	version string
	object  api.Object
	// witnessed is the last object whose deletion a watch reported; a read tells only that it is gone.
	witnessed types.UID
	// last holds the final states of the objects that had this name.
	last map[types.UID]api.Object
	// doomed is the first state of the latest object that was seen to be deleted.
	doomed api.Object
	// before is the object as the run found it or last left it, and reply the answer to the write that followed.
	before, reply api.Object
	listeners     listeners
}

// Board returns the board of a kind and namespace. Its watch starts with [Board.Open].
func (h *Hub) Board(kind api.Kind, namespace string) *Board {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := boardKey{kind.GroupVersionKind, namespace}
	if h.boards[key] == nil {
		b := &Board{hub: h, cells: map[string]*Cell{}, keepsWrites: !fields.Builtin(kind.Group) || kind.GroupKind() == api.PodKind.GroupKind()}
		b.stream.collection = api.In(h.client, api.Whole(), kind, namespace)
		b.stream.resync, b.stream.deliver = b.resync, b.deliver
		h.boards[key] = b
	}
	return h.boards[key]
}

// Cell makes the board keep a name's state from now on. With existing set, the
// object is read when the board opens, together with the others like it.
func (b *Board) Cell(name string, existing bool) *Cell {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cells[name] == nil {
		b.cells[name] = &Cell{board: b, name: name}
	}
	b.cells[name].wanted = b.cells[name].wanted || existing
	return b.cells[name]
}

// KeepsWrites reports whether [Cell.Write] knows anything for the board's kind. For the
// state before a write, the cell must be made for an existing object before the board opens.
func (b *Board) KeepsWrites() bool { return b.keepsWrites }

// Start begins to open the board, without waiting.
func (b *Board) Start() { b.stream.start(b.hub) }

// Open returns once the board misses no later change. A write that follows it
// is seen whole, even if the object is gone a moment later.
func (b *Board) Open(ctx context.Context) error { return b.stream.open(ctx, b.hub) }

func (b *Board) resync(ctx context.Context) (string, error) {
	collection := b.stream.collection
	version, err := collection.Version(ctx)
	// NotFound is a kind that is not served yet, or no longer.
	if err != nil && !api.Denied(err) && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("watch %s: %w", collection.Kind.Plural, err)
	}
	b.mu.Lock()
	before := map[string]string{}
	var names []string
	for name, cell := range b.cells {
		if cell.wanted {
			names, before[name] = append(names, name), cell.version
		}
	}
	b.mu.Unlock()

	var found map[string]api.Object
	if version == "" {
		found, err = collection.Each(ctx, names)
	} else {
		found, err = collection.Labelled(b.hub.label).Named(ctx, names)
	}
	if api.Denied(err) && version != "" {
		found, err = map[string]api.Object{}, nil
		for _, name := range names {
			if found[name], err = b.get(ctx, name); err != nil {
				break
			}
		}
	}
	if err != nil {
		return "", err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range names {
		b.cells[name].read(found[name], before[name])
	}
	return version, nil
}

// get reads one object, or returns nil. A list of one serves a user who may list pods, and not get them.
func (b *Board) get(ctx context.Context, name string) (api.Object, error) {
	object, _, err := b.stream.collection.Get(ctx, name)
	if !api.Denied(err) {
		return object, err
	}
	objects, _, listErr := only(b.stream.collection, name).List(ctx)
	if listErr != nil {
		return nil, err
	}
	return lo.FirstOrEmpty(objects), nil
}

// only narrows a collection to one name.
func only[T metav1.Object](collection api.Collection[T], name string) api.Collection[T] {
	collection.Fields = "metadata.name=" + selectors.EscapeValue(name)
	return collection
}

func (b *Board) deliver(object api.Object, deleted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cell := b.cells[object.GetName()]; cell != nil {
		if deleted {
			cell.witnessed = object.GetUID()
		}
		cell.set(object, deleted)
	}
}

// Offer gives the cell the reply to a write that was sent after [Board.Open].
func (c *Cell) Offer(object api.Object) {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	c.wanted = true
	if c.board.keepsWrites {
		c.before, c.reply = cmp.Or(c.reply, c.before), object
	}
	c.set(object, false)
}

// Write returns the object of that UID as it was before the run's last write to it,
// and the reply to that write. Either is nil if it is not known.
func (c *Cell) Write(uid types.UID) (before, reply api.Object) {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	if c.reply == nil || c.reply.GetUID() != uid {
		return nil, nil
	}
	if c.before == nil || c.before.GetUID() != uid {
		return nil, c.reply
	}
	return c.before, c.reply
}

// Load opens the board and makes sure that the cell has a state.
func (c *Cell) Load(ctx context.Context) error {
	if err := c.board.Open(ctx); err != nil {
		return err
	}
	c.board.mu.Lock()
	known := c.known
	c.wanted = true
	c.board.mu.Unlock()
	if known {
		return nil
	}
	return c.Refresh(ctx)
}

// Refresh reads the object, in case the watch lags.
func (c *Cell) Refresh(ctx context.Context) error {
	before := c.Version()
	object, err := c.board.get(ctx, c.name)
	if err != nil {
		return err
	}
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	c.wanted = true
	c.read(object, before)
	return nil
}

// Version is the resourceVersion of the cell's state.
func (c *Cell) Version() string {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	return c.version
}

// State returns the object of that UID, or whichever has the name if uid is
// empty. If it is gone, the object is its last known state, or nil.
func (c *Cell) State(uid types.UID) (object api.Object, gone bool) {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	if c.object != nil && (uid == "" || c.object.GetUID() == uid) {
		return c.object, false
	}
	return c.last[uid], true
}

// WhenDeleted returns the state in which an object's deletion was first seen, or nil.
func (c *Cell) WhenDeleted(uid types.UID) api.Object {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	if c.doomed == nil || c.doomed.GetUID() != uid {
		return nil
	}
	return c.doomed
}

// Notify raises s on each change, until the returned function is called.
func (c *Cell) Notify(s signal) (stop func()) {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	c.listeners.add(s)
	return func() {
		c.board.mu.Lock()
		defer c.board.mu.Unlock()
		delete(c.listeners, s)
	}
}

// read takes the result of a read that began when the cell was at version
// before. "Not found" has no version, so it counts only if nothing came since.
func (c *Cell) read(object api.Object, before string) {
	switch {
	case object != nil:
		if !c.known && c.board.keepsWrites {
			c.before = object
		}
		c.set(object, false)
	case c.version == before && c.object != nil:
		c.set(c.object, true)
	default:
		c.known = true
	}
}

// set takes a state from a reply or an event. They arrive in no fixed order, so
// an older state never replaces a newer one.
func (c *Cell) set(object api.Object, deleted bool) {
	uid := object.GetUID()
	current := c.object != nil && c.object.GetUID() == uid
	if object.GetDeletionTimestamp() != nil && (c.doomed == nil || c.doomed.GetUID() != uid) {
		c.doomed = object
	}
	switch last := c.last[uid]; {
	case last != nil:
		if !older(object, last.GetResourceVersion()) {
			c.bury(object)
		}
	case deleted:
		c.bury(object)
		if current {
			c.object = nil
		}
	case older(object, c.version) || (current && object.GetResourceVersion() == c.version && c.version != ""):
		return
	default:
		if c.object != nil && !current {
			c.bury(c.object)
		}
		c.object, c.version = object, object.GetResourceVersion()
	}
	c.known = true
	c.listeners.raise()
}

func (c *Cell) bury(object api.Object) {
	if c.last == nil {
		c.last = map[types.UID]api.Object{}
	}
	c.last[object.GetUID()] = object
}

// older is false for versions that cannot be compared, as an aggregated API's may be.
func older(object api.Object, version string) bool {
	order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), version)
	return err == nil && order < 0
}
