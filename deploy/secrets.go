package deploy

import (
	"sync"
	"sync/atomic"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// secrets knows the values that no text of a call may show. It is a [kube.Secrets].
type secrets struct {
	scrubber atomic.Pointer[redact.Scrubber]

	mu sync.Mutex
	// earlier holds the records whose values are not known yet: parsing them is costly, and seldom needed.
	earlier []*release.Record
}

// hide adds the secret values of resources.
func (s *secrets) hide(resources []resource.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scrubber.Store(s.scrubber.Load().With(redact.NewScrubber(resources)))
}

// recallFrom gives the records that Recall reads.
func (s *secrets) recallFrom(records []*release.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.earlier = append(s.earlier, records...)
}

func (s *secrets) Recall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range s.earlier {
		// What cannot be parsed has had its warning.
		stored, _ := record.Resources()
		s.scrubber.Store(s.scrubber.Load().With(redact.NewScrubber(stored)))
	}
	s.earlier = nil
}

func (s *secrets) Scrub(text string) string { return s.scrubber.Load().Scrub(text) }

func (s *secrets) Clean(text string) string { return redact.Text(s.Scrub(text)) }
