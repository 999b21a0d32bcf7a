package progress

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// board is the state of the current plan, as its events tell it.
type board struct {
	plan     *plan.Plan
	role     deploy.Role
	progress deploy.Progress
	index    map[string]int
	steps    []step
	objects  map[objectKey]*object
	// members is set for a plan of many releases.
	members []*member
	// next holds each step's dependants. Most runs end before anything needs it.
	next [][]int
}

// objectKey tells apart the objects of one name on two clusters.
type objectKey struct {
	cluster string
	id      resource.ID
}

type step struct {
	op      *operation.Operation
	object  *object // nil for a barrier or a record
	member  *member // nil in a plan for one release
	started time.Time
	ended   bool
	// idle marks a takeover, and an update that leaves its object's content as it is.
	idle bool
	// relapsed is set while the object of a wait that has ended is waited for again.
	relapsed bool
}

func (s *step) pending() bool { return !s.ended && s.started.IsZero() }
func (s *step) running() bool { return !s.ended && !s.started.IsZero() }

type object struct {
	id      resource.ID
	verdict readiness.Verdict
	// awaited is set once the object has kept the run waiting.
	awaited bool
}

func (b *board) apply(e deploy.Event) {
	if e.Type == deploy.EventPlan && e.Plan != nil {
		b.reset(e.Plan, e.Role)
	}
	if e.Type == deploy.EventReplan && e.Plan != nil {
		b.revise(e.Plan)
	}
	if e.Progress.State != "" {
		b.progress = e.Progress
	}
	s := b.step(e.Operation)
	switch {
	case e.Type == deploy.EventStarted && s != nil && s.started.IsZero():
		if s.started = e.Time; s.member != nil && s.member.started.IsZero() {
			s.member.started = e.Time
		}
		if s.object != nil && !s.op.Kind.Waits() {
			*s.object = object{id: s.object.id} // the verdict was on the object before this write
		}
	case e.Type == deploy.EventEnded && s != nil:
		s.ended = true
	case e.Type == deploy.EventStatus:
		if o := b.objectOf(e); o != nil {
			o.verdict = readiness.Verdict{State: e.State, Reason: e.Message}
			o.awaited = o.awaited || holdsUp(e, s)
		}
		if s != nil && s.ended && !s.op.Background {
			s.relapsed = holdsUp(e, s)
		}
	}
}

// holdsUp reports whether a status event tells of an object that is not yet as its step wants it.
func holdsUp(e deploy.Event, s *step) bool {
	if s != nil && s.op.Kind == operation.TrackAbsence {
		return e.State != readiness.Absent
	}
	return !e.State.Passes()
}

func (b *board) reset(p *plan.Plan, role deploy.Role) {
	*b = board{
		plan: p, role: role,
		index:   make(map[string]int, len(p.Operations)),
		steps:   make([]step, len(p.Operations)),
		objects: map[objectKey]*object{},
	}
	unchanged := lo.FilterSliceToMap(p.Changes, func(c plan.Change) (objectKey, bool, bool) {
		return objectKey{cmp.Or(c.Target.Cluster, p.Cluster), c.Resource}, true, c.Effect == plan.Unchanged
	})
	for i := range p.Operations {
		op := &p.Operations[i]
		b.index[op.ID] = i
		b.steps[i].op = op
		if op.Resource.Kind == "" {
			continue
		}
		key := objectKey{op.Target.Cluster, op.Resource}
		if b.objects[key] == nil {
			b.objects[key] = &object{id: op.Resource}
		}
		b.steps[i].object, b.steps[i].idle = b.objects[key], op.Kind == operation.TakeOver || op.Kind == operation.Update && unchanged[key]
	}
	if len(p.Parts) > 0 {
		b.findMembers()
	}
}

// revise takes in a plan in which one release has other operations, and keeps how far all have come.
func (b *board) revise(p *plan.Plan) {
	old := *b
	b.reset(p, old.role)
	for key, o := range b.objects {
		if before := old.objects[key]; before != nil {
			*o = *before
		}
	}
	for i := range b.steps {
		s := &b.steps[i]
		before := old.step(s.op.ID)
		if before == nil {
			continue
		}
		s.started, s.ended, s.relapsed = before.started, before.ended, before.relapsed
		if m, was := s.member, before.member; m != nil && was != nil {
			m.started, m.last, m.worst, m.failure = was.started, was.last, was.worst, was.failure
			m.ended += lo.Ternary(s.ended, 1, 0)
		}
	}
}

func (b *board) step(id string) *step {
	if i, ok := b.index[id]; ok {
		return &b.steps[i]
	}
	return nil
}

// objectOf prefers the operation: an external object's kind is spelt there as
// its annotation has it, and in the event as the cluster does.
func (b *board) objectOf(e deploy.Event) *object {
	if s := b.step(e.Operation); s != nil && s.object != nil {
		return s.object
	}
	if s := b.step(e.Operation); s != nil {
		return b.objects[objectKey{s.op.Target.Cluster, e.Resource}]
	}
	return b.objects[objectKey{id: e.Resource}]
}

// name leaves out the release's own namespace, to save columns.
func (b *board) name(s *step) string {
	if s.object == nil {
		return redact.Text(s.op.String())
	}
	id := s.object.id
	if id.Namespace == cmp.Or(s.op.Target.Namespace, b.plan.Release.Namespace) {
		id.Namespace = ""
	}
	return redact.Text(id.String())
}

// active lists the steps that run, and the non-blocking objects that are not
// ready. The oldest comes first: it is the likeliest to be stuck.
func (b *board) active() []*step {
	var found []*step
	for i := range b.steps {
		s := &b.steps[i]
		watched := s.op.Background && s.object != nil && s.object.awaited && !s.object.verdict.State.Passes()
		if watched || s.relapsed || s.running() && s.op.Kind != operation.Barrier {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(x, y *step) int { return x.started.Compare(y.started) })
	return found
}

// doing gives a state in one word, and the latest reason for it.
func (s *step) doing() (state, reason string) {
	if s.op.If != "" && !s.op.Kind.Waits() {
		return "checking", ""
	}
	switch s.op.Kind {
	case operation.Create:
		return "creating", ""
	case operation.Update:
		return "updating", ""
	case operation.Delete:
		return "deleting", ""
	}
	if s.object == nil || !s.op.Kind.Waits() {
		return "running", ""
	}
	reason = redact.Text(s.object.verdict.Reason)
	if s.op.Background {
		reason = "(non-blocking) " + reason
	}
	return cmp.Or(string(s.object.verdict.State), "waiting"), reason
}
