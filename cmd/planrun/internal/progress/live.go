package progress

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/readiness"
)

const (
	// chatty is the most objects for which each write still gets a line.
	chatty = 50
	// frameRows is the most rows of objects in a frame.
	frameRows = 16
	// eraseDown clears from the cursor's line to the end of the screen.
	eraseDown = "\r\x1b[J"
)

// live keeps a frame below the scrolling lines. Between draws the cursor rests
// on the frame's blank first line, not after its last: however a resize rewraps
// the frame, erasing from there down removes all of it and nothing else.
type live struct {
	board
	out      io.Writer
	style    text.Painter
	size     func() (columns, rows int)
	began    time.Time
	scrolled bytes.Buffer
	drawn    bool
}

func newLive(w io.Writer, style text.Painter, size func() (int, int), now time.Time) *live {
	return &live{out: w, style: style, size: size, began: now}
}

func (l *live) event(e deploy.Event) {
	for _, next := range l.take(e) {
		if !next.transient && (!next.routine || len(l.objects) <= chatty) {
			l.scrolled.WriteString(next.format(l.style) + "\n")
		}
	}
}

// tick draws no frame before there is a plan: until then a credential plugin may be using the terminal.
func (l *live) tick(now time.Time) {
	if l.plan == nil {
		l.draw(nil)
		return
	}
	columns, rows := l.size()
	l.draw(l.frame(now, columns, rows))
}

func (l *live) close() { l.draw(nil) }

// draw makes one write, so that nothing flickers.
func (l *live) draw(frame []string) {
	var screen bytes.Buffer
	if l.drawn {
		screen.WriteString(eraseDown)
	}
	_, _ = l.scrolled.WriteTo(&screen)
	if l.drawn = len(frame) > 0; l.drawn {
		fmt.Fprintf(&screen, "\n%s\x1b[%dA\r", strings.Join(frame, "\n"), len(frame))
	}
	if screen.Len() > 0 {
		_, _ = l.out.Write(screen.Bytes())
	}
}

// row is one object in a frame.
type row struct {
	mark, name, age, detail string
	markInk, textInk        text.Style
}

// frame leaves the last column free, where some terminals wrap early, and at
// least half of the screen to the scrolling lines, unless it lists releases.
func (l *live) frame(now time.Time, columns, rows int) []string {
	columns--
	frame := []string{l.bar(now, columns)}
	room := min(frameRows, rows/2-3)
	if room < 1 || columns < 24 {
		return frame
	}
	if l.members != nil {
		return append(frame, l.releaseRows(now, columns, rows-5)...)
	}
	active := l.active()
	blocked := l.blocked(active)
	// The blocked get a third of the rows, and whatever the active leave.
	shownActive := min(len(active), room-min(len(blocked), room/3))
	shownBlocked := min(len(blocked), room-shownActive)

	var shown []row
	for _, s := range active[:shownActive] {
		shown = append(shown, l.activeRow(s, now))
	}
	for _, b := range blocked[:shownBlocked] {
		shown = append(shown, row{mark: "·", name: l.name(b.step), detail: "waits for " + l.name(b.by), markInk: text.Dim, textInk: text.Dim})
	}
	frame = append(frame, l.layOut(shown, columns, room-len(shown))...)
	if more := leftOut(len(active)-shownActive, len(blocked)-shownBlocked); more != "" {
		frame = append(frame, l.style.Paint(text.Dim, text.Cut("  "+more, columns)))
	}
	return frame
}

// releaseRows gives a line for each release, on as much of the screen as that takes.
func (l *live) releaseRows(now time.Time, columns, room int) []string {
	releases, more := l.summaries(room)
	lines := l.layOut(lo.Map(releases, func(s summary, _ int) row {
		r := row{mark: "·", name: s.name, detail: cmp.Or(s.reason, s.state), markInk: text.Dim, textInk: text.Dim}
		switch s.standing {
		case running:
			r.mark, r.markInk, r.textInk, r.age = l.spinner(now), text.Cyan, text.Plain, wholeSeconds(now.Sub(s.started))
		case failed:
			r.mark, r.markInk, r.textInk, r.age = "✗", text.Red, text.Plain, wholeSeconds(s.last.Sub(s.started))
		case done:
			r.mark, r.markInk, r.age = "✓", text.Green, wholeSeconds(s.last.Sub(s.started))
		}
		return r
	}), columns, 0)
	if more != "" {
		lines = append(lines, l.style.Paint(text.Dim, text.Cut("  "+more, columns)))
	}
	return lines
}

func (l *live) spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[int(max(0, now.Sub(l.began))/tick)%len(frames)])
}

func (l *live) activeRow(s *step, now time.Time) row {
	state, reason := s.doing()
	r := row{
		mark: l.spinner(now), markInk: text.Cyan,
		name: l.name(s), age: wholeSeconds(now.Sub(s.started)), detail: reason,
	}
	if reason == "" {
		r.detail = state
	}
	if state == string(readiness.Failed) {
		r.mark, r.markInk = "✗", text.Red
	}
	return r
}

// layOut gives a reason that does not fit beside its name a line of its own, while spare lines last.
func (l *live) layOut(rows []row, columns, spare int) (lines []string) {
	names, ages := 0, 3
	for _, r := range rows {
		names, ages = max(names, text.Width(r.name)), max(ages, len(r.age))
	}
	names = min(names, columns*2/5)
	for _, r := range rows {
		mark := l.style.Paint(r.markInk, r.mark) + " "
		lead := text.Cut(fmt.Sprintf("%s %*s  ", text.Pad(text.CutMiddle(r.name, names), names), ages, r.age), columns-2)
		room := columns - 2 - text.Width(lead)
		if r.age != "" && text.Width(r.detail) > room && spare > 0 {
			spare--
			lines = append(lines, mark+strings.TrimRight(lead, " "), "    "+text.CutReason(r.detail, columns-4))
			continue
		}
		lines = append(lines, mark+l.style.Paint(r.textInk, lead+text.CutReason(r.detail, room)))
	}
	return lines
}

func (l *live) bar(now time.Time, columns int) string {
	done, total := l.finished(), max(1, l.progress.Total)
	caption := fmt.Sprintf("%d/%d steps  %s", done, l.progress.Total, wholeSeconds(now.Sub(l.began)))
	color := text.Green
	if l.progress.Failed > 0 {
		caption += fmt.Sprintf("  %d failed", l.progress.Failed)
	}
	if l.progress.State == readiness.Failed || l.role == deploy.RoleFailure {
		color = text.Red
	}
	length := min(30, columns-len(caption)-1)
	if length < 5 {
		return text.Cut(caption, columns)
	}
	full := min(length, length*done/total)
	return l.style.Paint(color, strings.Repeat("█", full)) + l.style.Paint(text.Dim, strings.Repeat("░", length-full)) + " " + caption
}

func wholeSeconds(d time.Duration) string { return max(0, d).Truncate(time.Second).String() }
