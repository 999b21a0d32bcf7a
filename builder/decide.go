package builder

import (
	"fmt"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// judge asks the guard whether the object may be deleted at this point of the plan.
func (r *run) judge(o *object, cause operation.Cause) guard.Verdict {
	live := o.live
	if !o.observed {
		// The run itself will have written it; the runner asks again of the real object.
		live = resource.Live{Annotations: map[string]string{marks.ReleaseName: r.in.Name, marks.ReleaseNamespace: r.in.Namespace}}
	}
	return r.guard.Judge(guard.Request{
		ID: o.ID, Cause: cause, Stored: o.Policy, Live: live, Hook: o.storedHook, Generated: o.Object.GetGenerateName() != "",
		Adopt: o.adopt, Found: o.found, Impact: r.in.Findings[o.ID].Impact,
	})
}

// decide asks reconcile what happens to an ordinary resource at this point of the plan.
func (r *run) decide(o *object) reconcile.Decision {
	if o.lender != "" {
		return reconcile.Decision{Step: reconcile.Nothing, Effect: plan.Unchanged, Reason: fmt.Sprintf("release %q has it too, and writes it", o.lender)}
	}
	finding := r.in.Findings[o.ID]
	live := reconcile.Live{Live: o.live, Exists: o.exists, Touched: !o.observed, Immutable: finding.Immutable}
	if o.exists && o.Policy.Recreate != "" {
		live.Pinned = r.judge(o, operation.CauseRecreate).Reason
	}
	if o.ID.IsCRD() {
		live.Narrows = r.guard.Narrows(o.ID, finding.Impact)
	}
	// What ran before an uninstall ran on data that may be gone.
	rerun := r.in.RerunHooks || r.newest.Status == release.Uninstalled || r.newest.Status == release.Uninstalling
	return reconcile.Object(
		reconcile.Previous{Entry: o.entry, Manifests: o.earlier, Trusted: r.trusted, Repeat: r.repeat, Resumed: r.resumed},
		reconcile.Desired{Resource: o.Resource, Digest: o.digest, Rerun: rerun, Restore: r.fromHistory()},
		live)
}

// drifted reports whether a repeat has to write the object.
func (r *run) drifted(o *object) bool {
	return len(o.nodes) > 0 && !o.Policy.AwaitOnly && r.decide(o).Step.Writes()
}
