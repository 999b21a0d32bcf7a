package runner

import (
	"sync/atomic"
	"time"
)

// handover covers the gap between one operation's end and its successor's start.
const handover = 200 * time.Millisecond

// activity counts the operations that fail mode at-end waits for.
type activity struct {
	running atomic.Int64
	ended   atomic.Int64 // Unix nanoseconds
}

func (a *activity) enter() (done func()) {
	a.running.Add(1)
	return func() {
		a.ended.Store(time.Now().UnixNano())
		a.running.Add(-1)
	}
}

func (a *activity) busy() bool {
	return a.running.Load() > 0 || time.Since(time.Unix(0, a.ended.Load())) < handover
}
