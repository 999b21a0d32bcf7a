package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness/track"
	"github.com/planrun/planrun/resource"
)

// stage is what the runner knows of the plan at hand. It is only read while the plan runs.
type stage struct {
	// awaited holds the objects with a wait for readiness, and whether that needs a watch.
	awaited  map[resource.ID]bool
	children map[resource.ID]watch.Children
	// defined holds the kinds whose CRD the plan writes, and namespaces the Namespaces.
	defined    map[schema.GroupKind]bool
	namespaces map[string]bool
	// recreatable holds the objects that the plan recreates if their update is refused.
	recreatable map[resource.ID]bool
	// takers holds the write of each object for which another lets go of a port or a host.
	takers map[resource.ID]operation.Operation
	scout  *observe.Scout
	// absenceTimeout bounds each wait for absence; 0 leaves that to the run.
	absenceTimeout time.Duration

	// background is the context of the waits that block nothing.
	background context.Context
	waits      sync.WaitGroup
}

// Begin readies the runner for a plan, and starts the watches that it will need
// so that they open while the first writes are made. Call end when the plan has run.
func (r *Runner) Begin(ctx context.Context, p *plan.Plan, absenceTimeout time.Duration) (end func()) {
	background, cancel := context.WithCancel(ctx)
	s := &stage{
		awaited: map[resource.ID]bool{}, children: map[resource.ID]watch.Children{},
		defined: map[schema.GroupKind]bool{}, namespaces: map[string]bool{},
		recreatable: map[resource.ID]bool{}, scout: observe.NewScout(r.seen, p),
		takers: takersOf(p), absenceTimeout: absenceTimeout, background: background,
	}
	r.stage = s

	var watched []operation.Operation
	updated := map[resource.ID]bool{}
	for _, op := range p.Operations {
		if op.Kind == operation.Update {
			updated[op.Resource] = true
		}
		switch {
		case op.CreatesHome():
			s.namespaces[op.Resource.Name] = true
		case op.Manifest == nil:
		case op.If == operation.IfImmutable && !op.Settle:
			s.recreatable[op.Resource] = true
		case op.Kind == operation.TrackReadiness || op.Kind == operation.TrackPresence || (op.Kind == operation.TrackAbsence && op.External):
			needsWatch := op.Kind != operation.TrackReadiness || op.External || !track.Static(*op.Manifest, r.waiter.Rules)
			if op.Kind == operation.TrackReadiness && !op.Settle {
				s.awaited[op.Resource] = needsWatch
			}
			if needsWatch {
				watched = append(watched, op)
			}
		case !op.Writes():
		case guard.IsNamespace(op.Resource):
			s.namespaces[op.Resource.Name] = true
		case op.Resource.IsCRD():
			for _, kind := range api.DefinedBy(op.Manifest.Object) {
				r.client.Learn(kind)
				s.defined[kind.GroupKind()] = true
			}
		}
	}
	r.waiter.Expect(p.Operations)
	r.startBoards(ctx, watched, updated)
	r.startChildren(watched)
	if p.Action == resource.Uninstall && slices.ContainsFunc(p.Operations, operation.Operation.Begins) {
		s.waits.Go(func() { s.scout.Prefetch(background) })
	}
	return func() {
		cancel()
		s.waits.Wait()
		r.waiter.Summarise()
	}
}

func (r *Runner) startBoards(ctx context.Context, watched []operation.Operation, updated map[resource.ID]bool) {
	boards := map[*watch.Board]bool{}
	for _, op := range watched {
		if !r.seen.Serves(op.Resource.GroupKind()) {
			continue
		}
		// An error here comes again, and is reported, when the operation runs.
		if kind, err := r.client.AnyVersion(ctx, op.Manifest.Object.GroupVersionKind()); err == nil {
			board := r.hub.Board(kind, op.Resource.Namespace)
			board.Cell(op.Resource.Name, op.UID != "" || op.External || op.Kind == operation.TrackPresence || updated[op.Resource] && board.KeepsWrites())
			boards[board] = !r.stage.defined[kind.GroupKind()]
		}
	}
	for board, servedNow := range boards {
		if servedNow {
			board.Start()
		}
	}
}

func (r *Runner) startChildren(watched []operation.Operation) {
	var ids []resource.ID
	var families []watch.Family
	for _, op := range watched {
		if family := watch.FamilyOf(op.Resource, op.Manifest.Object); op.Kind == operation.TrackReadiness && len(family.Selectors) > 0 {
			ids, families = append(ids, op.Resource), append(families, family)
		}
	}
	for i, children := range r.hub.Children(families) {
		r.stage.children[ids[i]] = children
		// In a Namespace that the plan creates, the RoleBinding that allows watching pods may not exist yet.
		if !r.stage.namespaces[ids[i].Namespace] {
			children.Start()
		}
	}
}
