package progress

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
)

// The most rows of each sort in a status table.
const (
	tableActive   = 20
	tableBlocked  = 10
	tableReleases = 60
)

// plain writes lines that are never taken back, for a log.
type plain struct {
	board
	out      *bufio.Writer
	style    text.Painter
	began    time.Time
	interval time.Duration
	due      time.Time
	table    []string
}

func newPlain(w io.Writer, style text.Painter, interval time.Duration, now time.Time) *plain {
	return &plain{out: bufio.NewWriterSize(w, 64<<10), style: style, began: now, interval: interval, due: now.Add(interval)}
}

func (p *plain) event(e deploy.Event) {
	for _, l := range p.take(e) {
		p.print(e.Time, l.format(p.style))
	}
}

func (p *plain) print(at time.Time, s string) {
	_, _ = fmt.Fprintf(p.out, "%6s %s\n", text.Duration(at.Sub(p.began)), s)
}

func (p *plain) tick(now time.Time) {
	if p.interval > 0 && p.plan != nil && !now.Before(p.due) {
		p.due = now.Add(p.interval)
		if table := p.status(); table != nil && !slices.Equal(table, p.table) {
			p.table = table
			p.print(now, table[0])
			for _, row := range table[1:] {
				_, _ = fmt.Fprintf(p.out, "%9s%s\n", "", row)
			}
		}
	}
	p.close()
}

func (p *plain) close() { _ = p.out.Flush() }

// status holds no times, so that an unchanged table is the same text.
func (p *plain) status() []string {
	active := p.active()
	if len(active) == 0 {
		return nil
	}
	rows, more := p.objectRows(active)
	if p.members != nil {
		var releases []summary
		releases, more = p.summaries(tableReleases)
		rows = [][]string{{"RELEASE", "STATE", "REASON"}}
		for _, s := range releases {
			rows = append(rows, []string{s.name, s.state, s.reason})
		}
	}
	title := line{label: "status", ink: text.Bold, text: fmt.Sprintf("%d of %d steps done", p.finished(), p.progress.Total)}
	return lo.Compact(slices.Concat([]string{title.format(p.style)}, text.Table(rows), []string{more}))
}

func (p *plain) objectRows(active []*step) (rows [][]string, more string) {
	blocked := p.blocked(active)
	rows = [][]string{{"RESOURCE", "STATE", "REASON"}}
	for _, s := range active[:min(len(active), tableActive)] {
		state, reason := s.doing()
		rows = append(rows, []string{p.name(s), state, reason})
	}
	for _, b := range blocked[:min(len(blocked), tableBlocked)] {
		rows = append(rows, []string{p.name(b.step), "blocked", "waits for " + p.name(b.by)})
	}
	return rows, leftOut(len(active)-tableActive, len(blocked)-tableBlocked)
}

func (b *board) finished() int {
	return b.progress.Succeeded + b.progress.Failed + b.progress.Cancelled + b.progress.Skipped
}

func leftOut(active, blocked int) string {
	switch {
	case active > 0 && blocked > 0:
		return fmt.Sprintf("and %d more running, %d more blocked", active, blocked)
	case active > 0:
		return fmt.Sprintf("and %d more running", active)
	case blocked > 0:
		return fmt.Sprintf("and %d more blocked", blocked)
	}
	return ""
}
