package soak_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// command is a command line, and the version that it is to leave: none for an uninstall.
type command struct {
	args   []string
	wanted version
	// choice picks a rollback's target.
	choice int
}

func apply(v version) command { return command{args: []string{"apply", "-"}, wanted: v} }

// mishap is what befalls a run beside the proxy's faults.
type mishap struct {
	// killAt is the number of the write at which the run is killed: after the
	// server's answer if landed is set, and else as the write is on its way.
	// gently sends an interrupt instead.
	killAt         int
	landed, gently bool
	// rival starts after the run has made rivalAt requests.
	rival   *command
	rivalAt int
	// clean spares the run the proxy's faults too.
	clean bool
}

// ending is how a run ended. Its code is -1 if a signal ended it.
type ending struct {
	code      int
	signalled bool
	output    string
}

// attempt runs a command once, and judges how it ends.
func (s *sequence) attempt(c command, m mishap) {
	if c.args[0] == "rollback" {
		var ok bool
		if c, ok = s.target(c); !ok {
			return
		}
	}
	var rival sync.WaitGroup
	var rivalEnd ending
	startRival := sync.OnceFunc(func() {})
	s.front.Calm()
	if m.rival != nil {
		startRival = sync.OnceFunc(func() {
			s.totals.add(rivals)
			rival.Go(func() { rivalEnd = s.run(s.side, *m.rival, mishap{}) })
		})
		// It only counts: a rule that struck would displace the kill.
		var requests atomic.Int64
		s.front.Inject(proxy.Rule{Match: proxy.Match{If: func(proxy.Request) bool {
			if requests.Add(1) > int64(m.rivalAt) {
				startRival()
			}
			return false
		}}})
	}
	end := s.run(s.front, c, m)
	startRival()
	rival.Wait()

	s.judge(c, m, end)
	if m.rival != nil {
		s.judge(*m.rival, m, rivalEnd)
	} else if end.code == 0 {
		s.verify(c, m.clean)
	}
}

// judge checks the exit code. Faults alone are no excuse for a failure.
func (s *sequence) judge(c command, m mishap, end ending) {
	allowed := []int{0}
	if c.wanted.broken {
		allowed = []int{1}
	}
	if end.signalled {
		allowed = append(allowed, -1, 130)
	}
	if m.rival != nil {
		// A run may lose its lock to a stall. One with nothing to write takes
		// none, and a rival may delete what it waits for, or trim its target.
		allowed = append(allowed, 4)
		if strings.Contains(end.output, "it was deleted") {
			allowed = append(allowed, 1)
		}
		if strings.Contains(end.output, "has no revision") {
			allowed = append(allowed, 2)
		}
	}
	// With the watch's past gone, nothing can tell how a Job that has expired ended.
	if !m.clean && strings.Contains(end.output, "before it was seen to finish") && s.lostAJobsPast() {
		allowed = append(allowed, 1)
	}
	if !slices.Contains(allowed, end.code) {
		s.breach("planrun %s ended with %d, not one of %v", strings.Join(c.args, " "), end.code, allowed)
	}
}

func (s *sequence) lostAJobsPast() bool {
	return slices.ContainsFunc(slices.Concat(s.front.Requests(), s.side.Requests()), func(r proxy.Request) bool {
		return r.Resource == "jobs" && r.Name != "" && r.Fault == proxy.WatchGone
	})
}

// run runs planrun through a proxy. It may be called on any goroutine.
//
// planrun gives a cluster seconds to answer for the first time. Where an overloaded
// machine takes longer, nothing has been written, and the run is started again.
func (s *sequence) run(p *proxy.Proxy, c command, m mishap) ending {
	for try := 1; ; try++ {
		end := s.runOnce(p, c, m)
		if try == 5 || !strings.HasPrefix(end.output, "error: cannot reach the cluster") || len(p.Requests().Where(proxy.Match{Verb: proxy.Write})) > 0 {
			return end
		}
		s.totals.add(runs + ", repeated for a late first reply")
		p.Calm()
	}
}

func (s *sequence) runOnce(p *proxy.Proxy, c command, m mishap) ending {
	args := slices.Concat(c.args, []string{"-r", releaseName, "-n", s.namespace, "--timeout", "3m", "--lock-timeout", "4m", "--skip-logs"})
	if c.wanted.number != 0 {
		args = append(args, "--history-limit", strconv.Itoa(s.historyLimit))
	}
	p.ResetRequests()
	if !m.clean {
		args = append(args, "--lock-duration", "2s")
		p.SetChances(s.chances)
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	defer cancel()
	var output strings.Builder
	cmd := p.Command(ctx, s.binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.wanted.manifests()), &output, &output
	cmd.WaitDelay = time.Minute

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
	checked := s.check.Begin(c.wanted.intent(s.namespace))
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
	checked.End(end.outcome())
	s.totals.add(runs, runs+", "+c.args[0])
	s.tell("$ planrun %s # version %d, %+v, rival: %t, exit %d\n%s%s\n", strings.Join(c.args, " "), c.wanted.number, m, p == s.side, end.code,
		end.output, p.Requests().Where(proxy.Match{If: func(r proxy.Request) bool { return r.Writes() && !renews(r) || r.Fault != "" }}))
	return end
}

// rule strikes at a write. Renewals of the lock are not counted: they go by the clock.
func (m mishap) rule(strike func(proxy.Request)) proxy.Rule {
	rule := proxy.Rule{Match: proxy.Match{Verb: proxy.Write, If: func(r proxy.Request) bool { return !renews(r) }}, Skip: m.killAt - 1, Times: 1}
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
