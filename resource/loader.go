package resource

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// The limits on one load; yamldoc has those on one document.
const (
	maxInputBytes     = 256 << 20
	maxObjects        = 200_000
	maxTotalExpansion = 64 << 20
)

// batchBytes is how much text is worth a goroutine.
const batchBytes = 32 << 10

// loader first reads and splits all of the input, which costs little, so that
// input past a limit is refused before any of it is parsed. It then parses on
// all cores, and puts what it finds in the order of the input.
type loader struct {
	mode    mode
	batches []*batch
	// inputs are the gaps, for those of them that give no object.
	inputs []*input

	bytes, documents   int
	objects, expansion atomic.Int64
	refusal            *Problem
}

// batch is some chunks that follow one another, and what they hold.
type batch struct {
	findings
	pieces []piece
	size   int
}

// piece is a chunk and where it comes from.
type piece struct {
	yamldoc.Chunk
	from *input
}

// input is a file, a stream, a directory or a kustomization.
type input struct {
	Gap
	form   form
	parent *input
	gave   atomic.Bool
}

// A form says how the documents of an input are located.
type form int

const (
	// written text is located by its own lines.
	written form = iota
	// piped text is located by each document's "# Source:" comment, if it has one.
	piped
	// built text is kustomize's, whose "# Source:" comments are relative to the kustomization.
	built
	// generated text has no lines worth naming.
	generated
)

// open registers an input, which is a gap unless it or an input within it gives an object.
func (l *loader) open(name string, f form, r reach, parent *input) *input {
	in := &input{Gap: Gap{Path: name, Cause: "holds no object", reach: r}, form: f, parent: parent}
	l.inputs = append(l.inputs, in)
	return in
}

// addReader adds YAML or JSON. size is the number of bytes to expect, or 0.
func (l *loader) addReader(in *input, r io.Reader, size int) {
	if l.refusal != nil {
		return
	}
	text, err := yamldoc.Decode(r, size, maxInputBytes-l.bytes)
	if errors.Is(err, yamldoc.ErrTooLarge) {
		l.refuse(in.Path, fmt.Sprintf("the input is larger than the limit of %d MiB; split it into several releases", maxInputBytes>>20))
		return
	} else if _, unread := errors.AsType[*fs.PathError](err); unread {
		l.unreadable(in.Path, err)
		return
	} else if err != nil {
		l.fail(in.Path, "%v", err)
		return
	}
	l.bytes += len(text)
	for chunk := range yamldoc.Split(text) {
		if l.documents += chunk.Objects(); l.documents > maxObjects {
			l.refuse(in.Path, tooManyObjects())
			return
		}
		from := in
		if origin := chunk.Origin(); in.form == built && origin != "" {
			from = l.open(filepath.Join(filepath.Dir(in.Path), origin), generated, ofFiles, in)
		}
		if n := len(l.batches); n == 0 || l.batches[n-1].size >= batchBytes {
			l.batches = append(l.batches, &batch{})
		}
		last := l.batches[len(l.batches)-1]
		last.pieces, last.size = append(last.pieces, piece{chunk, from}), last.size+chunk.Size()
	}
}

func (l *loader) parse(p piece, found *findings) {
	result := p.Parse()
	l.expansion.Add(int64(result.Expansion))
	problems, warnings, resources := len(found.problems), len(found.Warnings), len(found.Resources)
	reader := objectReader{
		findings: found, mode: l.mode, file: p.from.Path, noLines: p.from.form >= built, count: &l.objects,
		braces: p.Contains("{{"), large: p.Size()+result.Expansion > maxAnnotationBytes/2,
	}
	if origin := p.Origin(); p.from.form == piped && origin != "" {
		reader.file, reader.noLines = origin, true
	}
	report := func(to *[]Problem, issue yamldoc.Issue) {
		problem := Problem{Source: Source{reader.file, issue.Line}, Message: issue.Message}
		switch {
		case !reader.noLines:
		case l.mode == rendered:
			problem.Source.Line, problem.Message = 0, fmt.Sprintf("%s (line %d of its output)", issue.Message, issue.Line)
		case p.from.form == piped:
			problem.Source.Line, problem.Message = 0, fmt.Sprintf("%s (line %d of %s)", issue.Message, issue.Line, p.from.Path)
		default:
			problem.Source.Line = 0
		}
		*to = append(*to, problem)
	}
	for _, issue := range result.Issues {
		if issue.Severity >= l.mode.refuses() {
			report((*[]Problem)(&found.problems), issue)
		} else {
			report(&found.Warnings, issue)
		}
	}
	for _, document := range result.Documents {
		reader.read(document.Value, document.Place)
	}
	if read := found.Resources[resources:]; (l.mode == rendered || l.mode == stored) && len(read) == 1 && len(result.Documents) == 1 {
		if whole, _ := result.Documents[0].Value.(map[string]any); textAt(whole, "kind") == read[0].ID.Kind {
			read[0].Text = strings.TrimPrefix(strings.TrimLeft(p.Text(), "\n"), "# Source: "+p.Origin()+"\n")
		}
	}
	for in := p.from; in != nil && len(found.Resources) > resources && !in.gave.Load(); in = in.parent {
		in.gave.Store(true)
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
	b := &batch{}
	l.batches = append(l.batches, b)
	return &b.findings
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

// refuse ends the load at a limit.
func (l *loader) refuse(file, message string) {
	l.refusal = cmp.Or(l.refusal, &Problem{Source: Source{File: file}, Message: message})
}

func (l *loader) overflowed() bool {
	return l.objects.Load() > maxObjects || l.expansion.Load() > maxTotalExpansion
}

func tooManyObjects() string {
	return fmt.Sprintf("the input holds more than the limit of %d objects; split it into several releases", maxObjects)
}

// finish parses what was added. It returns what did load beside any error.
func (l *loader) finish() (Set, error) {
	if l.refusal != nil {
		return Set{}, Problems{*l.refusal}
	}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, b := range l.batches {
		workers.Go(func() error {
			b.Resources = make([]Resource, 0, len(b.pieces))
			for _, p := range b.pieces {
				if !l.overflowed() {
					l.parse(p, &b.findings)
				}
			}
			b.pieces = nil
			return nil
		})
	}
	_ = workers.Wait() // Workers report through their findings.
	// Past a limit, how far each worker came is chance, so the limit is all that is reported.
	switch {
	case l.objects.Load() > maxObjects:
		return Set{}, Problems{{Message: tooManyObjects()}}
	case l.overflowed():
		return Set{}, Problems{{Message: fmt.Sprintf("YAML aliases expand to more than the limit of %d MiB in all", maxTotalExpansion>>20)}}
	}
	var set Set
	var problems Problems
	set.Resources = slices.Grow(set.Resources, int(l.objects.Load()))
	for _, b := range l.batches {
		set.Resources = append(set.Resources, b.Resources...)
		set.Warnings = append(set.Warnings, b.Warnings...)
		problems = append(problems, b.problems...)
		*b = batch{}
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
// mistaken for the whole, or the rest would be pruned. So there are no resources
// beside an error, and each resource tells of the gaps.
func (l *loader) result() (Set, error) {
	set, err := l.finish()
	if err != nil {
		set.Resources = nil
	}
	var gaps []Gap
	for _, in := range l.inputs {
		if !in.gave.Load() {
			gaps = append(gaps, in.Gap)
		}
	}
	for i := range set.Resources {
		set.Resources[i].Gaps = slices.Clip(gaps)
	}
	return set, err
}
