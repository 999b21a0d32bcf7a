package resource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// The limits on one load; yamldoc has those on one document.
const (
	maxFileBytes      = 256 << 20
	maxInputBytes     = 1 << 30
	maxObjects        = 200_000
	maxTotalExpansion = 64 << 20
)

// batchBytes is how much text is worth a goroutine.
const batchBytes = 32 << 10

// loader parses documents on all cores while the next file is being read, and
// puts what it finds back in the order of the input.
type loader struct {
	mode    mode
	workers errgroup.Group
	parts   []*findings
	batch   []piece
	batched int

	bytes, documents   int
	objects, expansion atomic.Int64
	refusal            *Problem
}

// piece is a chunk and where it comes from.
type piece struct {
	chunk   yamldoc.Chunk
	file    string
	noLines bool
}

func newLoader(m mode) *loader {
	l := &loader{mode: m}
	l.workers.SetLimit(runtime.GOMAXPROCS(0))
	return l
}

// addReader adds a file's content. size is a hint, or 0.
func (l *loader) addReader(name string, r io.Reader, size int64) {
	var data bytes.Buffer
	if size <= maxFileBytes {
		data.Grow(int(max(size, 0)) + bytes.MinRead)
		var err error
		if size, err = data.ReadFrom(io.LimitReader(r, maxFileBytes+1)); err != nil {
			l.unreadable(name, err)
			return
		}
	}
	if size > maxFileBytes {
		l.fail(name, "the file is larger than the limit of %d MiB", maxFileBytes>>20)
		return
	}
	l.addText(name, data.Bytes(), false)
}

// addText adds YAML or JSON. Generated text has no lines worth naming, but may
// name the file that each document was made from.
func (l *loader) addText(name string, data []byte, generated bool) {
	if l.bytes += len(data); l.bytes > maxInputBytes {
		l.refuse(name, fmt.Sprintf("the input is larger than the limit of %d MiB", maxInputBytes>>20))
	}
	if l.stopped() {
		return
	}
	text, err := yamldoc.Decode(data)
	if err != nil {
		l.fail(name, "%v", err)
		return
	}
	// Splitting costs little beside parsing, so too many documents are refused before any is parsed.
	var chunks []yamldoc.Chunk
	for chunk := range yamldoc.Split(text) {
		if l.documents++; l.documents > maxObjects {
			l.refuse(name, tooManyObjects())
			return
		}
		chunks = append(chunks, chunk)
	}
	for _, chunk := range chunks {
		p := piece{chunk: chunk, file: name, noLines: generated}
		if generated && l.mode != rendered && chunk.Origin() != "" {
			p.file = filepath.Join(filepath.Dir(name), chunk.Origin())
		}
		l.batch = append(l.batch, p)
		if l.batched += chunk.Size(); l.batched >= batchBytes {
			l.flush()
		}
	}
}

func (l *loader) flush() {
	if len(l.batch) == 0 {
		return
	}
	batch, found := l.batch, &findings{}
	l.batch, l.batched = nil, 0
	l.parts = append(l.parts, found)
	l.workers.Go(func() error {
		found.Resources = make([]Resource, 0, len(batch))
		for _, p := range batch {
			if !l.overflowed() {
				l.parse(p, found)
			}
		}
		return nil
	})
}

func (l *loader) parse(p piece, found *findings) {
	result := p.chunk.Parse()
	l.expansion.Add(int64(result.Expansion))
	problems, warnings := len(found.problems), len(found.Warnings)
	report := func(to []Problem, issues []yamldoc.Issue) []Problem {
		for _, issue := range issues {
			if p.noLines {
				issue.Line = 0
			}
			to = append(to, Problem{Source: Source{p.file, issue.Line}, Message: issue.Message})
		}
		return to
	}
	found.problems = report(found.problems, result.Errors)
	found.Warnings = report(found.Warnings, result.Warnings)
	switch l.mode {
	case stored:
	case rendered:
		found.Warnings = report(found.Warnings, result.Repeats)
	default:
		found.problems = report(found.problems, result.Repeats)
	}
	reader := objectReader{findings: found, mode: l.mode, file: p.file, noLines: p.noLines, braces: p.chunk.Contains("{{"), count: &l.objects}
	for _, document := range result.Documents {
		reader.read(document.Value, document.Place)
	}
	// Checks run over maps, in no order.
	slices.SortStableFunc(found.problems[problems:], byLine)
	slices.SortStableFunc(found.Warnings[warnings:], byLine)
}

func byLine(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Source.Line, b.Source.Line), cmp.Compare(a.Message, b.Message))
}

// note returns findings for what is found outside any document, in their place in the order.
func (l *loader) note() *findings {
	l.flush()
	l.parts = append(l.parts, &findings{})
	return l.parts[len(l.parts)-1]
}

func (l *loader) fail(file, format string, args ...any) {
	l.note().problems = Problems{{Source: Source{File: file}, Message: fmt.Sprintf(format, args...)}}
}

func (l *loader) warn(file, format string, args ...any) {
	l.note().Warnings = []Problem{{Source: Source{File: file}, Message: fmt.Sprintf(format, args...)}}
}

func (l *loader) unreadable(file string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	l.fail(file, "cannot be read: %v", err)
}

func (l *loader) refuse(file, message string) {
	l.refusal = cmp.Or(l.refusal, &Problem{Source: Source{File: file}, Message: message})
}

func (l *loader) overflowed() bool {
	return l.objects.Load() > maxObjects || l.expansion.Load() > maxTotalExpansion
}

func (l *loader) stopped() bool { return l.refusal != nil || l.overflowed() }

func tooManyObjects() string {
	return fmt.Sprintf("the input holds more than the limit of %d objects; split it into several releases", maxObjects)
}

// finish waits for the workers. It returns what did load beside any error.
func (l *loader) finish() (Set, error) {
	l.flush()
	_ = l.workers.Wait() // Workers report through their findings.
	// Past a limit, how far each worker came is chance, so the limit is all that is reported.
	switch {
	case l.refusal != nil:
		return Set{}, Problems{*l.refusal}
	case l.objects.Load() > maxObjects:
		return Set{}, Problems{{Message: tooManyObjects()}}
	case l.overflowed():
		return Set{}, Problems{{Message: fmt.Sprintf("YAML aliases expand to more than the limit of %d MiB in all", maxTotalExpansion>>20)}}
	}
	var set Set
	var problems Problems
	set.Resources = slices.Grow(set.Resources, int(l.objects.Load()))
	for _, part := range l.parts {
		set.Resources = append(set.Resources, part.Resources...)
		set.Warnings = append(set.Warnings, part.Warnings...)
		problems = append(problems, part.problems...)
		*part = findings{}
	}
	// Once is enough to say of a file that it is a template.
	problems = slices.CompactFunc(problems, func(a, b Problem) bool {
		return a.Message == yamldoc.TemplateMessage && b.Message == a.Message && a.Source.File == b.Source.File
	})
	if len(problems) > 0 {
		return set, problems
	}
	return set, nil
}

// result is finish for input that is to be deployed: a part of it must not be
// mistaken for the whole, or the rest would be pruned.
func (l *loader) result() (Set, error) {
	set, err := l.finish()
	if err != nil {
		set.Resources = nil
	}
	return set, err
}
