package progress

import (
	"bufio"
	"io"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/readiness"
)

// stream writes one JSON event a line.
type stream struct {
	out      *bufio.Writer
	progress deploy.Progress
}

func newStream(w io.Writer) *stream {
	return &stream{out: bufio.NewWriterSize(w, 64<<10), progress: deploy.Progress{State: readiness.Progressing}}
}

func (s *stream) event(e deploy.Event) {
	// The CLI's own warnings and notices do not know the progress.
	if e.Progress.State == "" {
		e.Progress = s.progress
	}
	s.progress = e.Progress
	// Flushing early keeps lines whole for a reader that follows the file.
	if s.out.Available() < 8<<10 {
		s.close()
	}
	_ = text.WriteJSON(s.out, e, "")
}

func (s *stream) tick(time.Time) { s.close() }

func (s *stream) close() { _ = s.out.Flush() }
