package render

import (
	"io"

	"github.com/planrun/planrun/render/internal/page"
	"github.com/planrun/planrun/render/internal/picture"
	"github.com/planrun/planrun/render/internal/scene"
)

// drawPicture writes the page's graph as [SVG] or [PNG], or the whole page as [HTML].
func drawPicture(w io.Writer, p page.Page, format Format) error {
	fonts, err := scene.LoadFonts()
	if err != nil {
		return err
	}
	p.Graph = p.Graph.Fold(picture.Limits())
	p.Scene = picture.Draw(p.Graph, fonts)
	switch format {
	case SVG:
		return writeText(w, p.Scene.SVG())
	case PNG:
		return p.Scene.PNG(w, fonts)
	}
	text, err := p.HTML()
	if err != nil {
		return err
	}
	return writeText(w, text)
}
