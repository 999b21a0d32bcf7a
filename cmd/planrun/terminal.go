package main

import (
	"os"

	"golang.org/x/term"

	"github.com/planrun/planrun/cmd/planrun/internal/progress"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/render"
)

func isTerminal(f outputFile) bool { return term.IsTerminal(int(f.Fd())) }

// takesEscapes reports whether f is a terminal that can move its cursor.
func takesEscapes(f outputFile) bool {
	return isTerminal(f) && os.Getenv("TERM") != "dumb" && enableEscapes(f)
}

func takesColor(f outputFile) bool { return os.Getenv("NO_COLOR") == "" && takesEscapes(f) }

// newView picks the way in which progress is shown.
func (a *app) newView() *progress.View {
	if a.output == render.JSON {
		return progress.JSON(a.stdout)
	}
	style := text.Painter(takesColor(a.stderr))
	// Debug logs would tear a live view, and some CI systems run their jobs on a
	// pseudo-terminal whose every frame they keep.
	if !takesEscapes(a.stderr) || a.debug || os.Getenv("CI") != "" {
		return progress.Plain(a.stderr, style, a.statusInterval)
	}
	return progress.Live(a.stderr, style, func() (columns, rows int) {
		columns, rows, err := term.GetSize(int(a.stderr.Fd()))
		if err != nil || columns == 0 || rows == 0 {
			return 80, 24
		}
		return columns, rows
	})
}
