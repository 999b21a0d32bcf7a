// Package builder turns manifests, a release's history and a snapshot of the
// cluster into a plan. It is pure: it reads no clock, asks no cluster, changes
// none of its input, and gives the same plan for the same objects in any order.
//
// A plan is built in stages:
//
//   - the inventory puts the manifests into their stored form;
//   - the attempt says how the run relates to the history;
//   - the inventory is joined with the history and the cluster, and ownership is checked;
//   - the fates say which of the unwanted objects go;
//   - the linker finds the order, and the sequence lays out the operations in it;
//   - the graph is untangled and framed by the records.
package builder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// ErrPending means that Helm left the newest revision pending, and so may still
// be at work. Every other refusal of the input is a [resource.Problems].
var ErrPending = errors.New("another tool left the release pending")

// Input is everything that a plan is built from.
type Input struct {
	// Name and Namespace name the release. An empty Namespace means "default".
	Name, Namespace string
	// Cluster is the name that a stack gives the cluster.
	Cluster string
	// Resources are the wanted objects: for a rollback the target's, and for an
	// uninstall the newest revision's. Resolved says that they have been through
	// [resource.ApplyPolicy] and [resource.Resolve].
	Resources []resource.Resource
	Resolved  bool
	// Origin is the chart that rendered the resources of a deploy, if any.
	Origin resource.Origin
	// Warnings are those of reading the resources; the plan passes them on.
	Warnings resource.Problems
	History  release.History
	// Newest is nil on a first install, or if that record is damaged.
	Newest *release.Record
	// Records are those of [release.History.InCluster]. They tell what leaves an object's manifest,
	// and what a partial deploy keeps.
	Records []*release.Record
	// Previous holds, resolved and in its newest form, whatever the revisions since
	// the last good one may have applied, hooks and leftovers included. It may omit
	// what is still wanted, unless Helm made the revision.
	Previous []resource.Resource
	// Snapshot covers Resources, Previous and the objects in Newest's State.
	// Without one the plan is built offline, against an empty cluster.
	Snapshot *resource.Snapshot
	// Findings holds what a closer look at an earlier draft of the plan has shown.
	Findings map[resource.ID]Finding
	// Killed says that the run before this one never gave up its lock.
	Killed bool
	// Undo marks the rollback or uninstall that follows a failed deploy unasked.
	Undo bool
	// Found is [Undo.Found].
	Found map[resource.ID]bool
	// Peers are the other releases of the stack on this cluster, if there is a stack.
	// Follows says that one which this release needs is changed first.
	Peers   *Peers
	Follows bool
	// Now dates the record and tells attempts apart. An offline plan ignores it.
	Now time.Time

	plan.Shape
}

// Finding is what only the cluster can say about the plan's step on an object.
type Finding struct {
	// Immutable is the server's refusal of an update that changes an immutable field.
	Immutable string
	// Impact is the reach of the object's deletion or, for a CRD that stays, of its update.
	Impact guard.Impact
	// Tried is set if the write has had a dry run. Diff, Unchecked and Forbidden are then those of [plan.Change].
	Tried, Unchecked, Forbidden bool
	// Same is set if the write is known to leave the live object's content as it is.
	Same bool
	Diff []plan.FieldDiff
}

// Deploy plans an install or, if the release has a good revision, an upgrade.
// It takes up a run that was cut short, and makes no revision if nothing changed.
func Deploy(in Input) (*plan.Plan, error) { return build(in, resource.Install, nil) }

// Rollback plans a new revision with the content of target, whose resources are in.Resources.
func Rollback(in Input, target *release.Record) (*plan.Plan, error) {
	if target == nil {
		return nil, resource.Problems{{Message: "there is no revision to roll back to"}}
	}
	return build(in, resource.Rollback, target)
}

// Uninstall plans the removal of a release. For one without a history, the
// error matches [release.ErrNotFound].
func Uninstall(in Input) (*plan.Plan, error) {
	if in.Newest == nil && len(in.History) == 0 {
		return nil, fmt.Errorf("uninstall %q: %w", in.Name, release.ErrNotFound)
	}
	return build(in, resource.Uninstall, nil)
}

