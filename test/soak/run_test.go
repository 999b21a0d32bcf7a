package soak_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// ending is how a run ended. Its code is -1 if a signal ended it.
type ending struct {
	code      int
	signalled bool
	output    string
}

// attempt runs a command once, with all that is to befall it, and judges how it ends.
func (s *sequence) attempt(c command, m mishap) {
	front := s.proxies[owner]
	front.Calm()
	var beside sync.WaitGroup
	var besideEnd ending
	startBeside := func() {}
	if m.beside != nil {
		startBeside = sync.OnceFunc(func() { beside.Go(func() { besideEnd = s.run(*m.beside, mishap{}) }) })
		var requests atomic.Int64
		onRequest(front, func(proxy.Request) {
			if requests.Add(1) > int64(m.besideAt) {
				startBeside()
			}
		})
	}
	visit := s.invite(m.deeds)
	s.takeBackEdits()
	before := s.state()
	end := s.run(c, m)
	startBeside()
	beside.Wait()
	visit.leave()

	after, raced := s.state(), m.beside != nil && m.beside.actor == rival
	if m.beside != nil && !raced {
		visit.usurped = true
		for _, o := range s.neighbour.objects {
			visit.touched[o.key()] = true
		}
	}
	contested := visit.usurped
	for _, o := range s.objects() {
		if foreign(before.objects[o.key()]) || foreign(after.objects[o.key()]) || visit.usurped && visit.touched[o.key()] {
			contested, s.unclaimed[o.key()] = true, true
		}
	}
	s.judge(c, m, end, raced, contested)
	if m.beside != nil {
		s.judge(*m.beside, m, besideEnd, raced, contested)
	}
	if c.verb == "plan" {
		s.verifyNoWrite(c, func(proxy.Request) bool { return true })
		return
	}
	if s.settled = end.code == 0 && !raced && len(visit.touched) == 0; end.code == 0 && !raced {
		// A run does not wait long to free its lock, and warns if it could not.
		s.verify(c, m.last && !strings.Contains(end.output, "it expires by itself"), before, after, visit.touched)
	}
	if m.again && s.settled {
		s.attempt(c, mishap{clean: true})
		s.verifyNoWrite(c, func(r proxy.Request) bool {
			return r.Verb == "create" && r.Resource == "secrets" || slices.ContainsFunc(c.wanted.objects, func(o object) bool { return o.name == r.Name })
		})
	}
}

// judge checks the exit code. Faults, edits and pauses are no excuse for a failure.
func (s *sequence) judge(c command, m mishap, end ending, raced, contested bool) {
	allowed := []int{lo.Ternary(c.wanted.broken, 1, 0)}
	allow := func(condition bool, text string, codes ...int) {
		if condition && strings.Contains(end.output, text) {
			allowed = append(allowed, codes...)
		}
	}
	allow(end.signalled, "", -1, 130)
	// A run may lose its lock to a stall. One with nothing to write takes
	// none, and a rival may delete what it waits for, or trim its target.
	allow(raced, "", 4)
	allow(raced, "has no revision", 2)
	allow(raced || contested, "it was deleted", 1)
	allow(contested && !m.last, "--adopt", 1, 2)
	// With the watch's past gone, nothing can tell how a Job that has expired ended.
	allow(!m.clean && (contested || s.lostAJobsPast(c.actor)), "before it was seen to finish", 1)
	if !slices.Contains(allowed, end.code) {
		s.breach("%s ended with %d, not one of %v", c, end.code, allowed)
	}
}

func (s *sequence) lostAJobsPast(a actor) bool {
	return slices.ContainsFunc(s.proxies[a].Requests(), func(r proxy.Request) bool {
		return r.Resource == "jobs" && r.Name != "" && r.Fault == proxy.WatchGone
	})
}

func (c command) String() string {
	return fmt.Sprintf("%s%s %v of version %d", when(c.actor != owner, string(c.actor)+"'s "), c.verb, c.flags, c.wanted.number)
}

// run runs planrun through its actor's proxy. It may be called on any goroutine.
//
// planrun gives a cluster seconds to answer for the first time. Where an overloaded
// machine takes longer, nothing has been written, and the run is started again.
func (s *sequence) run(c command, m mishap) ending {
	p := s.proxies[c.actor]
	for try := 1; ; try++ {
		end := s.runOnce(p, c, m)
		if try == 20 || !strings.Contains(end.output, "error: cannot reach the cluster") || len(p.Requests().Where(proxy.Match{Verb: proxy.Write})) > 0 {
			return end
		}
		s.totals.add(runs + ", repeated for a late first reply")
		p.Calm()
		time.Sleep(time.Duration(try) * time.Second)
	}
}

