package observe

import (
	"context"
	"sync"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

const (
	// freshFor is how long one list serves the deletions that ask for it.
	freshFor = time.Second
	// deepestOwner bounds the walk up a chain of owner references, which may be a cycle.
	deepestOwner = 6
)

// Scout finds out, for the guard, what else the steps of one plan would destroy.
// It is safe for concurrent use.
type Scout struct {
	seen  *Observation
	plan  *plan.Plan
	guard guard.Guard
	index sync.Once
	// owned holds those of the release's objects that have an owner, and namespaces counts the Namespaces that the plan deletes.
	owned      []resource.ID
	namespaces int
	// workloads holds, by namespace, a lasting workload that the plan prunes and that no consent names.
	workloads map[string]resource.ID

	mu sync.Mutex
	// going holds the objects that the plan deletes, and stays the identities that are to outlast it.
	going map[types.UID]bool
	stays map[resource.ID]bool

	lists     memo[Place, []api.Meta]
	catalogue memo[struct{}, api.Catalogue]
	users     memo[string, map[resource.ID][]user]
}

// NewScout returns the scout of a plan that was built from the observation.
func NewScout(seen *Observation, p *plan.Plan) *Scout {
	return &Scout{seen: seen, plan: p, guard: guard.For(p)}
}

// prepare reads the plan when the first question comes, since most plans bring none.
func (s *Scout) prepare() {
	s.index.Do(func() {
		s.going, s.workloads = map[types.UID]bool{}, map[string]resource.ID{}
		s.stays = lo.SliceToMap(s.plan.Changes, func(c plan.Change) (resource.ID, bool) {
			return c.Resource, c.Effect != plan.Deleted && (c.Effect != plan.HookRun || s.plan.Action != resource.Uninstall)
		})
		for _, op := range s.plan.Operations {
			if op.Kind == operation.Delete && op.UID != "" && op.If == "" {
				s.going[op.UID] = true
				if guard.IsNamespace(op.Resource) {
					s.namespaces++
				} else if op.Cause == operation.CausePrune && op.Phase == operation.PhasePrune && lasting(op) && !s.guard.Allows(op.Resource) {
					s.workloads[op.Resource.Namespace] = op.Resource
				}
			}
		}
		for id, object := range s.seen.objects {
			if len(object.OwnerReferences) > 0 {
				s.owned = append(s.owned, id)
			}
		}
	})
}

// Note tells the scout that the run has deleted an object after all, or has kept it.
func (s *Scout) Note(id resource.ID, uid types.UID, deleted bool) {
	s.prepare()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.going[uid], s.stays[id] = deleted, s.stays[id] || !deleted
}

func (s *Scout) goes(uid types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.going[uid]
}

func (s *Scout) bystander(id resource.ID, object api.Meta) guard.Bystander {
	s.mu.Lock()
	defer s.mu.Unlock()
	return guard.Bystander{ID: id, Live: Live(object), Stays: s.stays[id] && !s.going[object.UID]}
}

// Request is what the guard is asked about a delete operation.
func Request(op operation.Operation, live api.Meta, impact guard.Impact) guard.Request {
	r := guard.Request{ID: op.Resource, Cause: op.Cause, Live: Live(live), Adopt: op.Adopt, Impact: impact}
	if op.Manifest != nil {
		r.Stored, r.Generated = op.Manifest.Policy, op.Manifest.Object.GetGenerateName() != ""
		// Only the object that the builder saw is known to be a hook that Helm left unmarked.
		r.Hook = len(r.Stored.Hooks) > 0 && op.UID == live.UID
	}
	return r
}

// list reads the metadata of a kind's objects in a namespace, or in all for "".
func (s *Scout) list(ctx context.Context, kind api.Kind, namespace string) ([]api.Meta, error) {
	return s.lists.get(Place{kind.GroupKind(), namespace}, func() ([]api.Meta, error) {
		objects, _, err := api.In(s.seen.client, api.Metadata(), kind, namespace).List(ctx)
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return objects, err
	})
}

// fate is what the garbage collector will do with an object.
type fate struct {
	// collected is set if all of its owners are gone or going, and through if the one asked about is among their line.
	collected, through bool
}

// Collects reports whether the garbage collector would delete an object that has these owners.
func (s *Scout) Collects(ctx context.Context, namespace string, owners []metav1.OwnerReference) (bool, error) {
	s.prepare()
	// An owner of a kind that is not served cannot exist. The collector waits only until its CRD comes.
	possible := lo.Reject(owners, func(ref metav1.OwnerReference, _ int) bool {
		_, err := s.seen.client.AnyVersion(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		return api.IsNotServed(err)
	})
	f, err := s.fateOf(ctx, namespace, possible, "", 0)
	return f.collected || len(possible) == 0 && len(owners) > 0, err
}

// fateOf follows owner references upwards. An owner that may not be read counts as staying.
func (s *Scout) fateOf(ctx context.Context, namespace string, owners []metav1.OwnerReference, asked types.UID, depth int) (fate, error) {
	sum := fate{collected: len(owners) > 0 && depth < deepestOwner}
	for _, ref := range owners {
		if !sum.collected {
			break
		}
		if ref.UID == asked {
			sum.through = true
			continue
		}
		kind, err := s.seen.client.AnyVersion(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		var peers []api.Meta
		if err == nil {
			peers, err = s.list(ctx, kind, namespace)
		}
		if api.Denied(err) || api.IsNotServed(err) {
			sum.collected = s.goes(ref.UID)
			continue
		} else if err != nil {
			return fate{}, err
		}
		owner, exists := lo.Find(peers, func(o api.Meta) bool { return o.UID == ref.UID })
		if !exists || owner.DeletionTimestamp != nil {
			continue
		}
		above, err := s.fateOf(ctx, namespace, owner.OwnerReferences, asked, depth+1)
		if err != nil {
			return fate{}, err
		}
		sum.collected, sum.through = above.collected || s.goes(ref.UID), sum.through || above.through
	}
	sum.through = sum.through && sum.collected
	return sum, nil
}

// memo shares one answer among those who ask for it at about the same time.
type memo[K comparable, V any] struct{ answers sync.Map }

type answer[V any] struct {
	sync.Mutex
	value V
	err   error
	at    time.Time
}

func (m *memo[K, V]) get(key K, read func() (V, error)) (V, error) {
	stored, _ := m.answers.LoadOrStore(key, &answer[V]{})
	a, _ := stored.(*answer[V])
	a.Lock()
	defer a.Unlock()
	if time.Since(a.at) > freshFor || a.err != nil && !api.Denied(a.err) {
		a.value, a.err = read()
		a.at = time.Now()
	}
	return a.value, a.err
}