func build(in Input, action resource.Action, target *release.Record) (*plan.Plan, error) {
	if err := checkPending(in); err != nil {
		return nil, err
	}
	r := newRun(in, action)
	checkRequest(r)
	inv, ok := takeInventory(r)
	if !ok {
		return nil, r.problems
	}
	if len(in.Only) > 0 {
		// The revision will not hold the chart's whole rendering, so that must not be reused.
		in.Origin.Memo, r.in.Origin.Memo = nil, nil
	}
	blank := release.New(release.Key{})
	if err := blank.SetOrigin(in.Origin); err != nil {
		return nil, fmt.Errorf("record the chart of %q: %w", in.Name, err)
	}
	r.attempt = chooseAttempt(r.in, action, target, blank, inv.objects)
	inv.join(r)
	checkSelectors(r, inv)
	levels := schedule(r.attempt, inv.objects)
	checkOwners(r, inv)
	inv.recall(r)
	checkLabels(r)
	spareDeleteHooks(r, inv)
	fate := sortOut(r, inv)
	findHandovers(r, inv, fate.doomed)
	checkMove(r, inv, fate.doomed)
	checkGaps(r, slices.Concat(fate.doomed, fate.last))

	p := &plan.Plan{
		Action: r.action, Cluster: in.Cluster, NewRevision: r.newRevision, Shape: in.Shape, History: in.History,
		Release: release.Key{Namespace: r.in.Namespace, Name: in.Name, Revision: r.revision},
	}
	g := layOut(r, p, inv, levels, fate)
	p.FailureHooks = failureHooks(r.attempt, inv.objects)
	r.problems = append(r.problems, checkFailureHooks(p)...)
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	var err error
	if p.Record, err = record(r, inv, p.Release); err != nil {
		return nil, fmt.Errorf("record revision %d of %q: %w", r.revision, in.Name, err)
	}
	if err := p.Record.CheckSize(); err != nil {
		return nil, resource.Problems{{Message: err.Error()}}
	}
	return complete(r, p, g, inv), nil
}

// complete gives the plan its operations, changes and warnings.
func complete(r *run, p *plan.Plan, g *graph, inv *inventory) *plan.Plan {
	p.Operations, p.Edges = g.emit(p.Target())
	warnOfStalePods(r, inv)
	p.Changes = inv.changes(r.in.Findings)
	p.Cause = causeOf(r, p, inv)
	for _, hook := range p.FailureHooks {
		if r.in.Findings != nil {
			p.FailureDiffs = append(p.FailureDiffs, r.in.Findings[hook.ID].Diff)
		}
	}
	for _, w := range r.warnings {
		p.Warnings = append(p.Warnings, w.String())
	}
	return p
}

// run is what every stage may read, and the report that each may add to.
type run struct {
	in    Input
	guard guard.Guard
	attempt
	part
	problems, warnings resource.Problems
}

func newRun(in Input, action resource.Action) *run {
	in.Namespace = cmp.Or(in.Namespace, "default")
	if action != resource.Install && (action != resource.Rollback || !in.Undo) {
		in.Only = nil
	}
	if in.Snapshot == nil {
		in.Now = time.Time{}
	}
	return &run{
		in: in, guard: guard.Guard{Name: in.Name, Namespace: in.Namespace, Shape: in.Shape},
		attempt: attempt{action: action}, warnings: append(resource.Problems(nil), in.Warnings...),
	}
}

func (r *run) refuse(o *object, format string, args ...any) {
	r.problems = append(r.problems, problem(o, format, args...))
}

func (r *run) warn(o *object, format string, args ...any) {
	r.warnings = append(r.warnings, problem(o, format, args...))
}

// problem is about the whole request when o is nil.
func problem(o *object, format string, args ...any) resource.Problem {
	p := resource.Problem{Message: fmt.Sprintf(format, args...)}
	if o != nil {
		p.Source, p.Object = o.Source, o.ID
	}
	return p
}
