// Package palette names the colours of a drawing, in a light and a dark theme.
package palette

import (
	"fmt"
	"image/color"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/view"
)

// Paint is a colour by its use.
type Paint uint8

// The paints.
const (
	None Paint = iota
	Page
	Band
	Box
	Tray
	Card
	Border
	Ink
	Muted
	Line
	Blue
	BlueWash
	Green
	GreenWash
	Red
	RedWash
	Amber
	AmberWash
	Purple
	Teal
	Pink
	Orange
	count
)

func (p Paint) rgb() (light, dark uint32) {
	c := [count][2]uint32{
		Page: {0xffffff, 0x0d1117}, Band: {0xf1f4f8, 0x151b23}, Box: {0xfafbfd, 0x10151c},
		Tray: {0xe3e8ef, 0x0d1117}, Card: {0xffffff, 0x1f2630}, Border: {0xccd4de, 0x3a4350},
		Ink: {0x1b2430, 0xe6edf3}, Muted: {0x5c6878, 0x9aa5b1}, Line: {0x7c8898, 0x7d8896},
		Blue: {0x2160d4, 0x6ca6ff}, BlueWash: {0xe8f0fe, 0x14263f},
		Green: {0x1a7f37, 0x56d364}, GreenWash: {0xe9f8ed, 0x12281b},
		Red: {0xcf222e, 0xff7b72}, RedWash: {0xffebe9, 0x38171a},
		Amber: {0x9a6700, 0xe3b341}, AmberWash: {0xfff6d6, 0x2f2710},
		Purple: {0x8250df, 0xbc8cff}, Teal: {0x0e9494, 0x39c5cf}, Pink: {0xc9489a, 0xf778ba}, Orange: {0xe08a1e, 0xf0a04b},
	}[p]
	return c[0], c[1]
}

// Light gives the paint in the light theme, as CSS.
func (p Paint) Light() string {
	light, _ := p.rgb()
	return fmt.Sprintf("#%06x", light)
}

// RGBA gives the paint in the light theme.
func (p Paint) RGBA() color.RGBA {
	light, _ := p.rgb()
	return color.RGBA{R: uint8(light >> 16), G: uint8(light >> 8), B: uint8(light), A: 0xff}
}

// DarkCSS gives the rules that repaint, under a selector, the classes fN (fill)
// and sN (stroke) of each paint N.
func DarkCSS(under string) string {
	var b strings.Builder
	for p := Page; p < count; p++ {
		_, dark := p.rgb()
		fmt.Fprintf(&b, "%[1]s.f%[2]d{fill:#%06[3]x}%[1]s.s%[2]d{stroke:#%06[3]x}", under, p, dark)
	}
	return b.String()
}

// OfOutcome gives the colours of an outcome.
func OfOutcome(o plan.Outcome) (fill, stroke Paint) {
	switch o {
	case plan.Succeeded:
		return GreenWash, Green
	case plan.Failed:
		return RedWash, Red
	case plan.Cancelled:
		return AmberWash, Amber
	case plan.Skipped:
		return Band, Line
	}
	return Card, Border
}

// OfNode gives the colours of a node.
func OfNode(n *view.Node) (fill, stroke Paint) {
	switch {
	case n.Barrier():
		return Band, Border
	case n.Outcome != "":
		return OfOutcome(n.Outcome)
	case n.Destructive:
		return RedWash, Red
	case n.Focused:
		return BlueWash, Blue
	}
	return Card, Border
}

// OfEdge gives the colour of an edge.
func OfEdge(e view.Edge) Paint {
	switch {
	case e.Critical:
		return Purple
	case e.Origin == plan.Declared:
		return Blue
	}
	return Line
}
