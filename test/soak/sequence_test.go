package soak_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

const releaseName = "soak"

// stage is what all sequences share.
type stage struct {
	cluster *testbed.Cluster
	feed    *invariant.Feed
	totals  *totals
	// binary is the program, and env what is added to its environment.
	binary string
	env    []string
}

func newStage(t *testing.T) stage {
	c := testbed.Shared(t)
	return stage{cluster: c, feed: invariant.Follow(t, c), totals: &totals{counts: map[string]int{}}, binary: testbed.Binary(t)}
}

// sequence is the life of one release in a namespace of its own.
type sequence struct {
	stage
	script
	t         *testing.T
	namespace string
	// Each actor has its own proxy, so that its requests do not shift the faults of the others.
	proxies map[actor]*proxy.Proxy
	// checks holds a checker for each release.
	checks map[string]*invariant.Checker
	// settled is set while the last thing that happened was an undisturbed success.
	settled bool
	// unclaimed holds the keys of objects that the release need not delete: others
	// have had their names, or Helm has forgotten them.
	unclaimed map[string]bool

	mu       sync.Mutex
	story    strings.Builder
	breaches []string
}

// play runs a script until its end or its first breach.
func (st stage) play(t *testing.T, sc script) *sequence {
	s := &sequence{
		stage: st, script: sc, t: t, namespace: st.cluster.Namespace(t),
		proxies: map[actor]*proxy.Proxy{}, checks: map[string]*invariant.Checker{}, unclaimed: map[string]bool{},
	}
	s.cast(owner)
	for _, turn := range s.turns {
		if turn.beside != nil {
			s.cast(turn.beside.actor)
		}
	}
	for _, o := range s.objects() {
		if o.keep != "" || o.kind == claimKind {
			s.checks[releaseName].Keep(o.id(s.namespace))
		}
	}
	for _, turn := range s.turns {
		if len(s.breaches) == 0 && !t.Failed() {
			s.take(turn)
		}
	}
	for name, check := range s.checks {
		for _, breach := range check.Breaches() {
			s.breach("release %s: %s", name, breach)
		}
	}
	for _, p := range s.proxies {
		for range p.Journal().Faulted() {
			s.totals.add(faults)
		}
	}
	return s
}

func (a actor) release() string {
	if a == neighbour {
		return string(neighbour)
	}
	return releaseName
}

// cast gives an actor its proxy, and its release a checker.
func (s *sequence) cast(a actor) {
	if s.proxies[a] != nil {
		return
	}
	s.proxies[a] = proxy.Start(s.t, s.cluster, proxy.Options{Seed: s.seed<<8 + uint64(len(a)), MaxWait: 300 * time.Millisecond})
	if s.checks[a.release()] == nil {
		s.checks[a.release()] = s.feed.Watch(s.t, s.namespace, a.release()).AmongOthers().Except(ofBase)
	}
	s.checks[a.release()].Through(s.proxies[a])
}

func (s *sequence) take(t turn) {
	if t.verb == "rollback" {
		good := slices.DeleteFunc(s.state().records, func(r *release.Record) bool { return r.Status != release.Deployed && r.Status != release.Superseded })
		if len(good) == 0 {
			return
		}
		target := good[t.choice%len(good)]
		t.flags, t.wanted = []string{"--to", strconv.Itoa(target.Revision)}, s.versionOf(target)
	}
	if t.last && !slices.Contains(t.flags, "--adopt") {
		s.withdraw()
	}
	if t.actor == helm {
		s.helmsTurn(t.command)
	} else {
		s.attempt(t.command, t.mishap)
	}
}

func (s *sequence) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *sequence) tell(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(&s.story, format, args...)
}

func (s *sequence) breach(format string, args ...any) {
	s.breaches = append(s.breaches, fmt.Sprintf(format, args...))
}

// report fails the test for each breach, and then tells the whole story.
func (s *sequence) report() {
	for _, breach := range s.breaches {
		s.totals.add(breaches)
		s.t.Errorf("breach: %s", breach)
	}
	if s.t.Failed() {
		s.t.Logf("%+v\n%s%s\n%s", s.theme, s.versions, when(s.neighbours, s.neighbour.String()), &s.story)
	}
}
