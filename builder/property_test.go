package builder_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// randomApp draws from a cast whose members refer to each other in every way, and
// gives each a random policy.
func randomApp(t *rapid.T) []resource.Resource {
	const uses = "serviceAccountName: a, volumes: [{configMap: {name: a}}, {secret: {secretName: tls}}, {persistentVolumeClaim: {claimName: a}}]"
	cast := [][]string{
		{"Namespace/shop"}, {"ConfigMap/a"}, {"ServiceAccount/a"}, {"Role/a"}, {"PersistentVolumeClaim/a"}, {"Widget/a"}, {"Widget/b"},
		{"NetworkPolicy/a"}, {"LimitRange/a"}, {"Service/hook", "spec: {selector: {app: hook}}"},
		{"Deployment/a", pods("hook", uses)}, {"Deployment/b", pods("b", uses)}, {"Job/a", pods("j", uses)}, {"Job/b", "spec: {ttlSecondsAfterFinished: 0}"},
		{"RoleBinding/a", "roleRef: {kind: Role, name: a}", "subjects: [{kind: ServiceAccount, name: a}]"},
		{"CustomResourceDefinition/widgets.example.com", "spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}}"},
		{"ValidatingWebhookConfiguration/a", "webhooks: [{clientConfig: {service: {namespace: shop, name: hook}}, rules: [" + everything + "]}]"},
	}
	cast = slices.DeleteFunc(cast, func([]string) bool { return rapid.IntRange(0, 3).Draw(t, "absent") == 3 })
	docs := []string{doc("Secret/always")}
	for _, member := range cast {
		parts := member[1:]
		for _, choices := range [][]string{
			{preHook, postHook, "helm.sh/hook=pre-install,post-install,pre-upgrade,post-upgrade,pre-delete", "helm.sh/hook=post-delete", "helm.sh/hook=test",
				"argocd.argoproj.io/hook=PreSync", "argocd.argoproj.io/hook=Sync", "argocd.argoproj.io/hook=PostSync,SyncFail", "werf.io/deploy-on=pre-install,install,upgrade"},
			{wave(-1), wave(1), wave(2)},
			{tidy, "werf.io/delete-policy=failed", "werf.io/delete-policy=succeeded,before-creation", "argocd.argoproj.io/hook-delete-policy=HookSucceeded,HookFailed"},
			{keep, "kapp.k14s.io/update-strategy=skip", "kapp.k14s.io/update-strategy=always-replace", "planrun.dev/recreate=on-change", "kapp.k14s.io/disable-wait=", "werf.io/track-termination-mode=NonBlocking", "revision: 2"},
			{"kapp.k14s.io/change-group=g", "kapp.k14s.io/change-rule=upsert after upserting g", "kapp.k14s.io/change-rule=delete before upserting g",
				"kapp.k14s.io/change-rule=upsert after deleting g", "kapp.k14s.io/change-rule=delete after deleting g", after(rapid.SampledFrom(cast).Draw(t, "target")[0])},
		} {
			if rapid.IntRange(0, 3).Draw(t, "annotated") == 3 {
				parts = append(parts, rapid.SampledFrom(choices).Draw(t, "annotation"))
			}
		}
		docs = append(docs, doc(member[0], parts...))
	}
	return load(t, docs...)
}

// attempt gives nil for an input that is refused.
func (w *world) attempt(in builder.Input) *plan.Plan {
	w.t.Helper()
	p, err := builder.Deploy(in)
	if errors.As(err, new(resource.Problems)) {
		return nil
	}
	return w.checked(p, err)
}

// mustBeSpared knows one exception to a keep mark: a hook Job makes room for its next run.
func mustBeSpared(op operation.Operation) bool {
	rerun := op.Cause == operation.CauseRecreate && op.Resource.Kind == "Job" && len(op.Manifest.Policy.Hooks) > 0
	return op.Manifest.Policy.Keep.Always && !rerun || guard.Protected(op.Resource)
}

func checkFrame(t tester, p *plan.Plan) {
	t.Helper()
	begin, _ := lo.Find(p.Operations, operation.Operation.Begins)
	end, _ := lo.Find(p.Operations, func(op operation.Operation) bool { return op.Kind == operation.RecordRelease && !op.Begins() })
	begun := descendants(p, begin.ID)
	for _, op := range p.Operations {
		if begin.ID != "" && op.ID != begin.ID && !op.CreatesHome() && !begun[op.ID] {
			t.Errorf("%s does not follow %s", op.ID, begin.ID)
		}
		if end.ID != "" && op.ID != end.ID && !op.Tidy && !descendants(p, op.ID)[end.ID] {
			t.Errorf("%s does not precede %s", op.ID, end.ID)
		}
		if op.Kind == operation.Delete && mustBeSpared(op) {
			t.Errorf("%s deletes what must be spared", op.ID)
		}
	}
	// Whatever order the executor picks, the steps on one object keep theirs.
	previous := map[resource.ID]string{}
	for _, op := range p.Operations {
		if op.Manifest == nil || op.Kind == operation.TrackReadiness {
			continue
		}
		if before := previous[op.Resource]; before != "" && !descendants(p, before)[op.ID] {
			t.Errorf("%s races with %s", op.ID, before)
		}
		previous[op.Resource] = op.ID
	}
	for _, e := range p.Edges {
		if e.Reason == "" || e.Origin == "" {
			t.Errorf("unexplained edge %+v", e)
		}
	}
}

func TestAnyHistoryConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for range 3 {
			app := randomApp(t)
			p := w.attempt(w.input(app, nil))
			if p == nil {
				continue
			}
			checkFrame(t, p)
			w.run(p, rapid.SampledFrom(p.Operations).Draw(t, "killed before").ID)
			if rapid.Bool().Draw(t, "abandoned") {
				continue
			}
			if p = w.attempt(w.input(app, nil)); p == nil {
				continue
			}
			checkFrame(t, w.run(p, ""))
			if again := w.plan(app); again.HasChanges() || w.newest().Status != release.Deployed {
				t.Fatalf("not converged: %v", labels(again))
			}
		}
		if len(w.records) == 0 {
			return
		}
		p, err := builder.Uninstall(w.input(w.stored(w.newest()), nil))
		if err != nil && (strings.Contains(err.Error(), "cannot run for") || strings.Contains(err.Error(), "cycle")) {
			return // a kept Job, or a cycle among the delete hooks
		}
		checkFrame(t, w.run(w.checked(p, err), ""))
	})
}

func TestDeclaredOrderAlwaysHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, app := newWorld(t), randomApp(t)
		p := w.attempt(w.input(app, nil))
		if p == nil {
			return
		}
		firstWrite := map[resource.ID]operation.Operation{}
		for _, op := range slices.Backward(p.Operations) {
			if op.Kind == operation.Create {
				firstWrite[op.Resource] = op
			}
		}
		for _, asker := range firstWrite {
			for _, d := range asker.Manifest.Policy.After {
				for id, target := range firstWrite {
					// The release's own Namespace holds the records, so it comes first whatever it declares.
					if d.Target.Matches(id) && !asker.CreatesHome() && !descendants(p, target.ID)[asker.ID] {
						t.Errorf("%s does not wait for %s", asker.ID, target.ID)
					}
				}
			}
		}
	})
}

func TestInputOrderAndClockDoNotMatterOffline(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, app := newWorld(t), append(randomApp(t), load(t, doc("Job/generated-", postHook))...)
		one := w.attempt(builder.Input{Name: "app", Namespace: "shop", Resources: app})
		other := w.attempt(builder.Input{Name: "app", Namespace: "shop", Resources: rapid.Permutation(app).Draw(t, "order"), Now: time.Unix(1e9, 0)})
		if diff := cmp.Diff(saved(t, one), saved(t, other)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func saved(t tester, p *plan.Plan) string {
	var text strings.Builder
	if p != nil {
		if err := p.Save(&text); err != nil {
			t.Fatalf("save: %v", err)
		}
	}
	return text.String()
}

func TestFailureSparesWhatItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		p := w.attempt(w.input(randomApp(t), []option{allow("crd")}))
		if p == nil {
			return
		}
		stopped := rapid.SliceOfN(rapid.SampledFrom(p.Operations), 1, 3).Draw(t, "stopped")
		var ids []string
		for _, op := range stopped {
			ids = append(ids, op.ID)
		}
		r := p.Simulate(ids...)
		latest := map[resource.ID]plan.Outcome{}
		for i, op := range p.Operations {
			step := &r.Steps[i]
			if step.Outcome == plan.Failed && rapid.Bool().Draw(t, fmt.Sprint("cancel ", op.ID)) {
				step.Outcome = plan.Cancelled
			}
			if step.Outcome != plan.Skipped && (op.Kind == operation.Create || op.Kind == operation.Update || op.Kind == operation.TrackReadiness && op.UID == "" && !op.Background) {
				latest[op.Resource] = step.Outcome
			}
		}
		f := w.checked(builder.Failure(p, r), nil)
		deleted := map[resource.ID]bool{}
		for _, op := range f.Operations {
			if op.Kind != operation.Delete {
				continue
			}
			policy, outcome := op.Manifest.Policy, latest[op.Resource]
			asked := outcome == plan.Failed && policy.Cleanup.Failed || outcome == plan.Succeeded && op.Hook != "" && (policy.Cleanup.Succeeded || policy.Cleanup.Failed)
			if mustBeSpared(op) || op.Hook != resource.OnFailure && (!asked || deleted[op.Resource]) {
				t.Errorf("%s, after %q", op.ID, outcome)
			}
			deleted[op.Resource] = true
		}
	})
}
