package runner

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// freshFor is how long "this name is free" is believed while the run waits for things.
const freshFor = time.Second

// vacancy is what is known of the names, in one place, that the plan creates
// after a wait. A hook or an operator may have used one meanwhile, and a
// server-side apply would take that object over without a word.
type vacancy struct {
	mu sync.Mutex
	// pending holds the names that have yet to be created.
	pending map[string]bool
	taken   map[string]api.Meta
	// read is when taken was read, and waits how many waits had ended by then.
	read  time.Time
	waits int64
}

// vacancies finds the creates that follow, by any path, a wait that can take time.
func (s *stage) vacancies(p *plan.Plan) map[observe.Place]*vacancy {
	late := map[string]bool{}
	var queue []string
	for _, op := range p.Operations {
		if s.takesTime(op) {
			queue = append(queue, op.ID)
		}
	}
	if len(queue) == 0 {
		return nil
	}
	next := lo.GroupByMap(p.Edges, func(e plan.Edge) (string, string) { return e.From, e.To })
	for i := 0; i < len(queue); i++ {
		for _, id := range next[queue[i]] {
			if !late[id] {
				late[id], queue = true, append(queue, id)
			}
		}
	}
	places := map[observe.Place]*vacancy{}
	for _, op := range p.Operations {
		if place := observe.PlaceOf(op.Resource); op.Kind == operation.Create && late[op.ID] {
			if places[place] == nil {
				places[place] = &vacancy{pending: map[string]bool{}, read: time.Now()}
			}
			places[place].pending[op.Resource.Name] = true
		}
	}
	return places
}

func (s *stage) takesTime(op operation.Operation) bool {
	return op.Kind == operation.TrackPresence || (op.Kind == operation.TrackReadiness && (op.External || s.awaited[op.Resource]))
}

// squatter returns the object, not the release's, that has taken a name since the
// plan was built. One read serves all the creates that a wait's end sets off.
func (r *Runner) squatter(ctx context.Context, id resource.ID, kind api.Kind) (api.Meta, error) {
	v := r.stage.vacant[observe.PlaceOf(id)]
	if v == nil {
		return nil, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.pending[id.Name] {
		return nil, nil
	}
	if waits := r.stage.waitsEnded.Load(); waits != v.waits && time.Since(v.read) >= freshFor {
		taken, err := api.In(r.client, api.Metadata(), kind, id.Namespace).Named(ctx, lo.Keys(v.pending))
		if err != nil {
			return nil, err
		}
		v.taken, v.read, v.waits = taken, time.Now(), waits
	}
	delete(v.pending, id.Name)
	live := v.taken[id.Name]
	if live == nil || r.guard.Owns(observe.Live(live), false) || r.wasDeleted(live) || furniture[resource.ID{Group: id.Group, Kind: id.Kind, Name: id.Name}] ||
		id == (resource.ID{Kind: api.NamespaceKind.Kind, Name: r.guard.Namespace}) {
		return nil, nil
	}
	return live, nil
}

func (r *Runner) wasDeleted(live api.Meta) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.deleted[live.UID]
}

func squatted(live api.Meta) error {
	owner := "somebody else"
	if name, namespace := guard.Owner(observe.Live(live)); name != "" {
		owner = fmt.Sprintf("release %q in namespace %q", name, namespace)
	}
	return fmt.Errorf("%s created it during the deploy, and it was left as it is; --adopt takes it over in the next run", owner)
}
