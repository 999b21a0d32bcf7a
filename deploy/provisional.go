package deploy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// rendering is what a member's input has asked of the cluster, and offers to the members that need it.
type rendering struct {
	// done is closed once serves is known: the API versions of its CRDs, and of those of the members that it needs.
	done      chan struct{}
	published sync.Once
	serves    []string

	// lookups holds each query, and whether it found anything.
	lookups map[resource.Lookup]bool
	// failure is the input's own, if it failed after a lookup.
	failure error
	// stirred is set if the run changes a release that this one needs, directly or not.
	stirred bool
	// live is set once the run has begun, from when no earlier answer of the cluster counts.
	live bool
}

func (m *member) deployPlanner() planner {
	if plain, ok := m.Input.(resource.Set); ok {
		return func(ctx context.Context) (*draft, error) {
			m.publish(plain.Resources)
			return m.s.deployPlanner(plain)(ctx)
		}
	}
	return m.s.deployPlanner(memberInput{m})
}

// inherited waits for the members that this one needs, and lists what their CRDs serve.
func (m *member) inherited() []string {
	return lo.Uniq(lo.FlatMap(m.needs, func(need *member, _ int) []string {
		<-need.done
		return need.serves
	}))
}

func (m *member) publish(resources []resource.Resource) {
	m.published.Do(func() {
		defer close(m.done)
		m.serves = append(m.inherited(), resource.ServedBy(resources)...)
	})
}

// memberInput renders a member's input with the CRDs of those that it needs, and notes its lookups.
type memberInput struct{ *member }

func (m memberInput) Render(ctx context.Context, req resource.Request) (resource.Rendering, error) {
	asked := &questions{Cluster: req.Cluster, shared: lo.Ternary(m.live, &sharedAnswers{}, &m.site.answers), found: map[resource.Lookup]bool{}}
	req.Cluster, req.APIVersions = asked, m.inherited()
	rendered, err := m.Input.Render(ctx, req)
	m.publish(rendered.Resources)
	if m.lookups, m.failure = asked.found, nil; err == nil {
		m.lookups = lo.PickByKeys(asked.found, rendered.Lookups)
	} else if len(asked.found) > 0 && errors.Is(err, ErrInvalid) {
		m.failure = err
	}
	return rendered, err
}

// sharedAnswers holds what is the same for every release of a cluster.
type sharedAnswers struct {
	version once[version.Info]
	served  once[[]string]
}

// once keeps the first answer that is no error.
type once[T any] struct {
	mu    sync.Mutex
	value *T
}

func (o *once[T]) get(ctx context.Context, ask func(context.Context) (T, error)) (T, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.value == nil {
		value, err := ask(ctx)
		if err != nil {
			return value, err
		}
		o.value = &value
	}
	return *o.value, nil
}

// questions is the cluster as one rendering sees it.
type questions struct {
	resource.Cluster
	shared *sharedAnswers
	mu     sync.Mutex
	found  map[resource.Lookup]bool
}

func (q *questions) Version(ctx context.Context) (version.Info, error) {
	return q.shared.version.get(ctx, q.Cluster.Version)
}

func (q *questions) APIVersions(ctx context.Context) ([]string, error) {
	served, err := q.shared.served.get(ctx, q.Cluster.APIVersions)
	return slices.Clone(served), err
}

func (q *questions) Lookup(ctx context.Context, query resource.Lookup) ([]unstructured.Unstructured, error) {
	objects, err := q.Cluster.Lookup(ctx, query)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.found[query] = len(objects) > 0
	return objects, err
}

// asksFor reports whether a lookup would find one of the resources.
func asksFor(query resource.Lookup, resources []resource.Resource) bool {
	return slices.ContainsFunc(resources, func(r resource.Resource) bool {
		return r.ID.Kind == query.Kind && (query.Name == "" || query.Name == r.ID.Name) &&
			(query.Namespace == "" || r.ID.Namespace == "" || query.Namespace == r.ID.Namespace)
	})
}

// upstream lists the members that this one needs, directly or not.
func (m *member) upstream() []*member {
	all := slices.Clone(m.needs)
	seen := lo.Keyify(all)
	for i := 0; i < len(all); i++ {
		for _, need := range all[i].needs {
			if !lo.HasKey(seen, need) {
				seen[need], all = struct{}{}, append(all, need)
			}
		}
	}
	return all
}

// provisional reports whether the releases that this one needs may change its
// rendering. Their Jobs and operators make objects too, so each lookup of what is not its own counts.
func (m *member) provisional() bool {
	if !m.stirred || m.Task != TaskDeploy || m.lookups == nil {
		return false
	}
	foreign := func(query resource.Lookup) bool { return query.Name == "" || !asksFor(query, m.resources) }
	// The CRDs of a release that could not be rendered are not known yet.
	return m.failure != nil || slices.ContainsFunc(lo.Keys(m.lookups), foreign) ||
		slices.ContainsFunc(m.upstream(), func(need *member) bool { return need.Task == TaskDeploy && need.failure != nil })
}

// postpone gives an empty plan to an input that has failed for want of what the
// releases that it needs will make. Any other failure is bad input.
func (m *member) postpone(d *draft) error {
	coming := lo.FlatMap(m.upstream(), func(need *member, _ int) []resource.Resource { return need.resources })
	awaited := lo.PickBy(m.lookups, func(query resource.Lookup, found bool) bool {
		// A chart names its own objects after the release, and looks for them to keep a password.
		own := query.Namespace == m.Target.Namespace && strings.Contains(query.Name, m.Target.Release)
		return asksFor(query, coming) || !found && !own
	})
	if !m.stirred || len(awaited) == 0 {
		return m.failure
	}
	d.plan = m.emptyPlan(d)
	d.plan.Warnings = []string{"it cannot be rendered yet: " + m.s.secrets.Clean(m.failure.Error())}
	return nil
}

func (m *member) emptyPlan(d *draft) *plan.Plan {
	revision, install := d.History.Next()
	p := &plan.Plan{
		Action: lo.Ternary(install, resource.Install, resource.Upgrade), Cluster: m.Target.Cluster, Shape: m.Shape, History: d.History,
		Release: release.Key{Namespace: m.Target.Namespace, Name: m.Target.Release, Revision: revision},
	}
	if m.Task == TaskUninstall {
		p.Action = resource.Uninstall
	}
	return p
}

// stands reports whether the input, asked now, still gives the rendering that the plan holds.
func (m *member) stands(ctx context.Context) (bool, error) {
	record := m.draft.plan.Record
	if record == nil {
		return false, nil
	}
	ctx, cancel := m.s.bounded(ctx, 0)
	defer cancel()
	request, err := m.draft.Request(ctx)
	if err == nil {
		request.Newest, err = record.Stored()
	}
	if err != nil {
		return false, err
	}
	rendered, err := m.Input.Render(ctx, request)
	return rendered.Reused, lo.Ternary(errors.Is(err, ErrInvalid), nil, err)
}
