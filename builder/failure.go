package builder

import (
	"slices"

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
	f := &plan.Plan{Action: p.Action, Release: p.Release, Record: p.Record, AllowDelete: p.AllowDelete, KeepHistory: p.KeepHistory}
	past := review(p, r)
	if past.completed || !past.cutShort {
		return f
	}
	b := failureBuilder(p.Release, p.AllowDelete)
	turns := past.latest()
	// A hook that is still running keeps its account, rights and configuration.
	busy := slices.ContainsFunc(turns, func(t *turn) bool { return t.event != "" && t.running() && t.works() })
	byID := map[resource.ID]*turn{}
	for _, t := range turns {
		byID[t.manifest.ID] = t
	}

	var doomed []*node
	if past.began && past.failed && p.Action != resource.Uninstall {
		doomed = b.runFailureHooks(p.FailureHooks, byID)
	}
	for _, t := range turns {
		supporting := t.event != "" && !runsOnce(t.manifest.ID) && !t.failed()
		if byID[t.manifest.ID] != nil && t.wantsCleanup(past.failed) && (!busy || !supporting) {
			o := &object{Resource: t.manifest, exists: true}
			b.leftovers, doomed = append(b.leftovers, o), append(doomed, newNode(o, t.event))
		}
	}
	doomed = slices.DeleteFunc(doomed, func(n *node) bool {
		reason := b.spare(n.object, operation.CauseCleanup)
		if n.effect == "" {
			if n.report(plan.Deleted, "its cleanup policy asks for it"); reason != "" {
				n.effect, n.reason = plan.Kept, reason
			}
		}
		return reason != ""
	})
	b.remove(removal{id: "cleanup", title: "the cleanup", phase: operation.PhaseCleanup, cause: operation.CauseCleanup, oneByOne: true}, doomed)
	b.wire()
	if !b.untangle() {
		// Only a plan edited by hand gets here, and its cleanup is still due.
		b.warnings = append(b.warnings, b.problems...)
		b.edges = slices.DeleteFunc(b.edges, func(e edge) bool { return e.origin != plan.Structural })
	}

	sources, _ := b.trim()
	// An uninstall stays "uninstalling", so that the same command takes it up.
	if past.began && p.Action != resource.Uninstall {
		record := b.recordAs(release.Failed, operation.PhaseBegin)
		for _, v := range sources {
			b.connect(record, v, hard, structural("the failure is recorded before a cleanup can hold it up"))
		}
	}
	b.finish(f)
	return f
}

// failureBuilder builds as for an uninstall, where nothing is a reason to refuse:
// the input was checked when the run was planned.
func failureBuilder(key release.Key, allow []resource.Selector) *builder {
	return newBuilder(Input{Name: key.Name, Namespace: key.Namespace, AllowDelete: allow}, resource.Uninstall, nil)
}

// checkFailureHooks finds a cycle among the failure hooks before they are needed.
func (b *builder) checkFailureHooks(p *plan.Plan) {
	if len(p.FailureHooks) > 1 {
		trial := failureBuilder(p.Release, p.AllowDelete)
		trial.runFailureHooks(p.FailureHooks, nil)
		trial.wire()
		trial.untangle()
		b.problems = append(b.problems, trial.problems...)
	}
}

// runFailureHooks adds the hooks, takes them out of turns, and gives those to clean up.
// It knows nothing of the cluster, so it assumes that each may exist already.
func (b *builder) runFailureHooks(hooks []resource.Resource, turns map[resource.ID]*turn) (doomed []*node) {
	var nodes []*node
	for i := range hooks {
		o := &object{Resource: &hooks[i]}
		earlier := turns[o.ID]
		o.exists = runsOnce(o.ID) || o.Policy.Cleanup.BeforeCreation
		if earlier != nil && earlier.running() && earlier.works() {
			b.warn(o, "does not run as a failure hook: it may still be running")
			continue
		}
		if runsOnce(o.ID) && b.spare(o, operation.CauseRecreate) != "" {
			o.exists = false // a kept Job can only run if it is not there yet
		}
		delete(turns, o.ID)
		o.nodes = []*node{newNode(o, resource.OnFailure)}
		b.objects, nodes = append(b.objects, o), append(nodes, o.nodes...)
	}
	b.levels = levelsOf(nodes, true)
	b.findLinks()
	b.runLevels(stageFailure)
	for _, n := range nodes {
		// The plan goes on past a hook that fails, so only a policy that holds
		// whichever way the hook ends can be honoured.
		if c := n.Policy.Cleanup; n.finished && c.Failed && (c.AtEnd || c.Succeeded) {
			doomed = append(doomed, newNode(n.object, n.event))
		}
	}
	return doomed
}
