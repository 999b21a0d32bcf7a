// Package builder turns manifests, a release's history and a snapshot of the
// cluster into a plan. It is pure: it reads no clock, asks no cluster, changes
// none of its input, and gives the same plan for the same objects in any order.
package builder

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// ErrPending means that Helm left the newest revision pending, and so may still
// be at work. Every other refusal of the input is a [resource.Problems].
var ErrPending = errors.New("another tool left the release pending")

// Input is everything that a plan is built from.
type Input struct {
	// Name and Namespace name the release. An empty Namespace means "default".
	Name, Namespace string
	// Resources are the wanted objects, resolved or not: for a rollback the
	// target's, and for an uninstall the newest revision's.
	Resources []resource.Resource
	// History lists all revisions, oldest first.
	History []release.Summary
	// Newest is nil on a first install, or if that record is damaged.
	Newest *release.Record
	// Previous holds, resolved and in its newest form, whatever the revisions since
	// the last good one may have applied, hooks and leftovers included. It may omit
	// what is still wanted, unless Helm made the revision.
	Previous []resource.Resource
	// Snapshot covers Resources, Previous and the objects in Newest's State.
	// Without one the plan is built offline, against an empty cluster.
	Snapshot *resource.Snapshot
	// Now dates the record and tells attempts apart. An offline plan ignores it.
	Now time.Time

	// Adopt takes over existing objects, and a release that Helm made from a chart.
	Adopt bool
	// TakeOverPending goes on where the answer would be [ErrPending].
	TakeOverPending bool
	// AllowEmpty accepts an input without objects, which prunes everything.
	AllowEmpty bool
	// RerunHooks makes a new revision and runs its hooks, whatever ran before.
	RerunHooks bool
	// KeepHistory makes an uninstall leave the records.
	KeepHistory bool
	// AllowDelete is consent to delete Namespaces, CRDs, claims and volumes.
	AllowDelete []resource.Selector
	// SkipWait names resources whose readiness is not waited for.
	SkipWait []resource.Selector
}

// Deploy plans an install or, if the release has a good revision, an upgrade.
// It takes up a run that was cut short, and makes no revision if nothing changed.
func Deploy(in Input) (*plan.Plan, error) {
	return newBuilder(in, resource.Install, nil).build()
}

// Rollback plans a new revision with the content of target, whose resources are in.Resources.
func Rollback(in Input, target *release.Record) (*plan.Plan, error) {
	if target == nil {
		return nil, resource.Problems{{Message: "there is no revision to roll back to"}}
	}
	return newBuilder(in, resource.Rollback, target).build()
}

// Uninstall plans the removal of a release. For one without a history, the
// error matches [release.ErrNotFound].
func Uninstall(in Input) (*plan.Plan, error) {
	if in.Newest == nil && len(in.History) == 0 {
		return nil, fmt.Errorf("uninstall %q: %w", in.Name, release.ErrNotFound)
	}
	return newBuilder(in, resource.Uninstall, nil).build()
}

// builder holds one plan while it is being made.
type builder struct {
	in    Input
	guard guard.Guard
	attempt
	graph
	sequence

	// objects are in the manifests and leftovers are not. Both are sorted.
	objects, leftovers []*object
	refs               *refs.Graph
	levels             []*level
	links              []link
	index              *index

	problems, warnings resource.Problems
}

func newBuilder(in Input, action resource.Action, target *release.Record) *builder {
	if in.Namespace == "" {
		in.Namespace = "default"
	}
	if in.Snapshot == nil {
		in.Now = time.Time{}
	}
	return &builder{
		in:       in,
		guard:    guard.Guard{Name: in.Name, Namespace: in.Namespace, Allow: in.AllowDelete},
		attempt:  attempt{action: action, target: target},
		sequence: sequence{last: none},
	}
}

func (b *builder) build() (*plan.Plan, error) {
	if err := b.checkPending(); err != nil {
		return nil, err
	}
	b.checkRequest()
	if !b.load() {
		return nil, b.problems
	}
	b.chooseAttempt()
	b.observe()
	b.checkSelectors()
	b.schedule()
	b.checkOwners()

	p := &plan.Plan{
		Action: b.action, NewRevision: b.newRevision, AllowDelete: slices.Clone(b.in.AllowDelete), KeepHistory: b.in.KeepHistory,
		Release: release.Key{Namespace: b.in.Namespace, Name: b.in.Name, Revision: b.revision},
	}
	// Each object takes about two operations; the rest is room for barriers.
	b.ops = make([]operation.Operation, 0, (len(b.objects)+len(b.leftovers))*9/4+8)
	b.layOut()
	p.FailureHooks = b.failureHooks()
	b.checkFailureHooks(p)
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	var err error
	if p.Record, err = b.record(p.Release); err != nil {
		return nil, fmt.Errorf("record revision %d of %q: %w", b.revision, b.in.Name, err)
	}
	b.finish(p)
	return p, nil
}

// finish copies the operations, the changes and the warnings into the plan.
func (b *builder) finish(p *plan.Plan) {
	p.Operations, p.Edges = b.emit()
	p.Changes = make([]plan.Change, 0, len(b.objects)+len(b.leftovers))
	for _, o := range slices.Concat(b.objects, b.leftovers) {
		if o.effect != "" {
			p.Changes = append(p.Changes, plan.Change{
				Resource: o.ID, Effect: o.effect, Source: o.Source, Reason: o.reason,
				Unchecked: o.unchecked && o.written,
			})
		}
	}
	for _, w := range b.warnings {
		p.Warnings = append(p.Warnings, w.String())
	}
}

func (b *builder) refuse(o *object, format string, args ...any) {
	b.problems = append(b.problems, problem(o, format, args...))
}

func (b *builder) warn(o *object, format string, args ...any) {
	b.warnings = append(b.warnings, problem(o, format, args...))
}

// problem is about the whole request when o is nil.
func problem(o *object, format string, args ...any) resource.Problem {
	p := resource.Problem{Message: fmt.Sprintf(format, args...)}
	if o != nil {
		p.Source, p.Object = o.Source, o.ID
	}
	return p
}
