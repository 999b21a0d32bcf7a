package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// maxRows bounds the timeline's rows. Many releases share five times as many.
const maxRows = 400

// pageRun is how a run went as a whole.
type pageRun struct {
	Outcome plan.Outcome
	// Started and Ended span the run, its failure plan and its rollback.
	Started, Ended time.Time
	// Epilogue says how the rollback ended, if there was one.
	Epilogue string
}

// report is the parts that a page has only for a run.
type report struct {
	pageRun
	Start, Took          string
	Faults               []fault
	Path                 []row
	Lanes                []lane
	Ticks                []tick
	Sequels              []sequel
	RowsLeft, FaultsLeft int
}

// lane is the timeline of one release. Head sums it up, if the plan has many.
type lane struct {
	Head *row
	Rows []row
}

// sequel lists the nodes of a failure plan or a rollback.
type sequel struct {
	Name string
	Rows []row
}

// row is a node on the timeline.
type row struct {
	Node int
	// Label is the node's whole name; the timeline shows Lead faintly, and then Name.
	Label, Lead, Name string
	Status, Took      string
	Outcome           plan.Outcome
	Critical          bool
	Bars              []bar
	start             time.Time
	took              time.Duration
}

// bar and tick are placed in per cent of the run.
type bar struct{ Class, X, Width, Title string }
type tick struct{ X, Label string }

func reportOf(run pageRun, whole *diagram.Graph, d *data) *report {
	r := &report{pageRun: run}
	if !run.Started.IsZero() {
		r.Start, r.Took = run.Started.UTC().Format("2006-01-02 15:04:05 UTC"), text.Precise(run.Ended.Sub(run.Started))
	}
	scale := axis{run.Started, max(run.Ended.Sub(run.Started), time.Millisecond)}
	r.Ticks = scale.ticks()
	r.addLane(nil, whole, d, scale, maxRows)
	for i := range whole.Nodes {
		if n := &whole.Nodes[i]; n.Role == diagram.Release {
			head := rowOf(whole, n, d, scale)
			head.Lead, head.Name, head.Bars = "", n.Part.Release, nil
			if !head.start.IsZero() {
				head.Bars = []bar{scale.bar(string(n.Outcome), head.start, head.start.Add(head.took), head.Status)}
			}
			r.addLane(&head, n.Part, d, scale, min(maxRows, max(10, 5*maxRows/len(whole.Parts))))
		}
	}
	slices.SortStableFunc(r.Path, byStart)
	// What never ran goes last.
	byRun := func(a, b row) int {
		return cmp.Or(cmp.Compare(min(len(b.Bars), 1), min(len(a.Bars), 1)), byStart(a, b))
	}
	for _, s := range r.Sequels {
		slices.SortStableFunc(s.Rows, byRun)
	}
	slices.SortStableFunc(r.Sequels, func(a, b sequel) int { return byRun(a.Rows[0], b.Rows[0]) })
	r.findFaults(whole, d)
	return r
}

func byStart(a, b row) int { return a.start.Compare(b.start) }

// addLane keeps up to limit rows: failures, the critical path, and then the longest.
func (r *report) addLane(head *row, g *diagram.Graph, d *data, scale axis, limit int) {
	var rows []row
	for _, n := range slices.Concat(lo.ToSlicePtr(g.Nodes), lo.ToSlicePtr(g.Bookkeeping)) {
		if n.Barrier() || n.Role == diagram.Release || n.Outside != "" {
			continue
		}
		line := rowOf(g, n, d, scale)
		if name := d.Nodes[line.Node].Sequel; name != "" {
			line.Lead = name + ": " + line.Lead
			if n.Verb != string(plan.Unchanged) || n.Outcome != plan.Succeeded {
				r.addToSequel(name, line)
			}
		}
		if len(line.Bars) > 0 {
			rows = append(rows, line)
		}
		if line.Critical && (n.Role == diagram.Object || line.took > scale.length/50) {
			r.Path = append(r.Path, line)
		}
	}
	if len(rows) > limit {
		urgency := func(r row) int { return slices.Index([]bool{r.Outcome == plan.Failed, r.Critical, true}, true) }
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(urgency(a)-urgency(b), cmp.Compare(b.took, a.took)) })
		r.RowsLeft, rows = r.RowsLeft+len(rows)-limit, rows[:limit]
	}
	if slices.SortStableFunc(rows, byStart); head != nil || len(rows) > 0 {
		r.Lanes = append(r.Lanes, lane{head, rows})
	}
}

func (r *report) addToSequel(name string, line row) {
	at := slices.IndexFunc(r.Sequels, func(s sequel) bool { return s.Name == name })
	if at < 0 {
		at, r.Sequels = len(r.Sequels), append(r.Sequels, sequel{Name: name})
	}
	r.Sequels[at].Rows = append(r.Sequels[at].Rows, line)
}

func rowOf(g *diagram.Graph, n *diagram.Node, d *data, scale axis) row {
	start, end := n.Span()
	line := row{
		Node: d.ids[n], Label: d.Nodes[d.ids[n]].name(), Lead: strings.TrimSuffix(n.Label(), n.Name), Name: n.Name,
		Status: g.Status(n), Outcome: n.Outcome, Critical: n.Critical, start: start, took: end.Sub(start),
	}
	if !start.IsZero() {
		line.Took = text.Precise(line.took)
	}
	for _, s := range n.Steps {
		if s.Ran.Started.IsZero() || s.Ran.Unneeded {
			continue
		}
		if queued := s.Ran.Started.Sub(s.Ran.Queued); !s.Ran.Queued.IsZero() && queued > scale.length/500 {
			line.Bars = append(line.Bars, scale.bar("queued", s.Ran.Queued, s.Ran.Started, "queued for "+text.Precise(queued)))
		}
		class := string(s.Ran.Outcome)
		if s.Waits {
			class += " wait"
		}
		line.Bars = append(line.Bars, scale.bar(class, s.Ran.Started, s.Ran.Ended, d.describe(g, s)))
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
