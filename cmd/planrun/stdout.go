package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// errOutput marks a result that did not reach standard output.
var errOutput = errors.New("cannot write to standard output")

// outputFile is a stream that may be a terminal.
type outputFile interface {
	io.Writer
	Fd() uintptr
}

// resultWriter is standard output. It remembers its first error, so that a run
// can outlive a full disk or a closed pipe and the command still not exit 0.
type resultWriter struct {
	file *os.File
	mu   sync.Mutex
	err  error
}

func (w *resultWriter) Fd() uintptr { return w.file.Fd() }

// Write refuses all that follows a failed write, which would leave a gap in the result.
func (w *resultWriter) Write(data []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		if n, err = w.file.Write(data); err != nil {
			w.err = fmt.Errorf("%w: %w", errOutput, errors.Unwrap(err))
		}
	}
	return n, w.err
}

func (w *resultWriter) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}
