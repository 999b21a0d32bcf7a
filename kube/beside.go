package kube

import (
	"context"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/runner"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// shared is what the sessions of a stack's releases on one cluster have in common, beside their discovery.
type shared struct {
	coming observe.Coming
	// hub is nil until [Session.Watch].
	hub *watch.Hub
}

// Expect tells the sessions beside this one of the operations of all their
// releases. None then takes for missing what another release is about to make.
func (s *Session) Expect(ops []operation.Operation) { s.shared.coming = observe.ComingWith(ops) }

// Watch opens the watches that the operations will need, for all sessions beside
// this one. Call it once, before any of them starts a plan, and [Session.Unwatch] at the end.
func (s *Session) Watch(ctx context.Context, ops []operation.Operation) {
	s.shared.hub = watch.NewHub(ctx, s.client, marks.Release)
	p := &plan.Plan{Operations: ops}
	// An error here comes again, and is reported, when an operation runs.
	if seen, err := observe.KindsOnly(ctx, s.client, p.Manifests()); err == nil {
		runner.New(ctx, p, runner.Options{Await: s.awaitOptions(), Seen: seen}).Begin(ctx, p, 0)()
	}
}

// Unwatch ends the watches of [Session.Watch].
func (s *Session) Unwatch() {
	if s.shared.hub != nil {
		s.shared.hub.Close()
	}
}

// Rediscover forgets which kinds the cluster was found not to serve.
func (s *Session) Rediscover() { s.client.Rediscover() }
