package invariant

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// Invariant names a promise.
type Invariant string

// The invariants.
const (
	OneWriter     Invariant = "one run writes at a time"
	OneDeployed   Invariant = "one revision is deployed"
	FinalIsFinal  Invariant = "a final status stays final"
	InOrder       Invariant = "dependencies come first"
	HookOnce      Invariant = "a hook runs once"
	SafeDelete    Invariant = "nothing kept, foreign or wanted is deleted"
	HonestSuccess Invariant = "success means ready"
	JobOnce       Invariant = "a Job runs once for its manifest"
	Faithful      Invariant = "success means that the cluster holds the manifests"
	NoLeak        Invariant = "no secret value is printed"
	NoOverwrite   Invariant = "nothing foreign is overwritten"
	FoundStays    Invariant = "an undo leaves what was found"
	UsedStays     Invariant = "nothing that a running pod uses is pruned"
	JobFinishes   Invariant = "no Job under way is deleted"
)

const requestTimeout = 2 * time.Minute

// Breach is a broken promise.
type Breach struct {
	Invariant Invariant
	Detail    string
}

func (b Breach) String() string { return string(b.Invariant) + ": " + b.Detail }

// Checker watches one release. It is safe for concurrent use.
//
// An ID given to it may leave out the group, and the release's namespace.
type Checker struct {
	t        testing.TB
	release  string
	recorder *recorder
	// start is the revision of etcd after which things are judged.
	start int64

	mu       sync.Mutex
	runs     []*Run
	claims   []claim
	proxies  []*proxy.Proxy
	reported map[Breach]bool
	// shared is set by [Checker.AmongOthers], and byHand holds the revisions given to [Checker.ByHand].
	shared bool
	byHand map[int64]bool
	except []func(proxy.Request) bool
}

// claim is what the test has said of an object, from a revision on.
type claim struct {
	id    resource.ID
	state string
	since int64
}

const excused = "excused"

// Watch starts to record. When the test ends, it fails the test for each breach.
func Watch(t testing.TB, c *testbed.Cluster, namespace, release string) *Checker {
	t.Helper()
	return Follow(t, c).Watch(t, namespace, release)
}

// Watch is the function [Watch], on this feed.
func (f *Feed) Watch(t testing.TB, namespace, release string) *Checker {
	t.Helper()
	r, err := f.join(t.Context(), namespace)
	t.Cleanup(func() { f.leave(r) })
	if err != nil {
		t.Fatalf("start the invariant checker: %v", err)
	}
	check := &Checker{t: t, release: release, recorder: r, reported: map[Breach]bool{}, byHand: map[int64]bool{}}
	check.start = check.now()
	t.Cleanup(func() {
		for _, breach := range check.Breaches() {
			t.Errorf("invariant broken: %s", breach)
		}
	})
	return check
}

// now makes sure that these objects are recorded, and returns the present revision.
func (c *Checker) now(ids ...resource.ID) int64 {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	revision, err := c.recorder.catchUp(ctx)
	if err == nil {
		err = c.recorder.load(ctx, ids...)
	}
	if err != nil {
		c.t.Errorf("the invariant checker is blind: %v", err)
	}
	return revision
}

// Through adds a proxy that runs go through. [OneWriter] is judged only for these runs.
func (c *Checker) Through(p *proxy.Proxy) *Checker {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.proxies = append(c.proxies, p)
	return c
}

// Except names the requests that runs make for another release, as a stack's do.
func (c *Checker) Except(others func(proxy.Request) bool) *Checker {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.except = append(c.except, others)
	return c
}

// AmongOthers says that others write to the namespace at any time. Every run must
// then go through a proxy of [Checker.Through], which tells its deletes from theirs,
// and have an exact [Intent] and no consent to delete. [NoOverwrite], [FoundStays],
// [UsedStays], [JobFinishes] and [JobOnce] are judged only on these terms.
func (c *Checker) AmongOthers() *Checker {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shared = true
	return c
}

