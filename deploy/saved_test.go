package deploy_test

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func (s *site) saved(p *plan.Plan) []byte {
	s.Helper()
	var file bytes.Buffer
	s.Must(p.Save(&file))
	return file.Bytes()
}

func (s *site) reloaded(p *plan.Plan) *plan.Plan {
	s.Helper()
	loaded, err := plan.Load(bytes.NewReader(s.saved(p)))
	s.Must(err)
	return loaded
}

func (s *site) stale(p *plan.Plan, reasons ...string) {
	s.Helper()
	s.readOnly(func() {
		s.Helper()
		s.only(errorOf(s.Deployer.Execute(s.Context(), s.reloaded(p), deploy.Options{})), deploy.ErrStale, reasons...)
	})
}

func TestASavedPlanRunsOnce(t *testing.T) {
	s := newSite(t)
	all := []string{configMap("a", "v: one"), secret("login", "password: hunter2"), deployment("web", 1, "image: app"), job("hook", "app", "", "planrun.dev/hook: post-install")}
	p := s.plan(deploy.Options{}, all...)

	// Another address leads to the same cluster.
	s.Configure(deploy.Config{})
	if result := s.execute(s.reloaded(p)); s.json(result.Plan) != s.json(p) {
		t.Errorf("planned:\n%s\nand ran:\n%s", s.json(p), s.json(result.Plan))
	}
	s.configure(deploy.Config{})
	s.holds("a", "v:one")
	s.stale(p, "release app has changed", "now 1, deployed")

	idle := s.reloaded(s.plan(deploy.Options{}, all...))
	s.readOnly(func() { s.execute(idle) })
}

func TestAPlanIsStaleOnAnotherCluster(t *testing.T) {
	s := newSite(t)
	p := s.plan(deploy.Options{}, configMap("a", ""))
	s.proxy = proxy.Start(t, testbed.Private(t, testbed.Bare), proxy.Options{})
	s.configure(deploy.Config{})
	s.stale(p, "another cluster")
}

func TestAPlanIsStaleOnceItsObjectsChange(t *testing.T) {
	s := newSite(t)
	version := func(v string) []string {
		return []string{
			configMap("edited", "v: "+v), configMap("deleted", "v: "+v), configMap("replaced", "v: "+v), deployment("scaled", 0, "image: "+v),
			service("routed", "clusterIP: None, selector: {app: "+v+"}"), deployment("awaited", 0, "image: app"), configMap("untouched", "v: one"),
		}
	}
	v1, pruned, added := version("one"), configMap("pruned", ""), configMap("added", "")
	s.Apply(append(v1, pruned)...).Succeeds()
	p := s.plan(deploy.Options{}, append(version("two"), added)...)

	s.Patch(v1[0], "data: {v: mine}")
	s.Delete(v1[1])
	s.Delete(v1[2])
	s.Create(v1[2], added)
	s.Patch(v1[3], "spec: {replicas: 1}", "scale")
	s.Patch(v1[4], "spec: {selector: {app: mine}}")
	s.Delete(v1[5])
	s.Patch(pruned, "data: {precious: now}")
	s.stale(p, "/edited was changed", "/deleted was deleted", "/replaced was changed", "/scaled was changed", "/routed was changed",
		"/awaited was deleted", "/pruned was changed", "/added was created")
}

func TestStatusAndBystandersMakeNoPlanStale(t *testing.T) {
	s := newSite(t)
	version := func(v string) []string {
		return []string{
			deployment("web", 1, "image: "+v), service("web", "ports: [{port: 80}], selector: {app: "+v+"}"), configMap("untouched", "v: one"),
		}
	}
	v1 := version("one")
	s.Apply(v1...).Succeeds()
	p := s.plan(deploy.Options{}, version("two")...)
	s.SetStatus(v1[0], "{collisionCount: 1}")
	s.SetStatus(v1[1], "{conditions: [{type: Churn, status: 'True', reason: Test, message: test, lastTransitionTime: '2020-01-01T00:00:00Z'}]}")
	s.Patch(v1[2], "data: {theirs: x}")
	s.execute(s.reloaded(p))
	s.history(release.Superseded, release.Deployed)
}

func TestAPlanThatWaitedForTheLockIsCheckedAgain(t *testing.T) {
	s := newSite(t)
	p := s.plan(deploy.Options{}, configMap("a", ""))
	// A rival deploys between the first check and the lock.
	rival, err := deploy.New(s.Cluster.Config(), deploy.Config{})
	s.Must(err)
	resources, done := s.Load(configMap("b", "")), make(chan error, 1)
	s.proxy.Inject(proxy.Rule{Match: proxy.Match{Verb: proxy.Write, Resource: "leases"}, Times: 1, Before: func(proxy.Request) {
		done <- errorOf(rival.Apply(s.Context(), s.Release, resources, deploy.Options{}))
	}})
	s.only(errorOf(s.Deployer.Execute(s.Context(), p, deploy.Options{Timeout: scene.Patience})), deploy.ErrStale, "release app has changed")
	s.Must(<-done)
	s.history(release.Deployed)
}

