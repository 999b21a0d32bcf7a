package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// rereads is how often a release is read again while other runs keep changing its history.
const rereads = 5

func (m *member) plannerOf() planner {
	switch m.Task {
	case TaskUninstall:
		return m.s.uninstallPlanner
	case TaskAwait:
		return m.awaitPlanner
	}
	return m.deployPlanner()
}

// prepare plans every member, and joins the plans. It writes nothing.
func (g *group) prepare(ctx context.Context, level scrutiny) error {
	err := each(g.members, func(m *member) error {
		defer m.publish(nil)
		if m.Task == TaskNone {
			return nil
		}
		return m.observe(ctx)
	})
	if err == nil {
		err = g.introduce(ctx)
	}
	if err != nil {
		return err
	}
	members := g.planned()
	if err := blame(members, lo.Map(members, func(m *member, _ int) error { return m.build(m.draft) })); err != nil {
		return err
	}
	g.expect(lo.FlatMap(members, func(m *member, _ int) []operation.Operation { return m.draft.plan.Operations }))
	if err := each(members, func(m *member) error { return m.finish(ctx, level) }); err != nil {
		return err
	}
	g.plan, err = g.join()
	return err
}

// observe reads the release and its objects, and leaves the building for when all have been read.
func (m *member) observe(ctx context.Context) (err error) {
	m.draft, err = m.read(ctx)
	switch {
	case m.Task == TaskUninstall && errors.Is(err, release.ErrNotFound):
		// A killed uninstall may leave nothing but its lock.
		m.litter, m.draft = lo.Ternary(m.draft.HasLock(), m.draft, nil), nil
		return nil
	case m.Task == TaskDeploy && m.failure != nil:
		return nil // The releases that it needs may be about to make what it looks for.
	}
	return err
}

func (m *member) read(ctx context.Context) (d *draft, err error) {
	ctx, cancel := m.s.bounded(ctx, 0)
	defer cancel()
	for range rereads {
		if d, err = m.planner(ctx); !errors.Is(err, kube.ErrHistoryMoved) {
			break
		}
	}
	return d, err
}

// introduce tells the members of each cluster what the others want.
func (g *group) introduce(ctx context.Context) error {
	var problems resource.Problems
	for _, name := range slices.Sorted(maps.Keys(g.sites)) {
		members := lo.Filter(g.members, func(m *member, _ int) bool { return m.Target.Cluster == name })
		peers := lo.Map(members, func(m *member, _ int) builder.Peer {
			peer := builder.Peer{Target: m.Target, Idle: m.Task == TaskAwait || m.Task == TaskNone, Unreadable: m.failure != nil}
			if peer.Unknown = m.Input != nil && (peer.Idle || m.failure != nil); m.Task == TaskDeploy && !peer.Unknown {
				peer.Resources = m.draft.input.Resources
			}
			return peer
		})
		touches := func(m *member) bool {
			return m.draft != nil && m.draft.input != nil && (m.Task == TaskUninstall || builder.TouchesOthers(*m.draft.input))
		}
		unread := lo.Filter(members, func(_ *member, i int) bool { return peers[i].Idle && peers[i].Unknown })
		if len(unread) > 0 && !g.Reverse && slices.ContainsFunc(members, touches) {
			err := each(unread, func(m *member) error { return m.readAside(ctx, &peers[slices.Index(members, m)]) })
			// A prune can wait for the release that cannot be read, and an uninstall cannot.
			uninstalls := slices.ContainsFunc(members, func(m *member) bool { return m.Task == TaskUninstall && m.draft != nil })
			if err != nil && (uninstalls || !errors.Is(err, ErrInvalid)) {
				return err
			}
		}
		var err error
		// The revisions that an undo returns to cannot be edited.
		if g.sites[name].peers, err = builder.NewPeers(peers); g.role == RoleRun {
			found, _ := errors.AsType[resource.Problems](err)
			problems = append(problems, found...)
		}
	}
	return lo.Ternary[error](len(problems) > 0, lo.Uniq(problems), nil)
}

// readAside finds out what a release wants that this run does not deploy.
func (m *member) readAside(ctx context.Context, peer *builder.Peer) error {
	ctx, cancel := m.s.bounded(ctx, 0)
	defer cancel()
	d, err := m.deployPlanner()(ctx)
	if peer.Unreadable = err != nil; err == nil {
		peer.Resources, peer.Unknown = d.input.Resources, false
	}
	return err
}

// build makes the plan of a draft. The members that this one needs have theirs.
func (m *member) build(d *draft) (err error) {
	m.stirred = slices.ContainsFunc(m.needs, func(need *member) bool {
		return need.stirred || need.draft != nil && need.draft.plan != nil && need.draft.plan.HasChanges()
	})
	if m.Task == TaskDeploy && m.failure != nil {
		return m.postpone(d)
	}
	if err := m.assemble(d); err != nil {
		return err
	}
	if m.resources == nil && d.input != nil {
		m.resources = d.input.Resources
	}
	return nil
}

