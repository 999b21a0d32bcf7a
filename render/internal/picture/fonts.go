package picture

import (
	"fmt"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
)

// fontSet measures text in the Go fonts. Their widths are close to those of
// Helvetica and Arial, which an SVG asks for, so one layout suits both outputs.
// It is not safe for concurrent use.
type fontSet struct {
	regular, bold *sfnt.Font
	buffer        sfnt.Buffer
	widths        map[glyph]int
}

type glyph struct {
	r    rune
	bold bool
}

// em is the size at which widths are kept.
const em = 1000

// loadFonts parses the fonts; nothing does so before a picture is asked for.
func loadFonts() (*fontSet, error) {
	regular, err := sfnt.Parse(goregular.TTF)
	if err != nil {
		return nil, fmt.Errorf("read the built-in font: %w", err)
	}
	bold, err := sfnt.Parse(gobold.TTF)
	if err != nil {
		return nil, fmt.Errorf("read the built-in bold font: %w", err)
	}
	return &fontSet{regular: regular, bold: bold, widths: map[glyph]int{}}, nil
}

func (f *fontSet) face(bold bool) *sfnt.Font {
	if bold {
		return f.bold
	}
	return f.regular
}

// advance gives a glyph's width in thousandths of the font's size. One that the
// font lacks is taken to be square, as most of those are in a viewer's fonts.
func (f *fontSet) advance(g glyph) int {
	width, ok := f.widths[g]
	if ok {
		return width
	}
	width = em
	if index, err := f.face(g.bold).GlyphIndex(&f.buffer, g.r); err == nil && index != 0 {
		if advance, err := f.face(g.bold).GlyphAdvance(&f.buffer, index, fixed.I(em), font.HintingNone); err == nil {
			width = advance.Round()
		}
	}
	width = width * glyphScale(g.r) / 100
	f.widths[g] = width
	return width
}

// glyphScale is the share of its width, in per cent, at which a glyph is drawn. The
// Go fonts' hyphen is as long as a dash, and Kubernetes names are full of hyphens.
func glyphScale(r rune) int {
	if r == '-' {
		return 65
	}
	return 100
}

// Width gives the width of text in pixels.
func (f *fontSet) Width(text string, in typeface) int {
	sum := 0
	for _, r := range text {
		sum += f.advance(glyph{r, in.Bold})
	}
	return (sum*in.Size + em - 1) / em
}