func TestRollbackAndUninstallPlans(t *testing.T) {
	s := newSite(t)
	old, added, kept := configMap("old", ""), configMap("added", ""), configMap("kept", "", `planrun.dev/keep: "true"`)
	s.Apply(configMap("a", "v: one"), old, kept).Succeeds()
	s.Apply(configMap("a", "v: two"), added, kept).Succeeds()
	var back, early, remove *plan.Plan
	var err error
	s.readOnly(func() {
		back, err = s.Deployer.PlanRollback(s.Context(), s.Release, 0, deploy.Options{})
		s.Must(err)
		early, err = s.Deployer.PlanUninstall(s.Context(), s.Release, deploy.Options{})
		s.Must(err)
	})
	s.shows(back, "update ConfigMap/a; data.v: two > one", "create ConfigMap/old", "delete ConfigMap/added", "unchanged ConfigMap/kept")
	s.execute(s.reloaded(back))
	s.holds("a", "v:one")
	s.history(release.Superseded, release.Superseded, release.Deployed)
	s.stale(early, "now 3, deployed")

	remove, err = s.Deployer.PlanUninstall(s.Context(), s.Release, deploy.Options{})
	s.Must(err)
	s.shows(remove, "delete ConfigMap/a", "delete ConfigMap/old", "keep ConfigMap/kept")
	if result := s.execute(s.reloaded(remove)); result.Release.Status != release.Uninstalled || s.Exists(old) || s.Exists(added) || !s.Exists(kept) {
		t.Errorf("the uninstall did not do as shown: %+v", result.Release)
	}
	s.only(errorOf(s.Deployer.History(s.Context(), s.Release)), release.ErrNotFound)
	s.stale(remove, "no history now")
}

// asVersion1 saves a plan as format 1 had it: without the steps that its runner made unasked.
func (s *site) asVersion1(p *plan.Plan) string {
	s.Helper()
	old := *p
	old.Shape, old.History, old.Operations, old.Edges = plan.Shape{}, nil, nil, slices.Clone(p.Edges)
	for _, op := range p.Operations {
		if op.ID == "verify-readiness/prune" {
			renamed := map[string]string{op.ID: "barrier/prune"}
			for i, e := range old.Edges {
				old.Edges[i].From, old.Edges[i].To = cmp.Or(renamed[e.From], e.From), cmp.Or(renamed[e.To], e.To)
			}
			op.ID, op.Kind = renamed[op.ID], operation.Barrier
		}
		if op.Target = (operation.Target{}); op.If == "" && (op.Kind == operation.RecordRelease || !op.Kind.Bookkeeping()) {
			old.Operations = append(old.Operations, op)
			continue
		}
		touching, rest := lo.FilterReject(old.Edges, func(e plan.Edge, _ int) bool { return e.From == op.ID || e.To == op.ID })
		for _, pair := range lo.CrossJoin2(touching, touching) {
			if pair.A.To == op.ID && pair.B.From == op.ID {
				rest = append(rest, plan.Edge{From: pair.A.From, To: pair.B.To})
			}
		}
		old.Edges = rest
	}
	return strings.Replace(string(s.saved(&old)), `"version":2`, `"version":1`, 1)
}

func TestASavedPlanOfFormat1Runs(t *testing.T) {
	s := newSite(t)
	s.Apply(configMap("a", "v: one"), configMap("old", ""), job("migrate", "one", "")).Succeeds()
	p := s.plan(deploy.Options{}, configMap("a", "v: two"), job("migrate", "one", ""))
	// The Job's template changes after the dry run, so that only the run finds it immutable.
	for _, op := range s.plan(deploy.Options{}, job("migrate", "two", "")).Find(resource.Selector{Kind: "Job"}) {
		if op.Kind == operation.Create {
			wait := p.Find(resource.Selector{Kind: "Job"})
			op.ID, op.Kind, op.UID = "update/migrate", operation.Update, wait[0].UID
			s.Must(p.Insert(op, nil, wait))
		}
	}
	loaded, err := plan.Load(strings.NewReader(s.asVersion1(p)))
	s.Must(err)
	result := s.execute(loaded)
	s.holds("a", "v:two")
	s.history(release.Superseded, release.Deployed)
	if s.Exists(configMap("old", "")) || !slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.Contains(w, "migrate is deleted and created anew") }) {
		t.Errorf("the prune or the recreation is missing: %+v", result.Warnings)
	}
}
