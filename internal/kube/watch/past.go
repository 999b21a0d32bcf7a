package watch

import "github.com/planrun/planrun/internal/kube/api"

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
