package soak_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

const releaseName = "soak"

// sequence is the life of one release in a namespace of its own.
type sequence struct {
	t         *testing.T
	cluster   *testbed.Cluster
	binary    string
	namespace string
	seed      uint64
	dice      dice
	totals    *totals
	check     *invariant.Checker
	// A rival has its own proxy, so that its requests do not shift the other run's faults.
	front, side *proxy.Proxy

	versions     []version
	historyLimit int
	chances      proxy.Chances
	// foreign holds the resourceVersions of other people's objects, and pinned
	// the objects that got a keep mark while they were live.
	foreign map[string]string
	pinned  map[string]bool

	mu    sync.Mutex
	story strings.Builder
}

func newSequence(t *testing.T, c *testbed.Cluster, feed *invariant.Feed, binary string, seed uint64, sum *totals) *sequence {
	d := dice{rand.New(rand.NewPCG(seed, 8))}
	s := &sequence{
		t: t, cluster: c, binary: binary, namespace: c.Namespace(t), seed: seed, dice: d, totals: sum,
		versions: randomVersions(d), historyLimit: pick(d, 2, 3, 10), chances: proxy.Everything(pick(d, 0.002, 0.005, 0.01)),
		foreign: map[string]string{}, pinned: map[string]bool{},
		front: proxy.Start(t, c, proxy.Options{Seed: seed, MaxWait: 300 * time.Millisecond}),
		side:  proxy.Start(t, c, proxy.Options{Seed: ^seed, MaxWait: 300 * time.Millisecond}),
	}
	// Writes and watches are few among the requests, and their faults the most telling.
	for _, fault := range []proxy.Fault{proxy.LostReply, proxy.Conflict, proxy.WatchClosed, proxy.WatchCut, proxy.WatchGone} {
		s.chances[fault] *= 4
	}
	s.check = feed.Watch(t, s.namespace, releaseName).Through(s.front).Through(s.side)
	return s
}

func (s *sequence) play() {
	defer s.report()
	s.addForeignObjects()
	d, v := s.dice, s.versions
	s.step(apply(v[0]), 80)
	s.pin(pick(d, v[0].objects...), d.percent(30))
	s.step(apply(v[1]), 70)
	failing := apply(v[2])
	if d.percent(30) {
		failing.args = append(failing.args, "--rollback-on-failure")
	}
	s.step(failing, 70)
	s.step(command{args: []string{"rollback"}, choice: d.IntN(100)}, 60)
	uninstall := command{args: []string{"uninstall"}}
	if d.percent(20) {
		uninstall.args = append(uninstall.args, "--keep-history")
	}
	s.step(uninstall, 25)
	last := uninstall
	if d.percent(50) {
		last = apply(pick(d, v[0], v[1], v[3]))
		if d.percent(50) {
			s.step(last, 0)
		}
	}
	if !s.t.Failed() {
		s.attempt(last, mishap{clean: true})
	}
}

// step kills a command up to twice and then, by a chance in percent, lets it finish.
// It throws the same dice whatever happens, so that a seed always tells one story.
func (s *sequence) step(c command, finish int) {
	d := s.dice
	var mishaps []mishap
	for range pick(d, 0, 0, 1, 1, 2) {
		mishaps = append(mishaps, s.randomKill())
	}
	if d.percent(finish) {
		mishaps = append(mishaps, mishap{})
	} else if len(mishaps) == 0 {
		mishaps = append(mishaps, s.randomKill())
	}
	for _, m := range mishaps {
		if d.percent(10) {
			m.rival, m.rivalAt = new(apply(pick(d, s.versions[0], s.versions[1], s.versions[3]))), d.IntN(25)
		}
		if !s.t.Failed() {
			s.attempt(c, m)
		}
	}
}

func (s *sequence) randomKill() mishap {
	d := s.dice
	return mishap{killAt: 1 + d.IntN(pick(d, 6, 12, 20)), landed: d.percent(60), gently: d.percent(15)}
}

// target completes a rollback with one of the good revisions, if there is any.
func (s *sequence) target(c command) (command, bool) {
	good := slices.DeleteFunc(s.records(s.secrets()), func(r *release.Record) bool {
		return r.Status != release.Deployed && r.Status != release.Superseded
	})
	if len(good) == 0 {
		return c, false
	}
	record := good[c.choice%len(good)]
	c.args, c.wanted = []string{"rollback", "--to", strconv.Itoa(record.Revision)}, s.versionOf(record)
	return c, true
}

func (s *sequence) addForeignObjects() {
	for _, meta := range []metav1.ObjectMeta{
		{Name: "nobodys"},
		{
			// It carries this release's label, as a copy of one of its objects would.
			Name:        "neighbours",
			Labels:      map[string]string{marks.ManagedBy: marks.ManagedByValue, marks.Release: releaseName},
			Annotations: map[string]string{marks.ReleaseName: "neighbour", marks.ReleaseNamespace: s.namespace},
		},
	} {
		made, err := s.cluster.Client.CoreV1().ConfigMaps(s.namespace).Create(s.t.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		s.must(err)
		o := object{kind: "ConfigMap", name: meta.Name}
		s.foreign[o.key()] = made.ResourceVersion
		s.check.Foreign(o.id(s.namespace))
	}
	for _, v := range s.versions {
		for _, o := range v.objects {
			if o.keep != "" || o.kind == claimKind {
				s.check.Keep(o.id(s.namespace))
			}
		}
	}
}

// pin puts a keep mark on the live object only.
func (s *sequence) pin(o object, do bool) {
	if !do || o.kind != "ConfigMap" || o.events != nil || o.keep != "" {
		return
	}
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: "keep"}}}`, marks.HelmKeep)
	if _, err := s.cluster.Client.CoreV1().ConfigMaps(s.namespace).Patch(s.t.Context(), o.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err == nil {
		s.pinned[o.key()] = true
		s.check.Keep(o.id(s.namespace))
		s.tell("somebody marks %s to be kept\n", o.key())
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
	s.t.Helper()
	s.totals.add(breaches)
	s.t.Errorf("breach: "+format, args...)
}

func (s *sequence) report() {
	for _, breach := range s.check.Breaches() {
		s.breach("%s", breach)
	}
	s.totals.add(sequences)
	for _, r := range slices.Concat(s.front.Journal(), s.side.Journal()).Faulted() {
		s.totals.add(faults, faults+", "+string(r.Fault))
	}
	if s.t.Failed() {
		s.t.Logf("replay with: make soak SEED=%d\n%s\n%s", s.seed, s.versions, &s.story)
	}
}
