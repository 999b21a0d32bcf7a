package watch

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/kube/internal/api"
)

// recallTime outlasts one watch that stalls.
const recallTime = 20 * time.Second

// Find returns an object that has had the cell's name, and matches; nil if there is none.
func (c *Cell) Find(matches func(api.Object) bool) api.Object {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	if c.object != nil && matches(c.object) {
		return c.object
	}
	for _, object := range c.last {
		if matches(object) {
			return object
		}
	}
	return nil
}

// Recall recovers the final state of an object that went while no watch saw it,
// and reports whether that is known now. The server keeps some minutes of changes,
// which a watch from an old version replays. version is one at which the object
// existed, for a cell that has never held it.
func (c *Cell) Recall(ctx context.Context, uid types.UID, version string) bool {
	c.board.mu.Lock()
	witnessed := c.witnessed == uid
	if last := c.last[uid]; last != nil {
		version = last.GetResourceVersion()
	}
	c.board.mu.Unlock()
	if witnessed || version == "" {
		return witnessed
	}

	ctx, stop := context.WithTimeout(ctx, recallTime)
	defer stop()
	one := only(c.board.stream.collection, c.name)
	var states []api.Object
	for backoff := (api.Backoff{}); ; {
		var err error
		version, err = one.Watch(ctx, version, func(object api.Object, deleted bool) {
			switch {
			case object.GetUID() != uid:
			case !deleted:
				// Held back: a replay that breaks off must not leave the object alive in the cell.
				states = append(states, object)
			default:
				for _, state := range states {
					c.board.deliver(state, false)
				}
				c.board.deliver(object, true)
				witnessed = true
				stop()
			}
		})
		lasting := err != nil && !errors.Is(err, api.ErrStalled) && !one.Client.Passing(err, backoff.Age())
		if witnessed || lasting || api.Sleep(ctx, backoff.Next(err)) != nil {
			return witnessed
		}
	}
}
