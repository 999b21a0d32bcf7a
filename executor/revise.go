package executor

import (
	"slices"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// load makes p the plan that runs. Each operation that an earlier plan had under
// the same id stays as far as it has come.
func (c *coordinator) load(p *plan.Plan) error {
	g, order, err := prepare(p)
	if err != nil {
		return err
	}
	steps, vertices := make([]plan.Step, g.Len()), make([]vertex, g.Len())
	for _, v := range slices.Backward(order) {
		height := 0
		for _, w := range g.Successors(v) {
			height = max(height, vertices[w].height)
		}
		if p.Operations[v].Kind != operation.Barrier {
			height++
		}
		vertices[v] = vertex{height: height, blame: nobody}
	}
	if c.graph != nil {
		c.carryOver(p, steps, vertices)
	}
	c.operations, c.graph, c.result.Steps, c.vertices, c.released, c.next = p.Operations, g, steps, vertices, c.released[:0], 0
	for v := range vertices {
		for _, w := range g.Predecessors(v) {
			if steps[w].Outcome == "" {
				vertices[v].waiting++
			}
		}
		if vertices[v].waiting == 0 {
			c.released = append(c.released, v)
		}
	}
	return nil
}

func (c *coordinator) carryOver(p *plan.Plan, steps []plan.Step, vertices []vertex) {
	c.places = make(map[string]int, len(p.Operations))
	for v := range p.Operations {
		c.places[p.Operations[v].ID] = v
	}
	place := func(old int) (v int, kept bool) {
		if old != nobody {
			v, kept = c.places[c.operations[old].ID]
		}
		return v, kept
	}
	retries, queued := map[int]error{}, c.queue
	for old := range c.operations {
		v, kept := place(old)
		if !kept {
			continue
		}
		steps[v], vertices[v].released = c.result.Steps[old], c.vertices[old].released
		if blame, ok := place(c.vertices[old].blame); ok {
			vertices[v].blame = blame
		}
		if cause, ok := c.retries[old]; ok {
			retries[v] = cause
		}
	}
	c.retries, c.queue = retries, nil
	for _, entry := range queued {
		if v, kept := place(entry.vertex); kept {
			c.queue.push(v, vertices[v].height)
		}
	}
}

// revise asks for another plan, now that an operation has succeeded.
func (c *coordinator) revise(op *operation.Operation) {
	if c.opts.Revise == nil {
		return
	}
	c.call("Revise", op, func() {
		if p := c.opts.Revise(*op); p != nil {
			if err := c.load(p); err != nil {
				c.fail("the plan that follows "+op.String(), err)
				c.stop(c.failure)
			}
		}
	})
}
