package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

const maxRows, maxFaults = 400, 50

// Run is the part of a page that tells how a run went.
type Run struct {
	Outcome              plan.Outcome
	Started              string
	Faults               []fault
	Path                 []row
	Rows                 []row
	Ticks                []tick
	Failure              []row
	RowsLeft, FaultsLeft int
}

type fault struct {
	Label, Source string
	Outcome       plan.Outcome
	Lines         []string
	Blocked       string
}

// row is a node on the timeline.
type row struct {
	Label, Status, Took string
	Outcome             plan.Outcome
	Critical            bool
	Bars                []bar
	start               time.Time
	took                time.Duration
}

// bar and tick are placed in per cent of the run.
type bar struct{ Class, X, Width, Title string }
type tick struct{ X, Label string }

// RunOf tells a run from its graph, which is unfolded and has the failure plan in it.
func RunOf(g *diagram.Graph, r plan.Report, outcome plan.Outcome) *Run {
	run := &Run{Outcome: outcome}
	start, end := r.Result.Started, r.Result.Ended
	if r.FailureResult != nil && r.FailureResult.Ended.After(end) {
		end = r.FailureResult.Ended
	}
	if !start.IsZero() {
		run.Started = start.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	scale := axis{start, max(end.Sub(start), time.Millisecond)}
	run.Ticks = scale.ticks()
	for i := range g.Nodes {
		n := &g.Nodes[i]
		if n.Barrier() {
			continue
		}
		line := rowOf(g, n, scale)
		if g.Sections[n.Section].Failure {
			run.Failure = append(run.Failure, line)
			line.Label = "failure plan: " + line.Label
		}
		if len(line.Bars) > 0 {
			run.Rows = append(run.Rows, line)
		}
	}
	run.trimRows()
	for _, line := range run.Rows {
		if line.Critical {
			run.Path = append(run.Path, line)
		}
	}
	run.findFaults(g)
	return run
}

// trimRows keeps the rows that matter most, in the order in which they began.
func (run *Run) trimRows() {
	if len(run.Rows) > maxRows {
		urgency := func(r row) int {
			return slices.Index([]bool{r.Outcome == plan.Failed, r.Critical, true}, true)
		}
		slices.SortStableFunc(run.Rows, func(a, b row) int { return cmp.Or(urgency(a)-urgency(b), cmp.Compare(b.took, a.took)) })
		run.RowsLeft, run.Rows = len(run.Rows)-maxRows, run.Rows[:maxRows]
	}
	slices.SortStableFunc(run.Rows, func(a, b row) int { return a.start.Compare(b.start) })
}

func rowOf(g *diagram.Graph, n *diagram.Node, scale axis) row {
	start, end := n.Span()
	line := row{Label: n.Label(), Status: g.Status(n), Outcome: n.Outcome, Critical: n.Critical, start: start, took: end.Sub(start)}
	if !start.IsZero() {
		line.Took = text.Precise(line.took)
	}
	for _, s := range n.Steps {
		if s.Ran.Started.IsZero() {
			continue
		}
		if queued := s.Ran.Started.Sub(s.Ran.Queued); !s.Ran.Queued.IsZero() && queued > scale.length/500 {
			line.Bars = append(line.Bars, scale.bar("queued", s.Ran.Queued, s.Ran.Started, "queued for "+text.Precise(queued)))
		}
		class := string(s.Ran.Outcome)
		if s.Waits {
			class += " wait"
		}
		line.Bars = append(line.Bars, scale.bar(class, s.Ran.Started, s.Ran.Ended, describe(g, s)))
	}
	return line
}

// axis is the stretch of time that the timeline shows.
type axis struct {
	start  time.Time
	length time.Duration
}

func (a axis) share(d time.Duration) string {
	return fmt.Sprintf("%.2f%%", 100*float64(d)/float64(a.length))
}

// bar keeps even the shortest step wide enough to see.
func (a axis) bar(class string, from, to time.Time, title string) bar {
	least := a.length / 300
	return bar{class, a.share(min(from.Sub(a.start), a.length-least)), a.share(max(to.Sub(from), least)), title}
}

func (a axis) ticks() (ticks []tick) {
	step := time.Millisecond
	for i := 0; a.length/step > 8; i++ {
		step = step * []time.Duration{4, 5, 4}[i%3] / 2
	}
	for at := step; at < a.length-step/3; at += step {
		ticks = append(ticks, tick{a.share(at), at.String()})
	}
	return ticks
}
