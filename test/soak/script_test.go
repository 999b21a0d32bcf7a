package soak_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/test/proxy"
)

// script is all that is to happen in a sequence. The dice are thrown before
// anything runs, so that a seed always tells one story.
type script struct {
	theme
	seed uint64
	// versions are the release's, by their numbers, and neighbour is what the second release wants.
	versions     []version
	neighbour    version
	historyLimit int
	chances      proxy.Chances
	turns        []turn
}

// theme says which of the costly or disturbing things a sequence has.
type theme struct {
	form                                      form
	stranger, neighbours, reshapes, helmTurns bool
}

// form is how the manifests are given to planrun.
type form string

const (
	asManifests form = ""
	asChart     form = "chart"
	asStack     form = "stack"
)

// turn is one command, and what befalls it.
type turn struct {
	command
	mishap
}

// command is a command line, and the version that it is to leave: none for an uninstall.
type command struct {
	verb   string
	flags  []string
	wanted version
	// choice picks a rollback's target.
	choice int
	actor  actor
}

// actor is who gives a command.
type actor string

const (
	owner     actor = ""
	rival     actor = "rival"
	neighbour actor = "neighbour"
	helm      actor = "helm"
)

func apply(v version, flags ...string) command {
	return command{verb: "apply", wanted: v, flags: flags}
}

// mishap is what befalls a run beside the proxy's faults.
type mishap struct {
	// killAt is the number of the write at which the run is killed: after the
	// server's answer if landed is set, and else as the write is on its way.
	// Only writes to killOver count, if that is set. gently sends an interrupt instead.
	killAt         int
	killOver       string
	landed, gently bool
	// beside starts after the run has made besideAt requests.
	beside   *command
	besideAt int
	deeds    []deed
	// clean spares the run the proxy's faults too, and last has all others withdraw first.
	clean, last bool
	// again repeats the command if it succeeds, which must change nothing.
	again bool
}

func randomScript(seed uint64) script {
	d := dice{rand.New(rand.NewPCG(seed, 9))}
	th := theme{stranger: d.percent(50), neighbours: d.percent(20), reshapes: d.percent(40)}
	if d.percent(26) {
		th.form = pick(d, asChart, asStack)
		th.helmTurns = th.form == asChart && d.percent(50)
	}
	pool := randomPool(d, th)
	s := script{
		theme: th, seed: seed, versions: randomVersions(d, pool, th), neighbour: neighbourOf(d, pool),
		historyLimit: pick(d, 2, 3, 10), chances: proxy.Everything(pick(d, 0.002, 0.005, 0.01)),
	}
	// Writes and watches are few among the requests, and their faults the most telling.
	for _, fault := range []proxy.Fault{proxy.LostReply, proxy.Conflict, proxy.WatchClosed, proxy.WatchCut, proxy.WatchGone} {
		s.chances[fault] *= 4
	}

	v := s.versions
	flag := func(name string, chance int) []string { return lo.Compact([]string{when(d.percent(chance), name)}) }
	adopt := func() []string { return flag("--adopt", lo.Ternary(th.stranger || th.neighbours, 35, 0)) }
	uninstall := command{verb: "uninstall", flags: flag("--keep-history", 20)}
	s.step(d, apply(v[0], adopt()...), 100, 80)
	if d.percent(10) {
		s.turns = append(s.turns, turn{command: command{verb: "plan", wanted: v[1]}})
	}
	s.step(d, apply(v[1], adopt()...), 65, 70)
	s.step(d, apply(v[2], append(adopt(), flag("--rollback-on-failure", 40)...)...), 50, 70)
	s.step(d, command{verb: "rollback", choice: d.IntN(100)}, 40, 60)
	s.step(d, uninstall, 35, 25)
	last := uninstall
	if d.percent(55) {
		last = apply(pick(d, v[0], v[1], v[3]), adopt()...)
		s.step(d, last, 30, 0)
	}
	s.turns = append(s.turns, turn{last, mishap{clean: true, last: true}})
	return s
}

// neighbourOf is a release that wants some of the pool's names.
func neighbourOf(d dice, pool []object) version {
	const number = 50
	v := version{number: number, objects: []object{{kind: "ConfigMap", name: "their-own", edition: number}}}
	for _, o := range pool {
		if o.events == nil && o.kind != "Job" && o.kind != claimKind && d.percent(50) {
			v.objects = append(v.objects, object{kind: o.kind, name: o.name, edition: number})
		}
	}
	return v
}

// step adds a command, by a chance in percent. It is killed up to twice and then, by another chance, left to finish.
func (s *script) step(d dice, c command, chance, finish int) {
	if !d.percent(chance) {
		return
	}
	kills, finishes := pick(d, 0, 0, 0, 1, 1, 2), d.percent(finish)
	for i := range max(1, kills+lo.Ternary(finishes, 1, 0)) {
		m := mishap{again: c.verb == "apply" && d.percent(lo.Ternary(s.form == asChart, 40, 8))}
		if i < kills || !finishes {
			m = mishap{killAt: 1 + d.IntN(pick(d, 5, 8, 14)), landed: d.percent(60), gently: d.percent(15)}
		}
		switch m.besideAt = d.IntN(25); {
		case s.neighbours && d.percent(40):
			m.beside = new(pick(d, apply(s.neighbour), apply(s.neighbour), apply(s.neighbour, "--adopt"), command{verb: "uninstall"}))
			m.beside.actor = neighbour
		case d.percent(8):
			m.beside = &command{verb: "apply", wanted: pick(d, s.versions[0], s.versions[1], s.versions[3]), actor: rival}
		}
		for s.stranger && d.percent(68) {
			m.deeds = append(m.deeds, s.randomDeed(d, c))
		}
		s.turns = append(s.turns, turn{c, m})
	}
	if s.helmTurns && finishes && d.percent(60) {
		c := command{verb: pick(d, "upgrade", "upgrade", "rollback"), wanted: pick(d, s.versions[0], s.versions[1], s.versions[3]), choice: d.IntN(100), actor: helm}
		s.turns = append(s.turns, turn{command: c})
	}
}

func (s *script) randomDeed(d dice, c command) deed {
	target := pick(d, slices.Concat(c.wanted.objects, pick(d, s.versions...).objects)...)
	acts := []act{creates, replaces, deletes}
	switch {
	case target.kind == "Job":
		acts = append(acts, pauses, pauses)
	case target.events != nil:
	case target.kind == "Deployment":
		acts = append(acts, edits, edits, pauses, pauses)
	case target.kind == "ConfigMap", target.kind == "Secret":
		acts = append(acts, edits, edits, marksToKeep, startsAPod, startsAPod)
	}
	return deed{
		act: pick(d, acts...), target: target, moment: pick(d, beforeTheRun, atARequest, beforeItsWrite, beforeItsWrite, afterItsWrite),
		request: d.IntN(30), applies: d.percent(50), lasts: 2 * time.Second,
	}
}

// objects lists each manifest of each version.
func (s *script) objects() []object {
	return lo.FlatMap(s.versions, func(v version, _ int) []object { return v.objects })
}
