package builder

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Failure plans what follows a run of p that ended as r: it marks the revision
// failed, runs the failure hooks, and deletes what cleanup policies ask for. The
// plan is never nil, may be empty, and is meant to go on past errors.
//
// A run in which nothing failed counts as interrupted, and gets no failure hooks,
// unless a step's error matches [context.DeadlineExceeded].
func Failure(p *plan.Plan, r *plan.Result) *plan.Plan {
	if len(p.Parts) > 0 {
		plans := lo.Map(p.Split(), func(part *plan.Plan, _ int) *plan.Plan { return Failure(part, r) })
		// Plans that are each sound, with no edge between them, always join.
		joint, _ := plan.Join(lo.Filter(plans, func(f *plan.Plan, _ int) bool { return len(f.Operations) > 0 }), nil)
		return cmp.Or(joint, &plan.Plan{})
	}
	f := &plan.Plan{Action: p.Action, Cluster: p.Cluster, Release: p.Release, Record: p.Record, Shape: p.Shape, History: p.History}
	past := review(p, r)
	if past.completed || !past.cutShort {
		return f
	}
	sq := failureSequence(p)
	turns := past.latest()
	// A hook that is still running keeps its account, rights and configuration.
	busy := slices.ContainsFunc(turns, func(t *turn) bool { return t.event != "" && t.running() && t.works() })
	byID := map[resource.ID]*turn{}
	for _, t := range turns {
		byID[t.manifest.ID] = t
	}

	found := map[resource.ID]bool{}
	if p.Record != nil && p.Record.State != nil {
		for _, entry := range p.Record.State.Objects {
			found[entry.ID] = entry.Found
		}
	}

	var doomed []*node
	if past.began && past.failed && p.Action != resource.Uninstall {
		doomed = sq.runFailureHooks(p.FailureHooks, byID)
	}
	for _, t := range turns {
		supporting := t.event != "" && !t.manifest.ID.RunsOnce() && !t.failed()
		if byID[t.manifest.ID] != nil && t.wantsCleanup(past.failed) && (!busy || !supporting) {
			o := &object{Resource: t.manifest, exists: true, found: found[t.manifest.ID]}
			sq.order.leftovers, doomed = append(sq.order.leftovers, o), append(doomed, newNode(o, t.event))
		}
	}
	doomed = slices.DeleteFunc(doomed, func(n *node) bool {
		reason := sq.judge(n.object, operation.CauseCleanup).Reason
		if n.effect == "" {
			if n.report(plan.Deleted, "its cleanup policy asks for it"); reason != "" {
				n.effect, n.reason = plan.Kept, reason
			}
		}
		return reason != ""
	})
	sq.remove(removal{id: "cleanup", title: "the cleanup", phase: operation.PhaseCleanup, cause: operation.CauseCleanup, oneByOne: true}, doomed)
	sq.giveBack(p, past)
	sq.order.wire()
	if !sq.untangle(sq.run) {
		// Only a plan edited by hand gets here, and its cleanup is still due.
		sq.warnings = append(sq.warnings, sq.problems...)
		sq.edges = slices.DeleteFunc(sq.edges, func(e edge) bool { return e.origin != plan.Structural })
	}

	sources, _ := sq.trim()
	// An uninstall stays "uninstalling", so that the same command takes it up.
	if past.began && p.Action != resource.Uninstall {
		record := sq.recordAs(release.Failed, operation.PhaseBegin)
		for _, v := range sources {
			sq.connect(record, v, hard, structural("the failure is recorded before a cleanup can hold it up"))
		}
		housekeeping := f.Housekeep(release.Failed, release.Failed)
		for i := range housekeeping.Begun {
			housekeeping.Begun[i].Tidy = true
		}
		sq.addAfter(record, slices.Concat(housekeeping.Begun, housekeeping.Ended), "the outcome is recorded first")
	}
	return complete(sq.run, f, sq.graph, sq.order.inventory)
}

// failureSequence builds as for an uninstall, where nothing is a reason to refuse:
// the input was checked when the run was planned.
func failureSequence(p *plan.Plan) *sequence {
	in := Input{Name: p.Release.Name, Namespace: p.Release.Namespace, Shape: p.Shape}
	// A hook that nobody waited for could not be cleaned up.
	in.SkipWait = nil
	return newSequence(steps{newRun(in, resource.Uninstall), &graph{}}, &inventory{}, nil)
}

// failureHooks lists the hooks that the failure plan of a run would start.
func failureHooks(a attempt, objects []*object) (hooks []resource.Resource) {
	for _, o := range objects {
		if a.runsOnFailure(o) {
			hooks = append(hooks, *o.Resource)
		}
	}
	return hooks
}

func (a *attempt) runsOnFailure(o *object) bool {
	return !a.repeat && !o.aside && !a.noHooks && a.action != resource.Uninstall && managed(o.Policy) && slices.Contains(o.Policy.Hooks, resource.OnFailure)
}

// checkFailureHooks finds a cycle among the failure hooks before they are needed.
func checkFailureHooks(p *plan.Plan) resource.Problems {
	if len(p.FailureHooks) < 2 {
		return nil
	}
	trial := failureSequence(p)
	trial.runFailureHooks(p.FailureHooks, nil)
	trial.order.wire()
	trial.untangle(trial.run)
	return trial.problems
}

// runFailureHooks adds the hooks, takes them out of turns, and gives those to clean up.
// It knows nothing of the cluster, so it assumes that each may exist already.
func (sq *sequence) runFailureHooks(hooks []resource.Resource, turns map[resource.ID]*turn) (doomed []*node) {
	var nodes []*node
	for i := range hooks {
		o := &object{Resource: &hooks[i]}
		earlier := turns[o.ID]
		o.exists = o.ID.RunsOnce() || o.Policy.Cleanup.BeforeCreation
		if earlier != nil && earlier.running() && earlier.works() {
			sq.warn(o, "does not run as a failure hook: it may still be running")
			continue
		}
		if o.ID.RunsOnce() && sq.judge(o, operation.CauseRecreate).Reason != "" {
			o.exists = false // a kept Job can only run if it is not there yet
		}
		delete(turns, o.ID)
		o.nodes = []*node{newNode(o, resource.OnFailure)}
		sq.order.objects, nodes = append(sq.order.objects, o), append(nodes, o.nodes...)
	}
	sq.order.levels = levelsOf(nodes, true)
	sq.order.findLinks()
	sq.runLevels(stageFailure)
	for _, n := range nodes {
		// The plan goes on past a hook that fails, so only a policy that holds
		// whichever way the hook ends can be honoured.
		if c := n.Policy.Cleanup; n.finished && c.Failed && (c.AtEnd || c.Succeeded) {
			doomed = append(doomed, newNode(n.object, n.event))
		}
	}
	return doomed
}