func (m *member) assemble(d *draft) (err error) {
	in := d.input
	if in == nil {
		return nil
	}
	in.Cluster, in.Peers, in.Follows, in.Resources = m.Target.Cluster, m.site.peers, m.stirred, m.site.peers.Settle(in.Resources)
	if m.s.opts.RollbackOnFailure && !m.s.undoing {
		in.HistoryLimit = builder.LimitForUndo(in.HistoryLimit, in.History)
	}
	d.plan, err = d.rebuild(nil)
	return err
}

// expect tells the sessions of each cluster what the whole plan will have made.
func (g *group) expect(ops []operation.Operation) {
	for name, ops := range lo.GroupBy(ops, func(op operation.Operation) string { return op.Target.Cluster }) {
		if site := g.sites[name]; site != nil {
			site.cluster.Expect(ops)
		}
	}
}

func (m *member) finish(ctx context.Context, level scrutiny) error {
	ctx, cancel := m.s.bounded(ctx, 0)
	defer cancel()
	d, drafted, provisional := m.draft, m.draft.plan, m.provisional()
	err := d.CheckHome(ctx, drafted)
	if err != nil {
		return err
	}
	// The server may refuse what is empty only because a lookup found nothing yet.
	if err = m.s.finish(ctx, d, level); provisional && errors.Is(err, ErrInvalid) {
		drafted.Warnings = append(drafted.Warnings, "as it renders now, it would be refused: "+err.Error())
		d.plan, err = drafted, nil
	}
	if err != nil {
		return err
	}
	if provisional {
		d.plan.Provisional = true
		d.plan.Warnings = append(d.plan.Warnings, "this plan is provisional: the chart depends on what the releases that it needs make, and is planned again once they are deployed")
	}
	if level == forReading {
		d.plan.Basis, err = d.Basis(ctx, d.plan)
	}
	return err
}

func (g *group) join() (*plan.Plan, error) {
	parts := lo.Map(g.planned(), func(m *member, _ int) builder.Part { return builder.Part{Plan: m.draft.plan, Resources: m.resources} })
	p, err := builder.Join(builder.Stack{Parts: parts, Needs: g.Needs, Listings: g.Listings, Reverse: g.Reverse})
	if err == nil {
		p.Warnings = slices.Concat(g.Warnings, p.Warnings)
	}
	return p, err
}

// awaitPlanner drafts the waits for what a release has deployed.
func (m *member) awaitPlanner(ctx context.Context) (*draft, error) {
	d, err := m.s.look(ctx, nil)
	if err != nil {
		return d, err
	}
	newest := d.History.Newest()
	if newest.Status != release.Deployed {
		return d, resource.Problems{{Message: fmt.Sprintf("a release that is to be deployed needs one that is not deployed; add --release %s", m.Target.Release)}}
	}
	if err := d.ReadRecords(ctx); err != nil {
		return d, err
	}
	stored, err := m.s.stored(ctx, d.Records[0])
	if err != nil {
		return d, err
	}
	m.s.secrets.hide(stored)
	lasting := lo.Reject(stored, func(r resource.Resource, _ int) bool {
		p, skipped := r.Policy, slices.ContainsFunc(m.Shape.SkipWait, func(s resource.Selector) bool { return s.Matches(r.ID) })
		return skipped || p.Skip || p.UpdateOnly || p.Tracking.Disabled || p.Cleanup.Succeeded || len(p.Hooks)+len(p.On) > 0 || reconcile.Expires(&r)
	})
	d.plan = waitPlan(lasting, false)
	d.plan.Action, d.plan.Cluster, d.plan.Release, d.plan.History = resource.Upgrade, m.Target.Cluster, newest.Key, d.History
	return d, d.Observe(ctx, lasting)
}

// confirm takes a plan as it is, if nothing that it was built from has changed.
func (g *group) confirm(ctx context.Context, p *plan.Plan) error {
	g.plan, g.saved = p, true
	var members []*member
	for _, part := range partsOf(p) {
		m := g.byTarget[part.Target()]
		if m == nil || part.Basis == nil || part.Provisional && m.Input == nil {
			return resource.Problems{{Message: fmt.Sprintf("the plan of release %s was not made against a cluster for this stack, so it cannot be run", part.Target())}}
		}
		if err := m.s.runnable(part); err != nil {
			return err
		}
		m.s.opts.Shape, m.resources, m.planner = part.Shape, part.Manifests(), m.s.savedPlanner(part)
		m.s.secrets.hide(m.resources)
		members = append(members, m)
	}
	g.expect(p.Operations)
	return each(members, func(m *member) (err error) {
		m.draft, err = m.read(ctx)
		return err
	})
}
