// Package render prints and draws plans and their results: the graph, the
// changes, a what-if and the report of a run.
//
// It needs no cluster and no other program, gives the same bytes for the same
// input, and never prints a manifest. Names, reasons and log lines stay text in
// every format.
package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Format is a form of output. Where it is optional, the zero value is [Text].
type Format string

// The formats. Each function says which of them it writes.
const (
	Text     Format = "text"
	JSON     Format = "json"
	DOT      Format = "dot"
	Mermaid  Format = "mermaid"
	SVG      Format = "svg"
	PNG      Format = "png"
	HTML     Format = "html"
	Markdown Format = "markdown"
)

func (f Format) oneOf(what string, formats ...Format) error {
	if slices.Contains(formats, f) {
		return nil
	}
	names := make([]string, len(formats))
	for i, known := range formats {
		names[i] = string(known)
	}
	return invalid(fmt.Sprintf("%s cannot be written as %q: use one of %s", what, string(f), strings.Join(names, ", ")))
}

func invalid(message string) error { return resource.Problems{{Message: message}} }

// checkPlans refuses a missing plan, and any plan whose edges cannot be followed.
func checkPlans(p, failure *plan.Plan) error {
	if p == nil {
		return invalid("there is no plan to show")
	}
	if err := p.Validate(); err != nil || failure == nil {
		return err
	}
	return failure.Validate()
}

func writeText(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}
