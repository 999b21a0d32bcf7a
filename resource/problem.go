package resource

import (
	"errors"
	"strings"
)

// ErrInvalid matches, with [errors.Is], every error that means "the input or
// the request is wrong, and nothing was written".
var ErrInvalid = errors.New("invalid input")

// Problem is one thing wrong with the input. Message never holds a Secret's value.
type Problem struct {
	Source  Source `json:"source,omitzero"`
	Object  ID     `json:"object,omitzero"`
	Message string `json:"message"`
}

// String gives "file:line: Kind ns/name: message", without the parts that are not known.
func (p Problem) String() string {
	text := p.Message
	if p.Object.Kind != "" {
		text = strings.TrimSpace(p.Object.String()) + ": " + text
	}
	if p.Source.File != "" {
		text = p.Source.String() + ": " + text
	}
	return text
}

// Problems is an error that reports everything wrong with the input at once.
type Problems []Problem

// Error gives one problem a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Is reports whether target is [ErrInvalid].
func (Problems) Is(target error) bool { return target == ErrInvalid }
