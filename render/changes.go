package render

import (
	"cmp"
	"io"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/changes"
	"github.com/planrun/planrun/render/internal/term"
)

// ChangesOptions says how a plan's changes are written. The zero value gives plain text.
type ChangesOptions struct {
	// Format is [Text], [JSON] or [Markdown].
	Format Format
	// Color adds terminal colours to [Text].
	Color bool
}

// Changes writes what a plan would do: a summary line, then each object that
// changes, with its diff. [JSON] is the plan's own. [Markdown] is at most 60,000
// bytes, to fit a pull request comment, and says what it left out.
func Changes(w io.Writer, p *plan.Plan, opts ChangesOptions) error {
	if err := cmp.Or(opts.Format, Text).oneOf("a plan", Text, JSON, Markdown); err != nil {
		return err
	}
	if err := checkPlans(p, nil); err != nil {
		return err
	}
	switch opts.Format {
	case JSON:
		return writeJSON(w, p)
	case Markdown:
		return writeText(w, changes.Markdown(p))
	}
	return writeText(w, changes.Text(p, term.Painter(opts.Color)))
}
