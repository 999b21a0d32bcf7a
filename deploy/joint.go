package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Joint is many releases, on one cluster or several, that are planned and run as
// one graph. The package stack makes one from a file.
//
// Of the [Options] of its methods, each member has its own Shape, and may have its own Timeout.
type Joint struct {
	// Clusters holds a deployer for each cluster that a member's target names.
	Clusters map[string]*Deployer
	// Members lists each release after those that it needs.
	Members []Member
	// Needs, Listings and Reverse are those of [builder.Stack].
	Needs    map[operation.Target][]builder.Need
	Listings []builder.Listing
	Reverse  bool
	// Recorder performs the operations of Listings.
	Recorder executor.Runner
	// Warnings go into the plan.
	Warnings []string
}

// Member is one release of a [Joint].
type Member struct {
	Target operation.Target
	Task   Task
	// Input is what the release is made from. For a release that is not deployed
	// in this run, it is rendered only if an object may be moving to or from it.
	// It is nil for a release that wants no objects.
	Input resource.Input
	Shape plan.Shape
	// Timeout bounds the time in which an operation of the release is running.
	Timeout time.Duration
}

// Task is what a joint run does with a release.
type Task string

// The tasks.
const (
	TaskDeploy Task = "deploy"
	// TaskUninstall passes over a release that does not exist.
	TaskUninstall Task = "uninstall"
	// TaskAwait waits for a release that must have been deployed before.
	TaskAwait Task = "await"
	// TaskNone leaves the release out of the plan.
	TaskNone Task = "none"
)

// Plan is [Deployer.Plan] for all members. The plan has a part for each.
func (j Joint) Plan(ctx context.Context, opts Options) (*plan.Plan, error) {
	return together(ctx, j, "plan", opts, func(ctx context.Context, g *group) (*plan.Plan, error) {
		if err := g.prepare(ctx, forReading); err != nil {
			return nil, err
		}
		g.plan.Warnings = append(g.plan.Warnings, g.lead.events.takeWarnings()...)
		return g.plan, nil
	})
}

// Run plans all members, and then runs the one plan. A failure stops its own
// release and what depends on it. [Result.Releases] says how each ended.
func (j Joint) Run(ctx context.Context, opts Options) (*Result, error) {
	return together(ctx, j, "apply", opts, func(ctx context.Context, g *group) (*Result, error) {
		return g.perform(ctx, func(g *group) error { return g.prepare(ctx, lo.Ternary(opts.Validate, forValidation, forRunning)) })
	})
}

// Execute is [Deployer.Execute] for a plan that [Joint.Plan] made. A member needs
// its Input only if its part is provisional; the run stops there with [ErrStale]
// if the rendering is no longer the plan's.
func (j Joint) Execute(ctx context.Context, p *plan.Plan, opts Options) (*Result, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	return together(ctx, j, "execute", opts, func(ctx context.Context, g *group) (*Result, error) {
		return g.perform(ctx, func(g *group) error { return g.confirm(ctx, p) })
	})
}

// group is one plan of a joint run: its own, or the one that takes it back.
type group struct {
	Joint
	// lead is the session of the whole call. The members' sessions share its events and its secrets.
	lead     *session
	role     Role
	sites    map[string]*site
	members  []*member
	byTarget map[operation.Target]*member
	plan     *plan.Plan
	// saved is set if the plan must stay as it is.
	saved bool
	// unlocking counts the members that are giving up their locks.
	unlocking sync.WaitGroup
}

// site is what the members on one cluster share.
type site struct {
	// cluster is a session about no release, which holds the discovery and the watches.
	cluster *kube.Session
	peers   *builder.Peers
	answers sharedAnswers
	watch   sync.Once
}

// member is one release within a group.
type member struct {
	Member
	s       *session
	site    *site
	needs   []*member
	planner planner
	// draft is nil for a member that has no part in the plan.
	draft *draft
	// resources are those from which edges to other releases are inferred.
	resources []resource.Resource
	rendering
	progress
}

