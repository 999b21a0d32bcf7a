package kube

import (
	"context"
	"fmt"
	"time"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/lock"
	"github.com/planrun/planrun/kube/internal/store"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Listener hears what happens in a session. It is called from many goroutines.
type Listener interface {
	watch.Listener
	// Notice explains a pause, such as a retry or the wait for the lock.
	Notice(text string)
}

// Secrets hides the values of a release's Secrets.
type Secrets interface {
	// Scrub hides them in a text, and Clean also takes its control characters out.
	Scrub(text string) string
	Clean(text string) string
	// Recall adds the values of earlier revisions, which the server may quote when it refuses a write.
	Recall()
}

// Diagnostic is the state of an object whose wait ended badly.
type Diagnostic = watch.Diagnostic

// SessionOptions configure a [Session].
type SessionOptions struct {
	// Run names the call in the user agent and in the lock.
	Run string
	// Namespace and Release name the release. Release is empty for a call that is about none.
	Namespace, Release string
	// Store keeps the history; nil keeps it in Secrets.
	Store    release.Store
	Rules    readiness.Rules
	Listener Listener
	Secrets  Secrets
	// Since is the moment from which container logs and events are shown, unless SkipLogs is set.
	Since    time.Time
	SkipLogs bool
	// Diagnose may be nil.
	Diagnose func(Diagnostic)
	// Beside is the session, about no release, whose discovery and watches this one shares; it may be nil.
	Beside *Session
}

// Session is one call's use of a cluster, for one release. It reads, takes the
// release's lock, and runs plans. End it with [Session.Unlock].
type Session struct {
	opts   SessionOptions
	client *api.Client
	store  release.Store
	shared *shared

	lock *lock.Lock
	// lost ends when the lock is lost, with that as its cause.
	lost context.Context
	lose context.CancelCauseFunc
	// user is who holds the lock, as the API server knows them.
	user string
	// history is the release's revisions as they were last seen or written.
	history release.History
}

// Open starts a session; it makes no request.
func (c *Cluster) Open(opts SessionOptions) *Session {
	s := &Session{opts: opts, store: opts.Store, shared: &shared{}}
	s.lost, s.lose = context.WithCancelCause(context.Background())
	listener := api.Listener{
		Warning: opts.Listener.Warning,
		Retry:   func(err error) { opts.Listener.Notice("trying again: " + err.Error()) },
	}
	if opts.Beside != nil {
		s.client, s.shared = opts.Beside.client.Sibling(listener), opts.Beside.shared
	} else {
		s.client = c.connection.NewClient(opts.Run, listener)
	}
	if s.store == nil {
		s.store = store.New(s.client)
	}
	return s
}

// List returns the revisions of a release, as [release.Store.List] does.
func (s *Session) List(ctx context.Context, namespace, name string) (all release.History, err error) {
	defer catch(&err)
	return s.store.List(ctx, namespace, name)
}

// Get returns one revision.
func (s *Session) Get(ctx context.Context, key release.Key) (record *release.Record, err error) {
	defer catch(&err)
	return s.store.Get(ctx, key)
}

// catch makes a panic in an embedder's store an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

// History returns the release's revisions as the session last saw or wrote them.
func (s *Session) History() release.History { return s.history }

// Resolve settles the resources' namespaces by what the cluster says of their kinds.
func (s *Session) Resolve(ctx context.Context, resources []resource.Resource) (resource.Set, error) {
	return resolve(ctx, s.client, s.opts.Namespace, resources)
}

func (s *Session) awaitOptions() watch.WaiterOptions {
	return watch.WaiterOptions{
		Client: s.client, Hub: s.shared.hub, Rules: s.opts.Rules, Listener: s.opts.Listener, Clean: s.opts.Secrets.Clean,
		Since: s.opts.Since, SkipLogs: s.opts.SkipLogs, Diagnose: s.opts.Diagnose,
	}
}