func (s *sequence) arguments(c command) []string {
	args := []string{c.verb, "-r", c.actor.release()}
	switch {
	case s.stacked(c):
		args = []string{"stack", c.verb, s.stack(c.wanted)}
	case c.verb != "apply" && c.verb != "plan":
	case s.form == asChart && c.actor != neighbour:
		args = append(args, s.chart(c.wanted))
	default:
		args = append(args, "-")
	}
	args = slices.Concat(args, c.flags, []string{"-n", s.namespace})
	if c.wanted.number != 0 {
		args = append(args, "--history-limit", strconv.Itoa(s.historyLimit))
	}
	if c.verb != "plan" {
		args = append(args, "--timeout", "3m", "--lock-timeout", "4m", "--skip-logs")
	}
	return args
}

func (s *sequence) intent(c command) invariant.Intent {
	var intent invariant.Intent
	if c.verb != "plan" {
		intent = c.wanted.intent(s.namespace)
	}
	if s.stacked(c) {
		intent.AfterPresent = lo.SliceToMap(intent.Wanted, func(id resource.ID) (resource.ID, []resource.ID) {
			return id, []resource.ID{baseOf(c.wanted).id(s.namespace)}
		})
	}
	intent.Adopt = slices.Contains(c.flags, "--adopt")
	for _, o := range s.objects() {
		if o.kind == "Secret" {
			intent.Secrets = append(intent.Secrets, o.password())
		}
		if o.holdsData() && c.verb != "uninstall" && !c.wanted.has(o.key()) {
			intent.Spared = append(intent.Spared, o.id(s.namespace))
		}
	}
	return intent
}

func (s *sequence) runOnce(p *proxy.Proxy, c command, m mishap) ending {
	args := s.arguments(c)
	p.ResetRequests()
	if !m.clean {
		p.SetChances(s.chances)
	}
	if m.killAt > 0 {
		args = append(args, "--lock-duration", "5s") // the next run waits it out
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	defer cancel()
	var output strings.Builder
	cmd := p.Command(ctx, s.binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.wanted.manifests()), &output, &output
	cmd.Env, cmd.WaitDelay = append(cmd.Env, s.env...), time.Minute

	var signalled atomic.Bool
	started, exited := make(chan struct{}), make(chan struct{})
	if m.killAt > 0 {
		p.Inject(m.rule(func(proxy.Request) {
			<-started
			signalled.Store(true)
			if m.gently {
				s.totals.add(interrupts)
				_ = cmd.Process.Signal(os.Interrupt)
				return
			}
			s.totals.add(kills)
			_ = cmd.Process.Kill()
			<-exited
		}))
	}
	checked := s.checks[c.actor.release()].Begin(s.intent(c))
	err := cmd.Start()
	if err == nil {
		close(started)
		err = cmd.Wait()
	}
	close(exited)
	if cmd.ProcessState == nil || ctx.Err() != nil {
		s.t.Errorf("%s did not end by itself: %v", cmd, err)
	}
	end := ending{code: cmd.ProcessState.ExitCode(), signalled: signalled.Load(), output: output.String()}
	// What a dead run had sent is still its own doing.
	testbed.Eventually(s.t, func() error {
		if open := p.Requests().Where(proxy.Match{Verb: proxy.Write, If: func(r proxy.Request) bool { return r.Open }}); len(open) > 0 {
			return fmt.Errorf("writes are open:\n%s", open)
		}
		return nil
	})
	checked.End(lo.Ternary(c.verb == "plan", invariant.Killed, end.outcome()))
	checked.Printed(end.output)
	s.totals.add(runs, runs+", "+cmp.Or(string(c.actor), c.verb))
	s.tell("$ %s # exit %d%s\n%s%s\n", c, end.code, when(end.signalled, fmt.Sprintf(", signalled at write %d, landed: %t", m.killAt, m.landed)),
		end.output, p.Requests().Where(proxy.Match{If: func(r proxy.Request) bool { return r.Writes() && !renews(r) || r.Fault != "" }}))
	return end
}

// rule strikes at a write. Renewals of the lock are not counted: they go by the clock.
func (m mishap) rule(strike func(proxy.Request)) proxy.Rule {
	rule := proxy.Rule{Match: proxy.Match{Verb: proxy.Write, Name: m.killOver, If: func(r proxy.Request) bool { return !renews(r) }}, Skip: m.killAt - 1, Times: 1}
	if m.landed {
		rule.After = strike
	} else {
		rule.Before = strike
	}
	return rule
}

func renews(r proxy.Request) bool { return r.Resource == "leases" && r.Verb == "update" }

func (e ending) outcome() invariant.Outcome {
	switch e.code {
	case 0:
		return invariant.Succeeded
	case -1, 4:
		return invariant.Killed
	}
	return invariant.Failed
}
