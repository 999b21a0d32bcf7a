package progress

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
)

// member is one release of a plan for many.
type member struct {
	name         string
	total, ended int
	writes       bool
	// started is when its first step began, and last when its latest ended.
	started, last time.Time
	// worst is the outcome of its steps so far, and failure says what failed.
	worst   plan.Outcome
	failure string
	// needs lists the steps of other releases that its own wait for.
	needs []*step
}

// standing is how far a release has come. The lower, the more it matters to whoever watches.
type standing int

const (
	failed standing = iota
	running
	waiting
	stopped
	done
)

// findMembers gives each step its release, and each release what it needs of the others.
func (b *board) findMembers() {
	byTarget := map[string]*member{}
	for _, part := range b.plan.Parts {
		m := &member{name: redact.Text(path.Join(part.Cluster, part.Release.Name)), worst: plan.Succeeded}
		byTarget[part.Target().String()], b.members = m, append(b.members, m)
	}
	for i := range b.steps {
		s := &b.steps[i]
		if s.member = byTarget[s.op.Target.String()]; s.member != nil {
			s.member.total++
			s.member.writes = s.member.writes || !s.op.Kind.Waits()
		}
	}
	for _, e := range b.plan.Edges {
		if from, to := b.step(e.From), b.step(e.To); from != nil && to != nil && to.member != nil && from.member != to.member {
			to.member.needs = append(to.member.needs, from)
		}
	}
}

// end counts a step's ending, and gives the release's own line once all of them have succeeded.
func (m *member) end(e deploy.Event, ending line) line {
	m.ended, m.last = m.ended+1, e.Time
	if e.Outcome == plan.Failed && m.worst != plan.Failed {
		m.worst, m.failure = plan.Failed, redact.Text(ending.text)
	} else if m.worst == plan.Succeeded {
		m.worst = e.Outcome
	}
	if m.standing() != done {
		return line{}
	}
	return line{label: m.verdict(), ink: text.Green, text: "release " + m.name + " (" + text.Duration(m.last.Sub(m.started)) + ")", routine: !m.writes}
}

func (m *member) verdict() string { return lo.Ternary(m.writes, "done", "unchanged") }

func (m *member) standing() standing {
	switch {
	case m.worst == plan.Failed:
		return failed
	case m.worst != plan.Succeeded:
		return stopped
	case m.ended == m.total:
		return done
	case m.started.IsZero():
		return waiting
	}
	return running
}

// summary is one release in a frame or a status table.
type summary struct {
	*member
	standing      standing
	state, reason string
}

// summaries gives a line for each release, in the plan's order. If there are more
// than limit, those that matter least are left out, and more says how many.
func (b *board) summaries(limit int) (all []summary, more string) {
	oldest := map[*member]*step{}
	for _, s := range slices.Backward(b.active()) {
		oldest[s.member] = s
	}
	for _, m := range b.members {
		s := summary{member: m, standing: m.standing()}
		switch step := oldest[m]; {
		case s.standing == failed:
			s.state, s.reason = "failed", m.failure
		case s.standing == stopped:
			s.state, s.reason = string(m.worst), lo.Ternary(m.started.IsZero(), "not started", "stopped")
		case s.standing == done:
			s.state = m.verdict()
		case step != nil:
			state, reason := step.doing()
			s.standing, s.state, s.reason = running, fmt.Sprintf("%d/%d steps", m.ended, m.total), b.name(step)+": "+cmp.Or(reason, state)
		default:
			s.standing, s.state, s.reason = waiting, "blocked", m.awaited()
		}
		all = append(all, s)
	}
	if len(all) <= limit {
		return all, ""
	}
	ranked := slices.SortedStableFunc(slices.Values(all), func(x, y summary) int { return cmp.Compare(x.standing, y.standing) })
	left := ranked[max(limit, 0):]
	counts := lo.CountValuesBy(left, func(s summary) standing { return s.standing })
	more = "and " + strings.Join(lo.FilterMap([]string{"failed", "running", "blocked", "stopped", "done"}, func(word string, s int) (string, bool) {
		return fmt.Sprintf("%d more %s", counts[standing(s)], word), counts[standing(s)] > 0
	}), ", ")
	return lo.Without(all, left...), more
}

func (m *member) awaited() string {
	names := lo.Uniq(lo.FilterMap(m.needs, func(s *step, _ int) (string, bool) {
		if s.member == nil {
			return redact.Text(s.op.String()), !s.ended
		}
		return s.member.name, !s.ended
	}))
	if len(names) == 0 {
		return ""
	}
	return "waits for " + strings.Join(names, ", ")
}
