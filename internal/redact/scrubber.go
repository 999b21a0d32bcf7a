package redact

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Scrubber hides the secret values of a set of resources wherever they appear in
// text. It is safe for concurrent use, and a nil one hides nothing.
type Scrubber struct {
	subjects []subject
	once     sync.Once
	// needles are sorted, so that a look-up costs the logarithm of their number.
	needles []string
	// starts has a bit for each pair of bytes that begins a needle.
	starts []uint64
}

// Resource is an object, which may be nil, with what its [Policy] hides.
type Resource interface {
	Hidden() (object *unstructured.Unstructured, all bool, paths []string)
}

// NewScrubber keeps those of the resources that hold secrets. Their values are
// not indexed until the first call of Scrub.
func NewScrubber[R Resource](resources []R) *Scrubber {
	s := &Scrubber{}
	for i := range resources {
		var next subject
		if next.object, next.all, next.paths = resources[i].Hidden(); next.hasSecrets() {
			s.subjects = append(s.subjects, next)
		}
	}
	return s
}

// With returns a scrubber that also hides what other does.
func (s *Scrubber) With(other *Scrubber) *Scrubber {
	if s == nil {
		return other
	}
	return &Scrubber{subjects: slices.Concat(s.subjects, other.subjects)}
}

// Scrub replaces with [Placeholder] the values of Secrets and sensitive paths:
// plain, in base64, escaped as by Go or JSON, and each of their lines. A value of
// fewer than four bytes is replaced only in quotes, so that messages stay readable.
func (s *Scrubber) Scrub(text string) string {
	if s == nil || text == "" {
		return text
	}
	s.once.Do(s.index)
	if len(s.needles) == 0 {
		return text
	}
	var out strings.Builder
	done := 0 // all before it is written or hidden
	for i := range len(text) - 1 {
		if word, bit := startOf(text[i:]); s.starts[word]&bit == 0 {
			continue
		}
		// Looking inside a match too catches values that overlap.
		end := i + s.longestPrefix(text[i:])
		if end == i || end <= done {
			continue
		}
		if i >= done {
			out.WriteString(text[done:i])
			out.WriteString(Placeholder)
		}
		done = end
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func (s *Scrubber) index() {
	found := needles{}
	for _, subject := range s.subjects {
		found.addSubject(subject)
	}
	if len(found) == 0 {
		return
	}
	s.needles, s.starts = slices.Sorted(maps.Keys(found)), make([]uint64, 1<<16/64)
	for _, needle := range s.needles {
		word, bit := startOf(needle)
		s.starts[word] |= bit
	}
}

func startOf(text string) (word int, bit uint64) {
	pair := int(text[0])<<8 | int(text[1])
	return pair / 64, 1 << (pair % 64)
}

// longestPrefix returns the length of the longest needle that text starts with.
func (s *Scrubber) longestPrefix(text string) int {
	for text != "" {
		i, exact := slices.BinarySearch(s.needles, text)
		if exact {
			return len(text)
		}
		if i == 0 {
			break
		}
		// Any needle that begins text also begins the needle just below text.
		below, shared := s.needles[i-1], 0
		if strings.HasPrefix(text, below) {
			return len(below)
		}
		for below[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
	}
	return 0
}
