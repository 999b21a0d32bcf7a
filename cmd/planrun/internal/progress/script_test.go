package progress

import (
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

var epoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// script plays a run to a painter, on a clock of its own.
type script struct {
	painter  painter
	plan     *plan.Plan
	ops      map[string]operation.Operation
	now      time.Time
	progress deploy.Progress
}

func newScript(p painter) *script {
	return &script{painter: p, now: epoch, ops: map[string]operation.Operation{}, plan: &plan.Plan{
		Action: resource.Upgrade, NewRevision: true, Release: release.Key{Namespace: "shop", Name: "shop", Revision: 2},
	}}
}

func shopID(kind, name string) resource.ID {
	return resource.ID{Kind: kind, Namespace: "shop", Name: name}
}

func (s *script) add(op operation.Operation) {
	s.plan.Operations = append(s.plan.Operations, op)
	s.ops[op.ID] = op
}

func (s *script) edge(from, to string) {
	s.plan.Edges = append(s.plan.Edges, plan.Edge{From: from, To: to})
}

func (s *script) object(kind, name string) {
	s.add(operation.Operation{ID: "create " + name, Kind: operation.Create, Resource: shopID(kind, name)})
	s.add(operation.Operation{ID: "wait " + name, Kind: operation.TrackReadiness, Resource: shopID(kind, name)})
	s.edge("create "+name, "wait "+name)
}

func (s *script) send(e deploy.Event) {
	e.Time, e.Progress = s.now, s.progress
	if op, ok := s.ops[e.Operation]; ok {
		e.Kind, e.Resource = op.Kind, op.Resource
	}
	s.painter.event(e)
}

func (s *script) begin(role deploy.Role) {
	s.progress = deploy.Progress{State: readiness.Progressing, Total: len(s.plan.Operations)}
	s.send(deploy.Event{Type: deploy.EventPlan, Plan: s.plan, Role: role})
}

func (s *script) start(id string) {
	s.progress.Running++
	s.send(deploy.Event{Type: deploy.EventStarted, Operation: id})
}

func (s *script) end(id string, outcome plan.Outcome, message string) {
	s.progress.Running--
	if outcome == plan.Failed {
		s.progress.Failed++
		s.progress.State = readiness.Failed
	} else {
		s.progress.Succeeded++
	}
	s.send(deploy.Event{Type: deploy.EventEnded, Operation: id, Outcome: outcome, Message: message})
}

// create writes an object, and starts the wait for it.
func (s *script) create(name string) {
	s.start("create " + name)
	s.end("create "+name, plan.Succeeded, "")
	s.start("wait " + name)
}

func (s *script) status(name string, state readiness.State, reason string) {
	s.send(deploy.Event{Type: deploy.EventStatus, Operation: "wait " + name, State: state, Message: reason})
}

func (s *script) pass(d time.Duration) {
	s.now = s.now.Add(d)
	s.painter.tick(s.now)
}

// playShop is an upgrade whose migration succeeds and whose API then crashes.
func playShop(p painter) {
	s := newScript(p)
	s.object("Job", "migrate")
	s.add(operation.Operation{ID: "hooks", Kind: operation.Barrier, Title: "pre-upgrade hooks"})
	s.object("ConfigMap", "settings")
	s.object("Deployment", "api")
	s.object("Deployment", "web")
	s.edge("wait migrate", "hooks")
	s.edge("hooks", "create settings")
	s.edge("hooks", "create api")
	s.edge("wait api", "create web")

	s.send(deploy.Event{Type: deploy.EventNotice, Message: "waiting for the lock, which ci-7 holds"})
	s.pass(time.Second)
	s.begin("run")
	s.create("migrate")
	s.status("migrate", readiness.Progressing, "1 pod running")
	s.send(deploy.Event{Type: deploy.EventLog, Pod: "migrate-x2k", Container: "main", Message: "adding a column"})
	s.pass(4 * time.Second)
	s.pass(5 * time.Second) // nothing has changed: no table
	s.status("migrate", readiness.Ready, "completed")
	s.end("wait migrate", plan.Succeeded, "")
	s.start("hooks")
	s.end("hooks", plan.Succeeded, "")
	s.create("settings")
	s.end("wait settings", plan.Succeeded, "")
	s.create("api")
	s.status("api", readiness.Progressing, "0 of 2 replicas ready")
	s.status("api", readiness.Progressing, `0 of 2 replicas ready; container "api" of pod api-7d9c-x2k exited 1`)
	s.send(deploy.Event{Type: deploy.EventCluster, Operation: "wait api", Message: "BackOff: restarting the failed container"})
	s.pass(5 * time.Second)
	s.end("wait api", plan.Failed, `container "api" exited 1, three times in 14s`)
	s.pass(tick)

	s.plan = &plan.Plan{Release: s.plan.Release}
	s.add(operation.Operation{ID: "record", Kind: operation.RecordRelease, Title: "record revision 2 as failed"})
	s.begin("failure")
	s.start("record")
	s.pass(tick)
	s.end("record", plan.Succeeded, "")
	p.close()
}
