package api

import (
	"context"
	"sync"
	"time"
)

const (
	narrowestWindow = 2
	// narrowInterval makes one burst of refusals count as one signal.
	narrowInterval = 250 * time.Millisecond
)

// window bounds the requests in flight, as TCP does its segments: it is open
// until the server answers 429, halves then, and widens with each success.
// Priority and fairness sheds load by concurrency, so that is what gives way.
type window struct {
	mu       sync.Mutex
	inFlight int
	limit    float64 // 0 while open
	narrowed time.Time
	freed    chan struct{}
}

func (w *window) enter(ctx context.Context) error {
	for {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		w.mu.Lock()
		if w.limit == 0 || w.inFlight < int(w.limit) {
			w.inFlight++
			w.mu.Unlock()
			return nil
		}
		if w.freed == nil {
			w.freed = make(chan struct{})
		}
		freed := w.freed
		w.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
}

func (w *window) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight--
	if w.freed != nil {
		close(w.freed)
		w.freed = nil
	}
}

func (w *window) narrow() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.narrowed) >= narrowInterval {
		w.narrowed = time.Now()
		w.limit = max(narrowestWindow, float64(w.inFlight)/2)
	}
}

func (w *window) widen() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.limit > 0 {
		w.limit += 1 / w.limit
	}
}