// ByHand says that the test made this version of an object, and no run did.
func (c *Checker) ByHand(written metav1.Object) {
	revision, _ := strconv.ParseInt(written.GetResourceVersion(), 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byHand[revision] = true
}

// Objects returns what the namespace holds now, at no cost to the API server. The caller must not change it.
func (c *Checker) Objects() []*unstructured.Unstructured {
	now := c.now()
	return lo.FilterMap(c.recorder.snapshot(now), func(o *object, _ int) (*unstructured.Unstructured, bool) {
		v := o.at(now)
		return lo.FromPtr(v).Unstructured, v != nil && o.id.Namespace == c.recorder.namespace
	})
}

// Keep says that from now on no run may delete these objects: they are to be kept.
func (c *Checker) Keep(ids ...resource.ID) { c.claim("kept", ids) }

// Foreign says that from now on no run may delete these objects: they are somebody else's.
func (c *Checker) Foreign(ids ...resource.ID) { c.claim("foreign", ids) }

// Excuse says that from now on the test itself may delete or change these objects.
func (c *Checker) Excuse(ids ...resource.ID) { c.claim(excused, ids) }

func (c *Checker) claim(state string, ids []resource.ID) {
	since := c.now(ids...)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		c.claims = append(c.claims, claim{id, state, since})
	}
}

// Intent is what a run is asked to do. The zero value, as for an uninstall, wants nothing.
type Intent struct {
	// Wanted lists the ordinary resources, not the hooks. The run must not delete
	// them, and may succeed only if each has been ready since it was written.
	Wanted []resource.ID
	// NonBlocking lists those of them that need not be ready.
	NonBlocking []resource.ID
	// Deletable lists those of them, and the hooks, whose policy is to be recreated or cleaned up.
	Deletable []resource.ID
	// Spared lists what is not wanted, and must be left by this run all the same.
	Spared []resource.ID
	// Adopt is set if the run may take over what is not the release's.
	Adopt bool
	// Matches, if set, reports whether a live object is as the manifest of a wanted one says.
	Matches func(resource.ID, *unstructured.Unstructured) bool
	// Secrets are the values that the run must not print.
	Secrets []string
	// After gives, for an object or a hook, what must have been ready before it is
	// written; AfterPresent, what must have existed.
	After, AfterPresent map[resource.ID][]resource.ID
}

// Outcome is how a run ended.
type Outcome int

// The outcomes.
const (
	// Killed is a run that had no chance to tidy up, or one that has not ended.
	Killed Outcome = iota
	Failed
	Succeeded
)

// OutcomeOf is the outcome of a run that returned err.
func OutcomeOf(err error) Outcome {
	if err != nil {
		return Failed
	}
	return Succeeded
}

// Run is one deploy, rollback or uninstall. Rival runs may overlap.
type Run struct {
	Intent
	checker *Checker
	// The run's writes have revisions after from, up to and including to.
	from, to int64
	outcome  Outcome
	output   string
}

// Begin is called just before a run starts.
func (c *Checker) Begin(intent Intent) *Run {
	ids := slices.Clone(intent.Wanted)
	for _, order := range []map[resource.ID][]resource.ID{intent.After, intent.AfterPresent} {
		for id, dependencies := range order {
			ids = append(append(ids, id), dependencies...)
		}
	}
	run := &Run{Intent: intent, checker: c, from: c.now(ids...), to: forever}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = append(c.runs, run)
	return run
}

// End is called as soon as the run has ended.
func (r *Run) End(outcome Outcome) {
	to := r.checker.now()
	r.checker.mu.Lock()
	defer r.checker.mu.Unlock()
	r.to, r.outcome = to, outcome
}

// Printed gives the run's output, for [NoLeak].
func (r *Run) Printed(output string) {
	r.checker.mu.Lock()
	defer r.checker.mu.Unlock()
	r.output = output
}

// Breaches judges all up to now, and returns the breaches that no earlier call has.
// They are then the caller's to report.
func (c *Checker) Breaches() []Breach {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Requests first: the locks that they were made under are then on record.
	var requests proxy.Log
	for _, p := range c.proxies {
		requests = append(requests, p.Journal()...)
	}
	for _, others := range c.except {
		requests = slices.DeleteFunc(requests, others)
	}
	j := newJudge(c, c.recorder.snapshot(c.now()), requests)
	j.oneWriter(requests)
	j.oneDeployed()
	j.finalIsFinal()
	j.inOrder()
	j.hookOnce()
	j.safeDelete()
	j.honestSuccess()
	j.faithful()
	j.noLeak()
	if c.shared {
		j.noOverwrite()
		j.jobOnce()
	}
	return slices.DeleteFunc(j.breaches, func(b Breach) bool {
		old := c.reported[b]
		c.reported[b] = true
		return old
	})
}