func together[T any](ctx context.Context, j Joint, verb string, opts Options, call func(context.Context, *group) (T, error)) (none T, err error) {
	if len(j.Clusters) == 0 {
		return none, resource.Problems{{Message: "there is no cluster to work on"}}
	}
	for _, m := range j.Members {
		if j.Clusters[m.Target.Cluster] == nil {
			return none, resource.Problems{{Message: fmt.Sprintf("there is no deployer for the cluster of release %s", m.Target)}}
		}
		if err := check(Release{m.Target.Release, m.Target.Namespace}, Options{Timeout: m.Timeout}); err != nil {
			return none, err
		}
	}
	first := j.Clusters[slices.Min(slices.Collect(maps.Keys(j.Clusters)))]
	return within(ctx, first, "stack "+verb, Release{}, opts, func(ctx context.Context, lead *session) (T, error) {
		return call(ctx, newGroup(j, lead, RoleRun))
	})
}

func newGroup(j Joint, lead *session, role Role) *group {
	g := &group{Joint: j, lead: lead, role: role, sites: map[string]*site{}, byTarget: map[operation.Target]*member{}}
	for name, d := range j.Clusters {
		g.sites[name] = &site{cluster: d.connection.Open(lead.access)}
	}
	for _, given := range j.Members {
		m := &member{Member: given, site: g.sites[given.Target.Cluster], rendering: rendering{done: make(chan struct{})}}
		m.s = &session{
			Deployer: j.Clusters[m.Target.Cluster], rel: Release{m.Target.Release, m.Target.Namespace}, opts: lead.opts,
			access: lead.access, events: lead.events, secrets: lead.secrets, undoing: role == RoleRollback, joint: true,
		}
		m.s.opts.Shape, m.s.opts.Timeout = m.Shape, cmp.Or(m.Timeout, lead.opts.Timeout)
		m.s.access.Namespace, m.s.access.Release = m.Target.Namespace, m.Target.Release
		m.s.access.Store, m.s.access.Rules = m.s.config.Store, m.s.config.Rules
		m.s.access.Beside, m.s.access.Listener = m.site.cluster, namedListener{lead.events, m.Target.String() + ": "}
		m.s.cluster = m.s.connection.Open(m.s.access)
		m.planner = m.plannerOf()
		for _, need := range j.Needs[m.Target] {
			if other := g.byTarget[need.Target]; other != nil {
				m.needs = append(m.needs, other)
			}
		}
		g.members, g.byTarget[m.Target] = append(g.members, m), m
	}
	return g
}

func (m *member) name() string { return m.Target.Short() }

// planned lists the members that have a part in the plan.
func (g *group) planned() []*member {
	return lo.Filter(g.members, func(m *member, _ int) bool { return m.draft != nil })
}

// planners bounds the releases that are read and rendered at once.
const planners = 32

// each calls do for members, starting them in order, and gives the errors of all.
func each(members []*member, do func(*member) error) error {
	errs := make([]error, len(members))
	var calls errgroup.Group
	calls.SetLimit(planners)
	for i, m := range members {
		calls.Go(func() error {
			_, errs[i] = protect(func() (struct{}, error) { return struct{}{}, do(m) })
			return nil
		})
	}
	_ = calls.Wait() // No call fails.
	return blame(members, errs)
}

// blame names the release in each error. Problems are reported all together, and before any other error.
func blame(members []*member, errs []error) error {
	var all resource.Problems
	var first memberError
	for i, err := range errs {
		named := builder.InRelease(members[i].Target, err)
		problems, _ := errors.AsType[resource.Problems](named)
		if all = append(all, problems...); err != nil && first.member == nil {
			first = memberError{named, members[i], err}
		}
	}
	if len(all) > 0 {
		first.error = all
	}
	return lo.Ternary[error](first.member != nil, first, nil)
}

// memberError is the error of one member or more, and names the first with its own.
type memberError struct {
	error
	member *member
	own    error
}

func (e memberError) Unwrap() error { return e.error }

// namedListener says of which release a warning or a notice is.
type namedListener struct {
	*emitter
	prefix string
}

func (l namedListener) Notice(text string)  { l.emitter.Notice(l.prefix + text) }
func (l namedListener) Warning(text string) { l.emitter.Warning(l.prefix + text) }
