// Package progress shows a run while it goes on: redrawn in place on a terminal,
// as plain lines in a CI log, or as one JSON event a line.
package progress

import (
	"io"
	"sync"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
)

// tick is how often buffered output is written, and the live view redrawn.
const tick = 100 * time.Millisecond

// painter is one way to show a run. It has no clock, lock or goroutine, and it
// drops write errors: a deploy must outlive the pipe that it reports to.
type painter interface {
	event(deploy.Event)
	tick(now time.Time)
	close()
}

// View shows the events of one run. It is safe for concurrent use.
type View struct {
	mu      sync.Mutex
	painter painter
	closed  bool
	warned  map[string]bool
	stop    chan struct{}
}

// Plain writes a line for each change, and at each interval a table of what is
// unfinished, if that has changed. An interval of 0 means no table.
func Plain(w io.Writer, style text.Painter, interval time.Duration) *View {
	return start(newPlain(w, style, interval, time.Now()))
}

// Live redraws what is running and waiting, below the lines that scroll.
func Live(w io.Writer, style text.Painter, size func() (columns, rows int)) *View {
	return start(newLive(w, style, size, time.Now()))
}

// JSON writes one event a line.
func JSON(w io.Writer) *View { return start(newStream(w)) }

func start(p painter) *View {
	v := &View{painter: p, warned: map[string]bool{}, stop: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				v.paint(func() { p.tick(time.Now()) })
			case <-v.stop:
				return
			}
		}
	}()
	return v
}

func (v *View) paint(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.closed {
		f()
	}
}

// Event shows an event of the run.
func (v *View) Event(e deploy.Event) {
	v.paint(func() {
		if e.Type == deploy.EventWarning {
			v.warned[e.Message] = true
			v.warned[about(e)] = true
		}
		v.painter.event(e)
	})
}

// Warn shows a warning, unless an event has shown it already.
func (v *View) Warn(message string) {
	v.paint(func() {
		if !v.warned[message] {
			v.warned[message] = true
			v.painter.event(deploy.Event{Time: time.Now(), Type: deploy.EventWarning, Message: message})
		}
	})
}

// Notice shows a message of the CLI's own, without waiting for the next tick.
func (v *View) Notice(message string) {
	v.paint(func() {
		v.painter.event(deploy.Event{Time: time.Now(), Type: deploy.EventNotice, Message: message})
		v.painter.tick(time.Now())
	})
}

// Close writes what is buffered and removes the live view. Nothing is written after it.
func (v *View) Close() {
	v.paint(func() {
		v.painter.close()
		v.closed = true
		close(v.stop)
	})
}
