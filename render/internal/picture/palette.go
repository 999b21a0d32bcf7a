package picture

import (
	"fmt"
	"image/color"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// colour is a colour by its use.
type colour uint8

// The paints.
const (
	noColour colour = iota
	pageColour
	bandColour
	frameColour
	trayColour
	cardColour
	borderColour
	inkColour
	mutedColour
	lineColour
	blue
	blueWash
	green
	greenWash
	red
	redWash
	amber
	amberWash
	purple
	teal
	pink
	orange
	colourCount
)

func (p colour) rgb() (light, dark uint32) {
	c := [colourCount][2]uint32{
		pageColour: {0xffffff, 0x0d1117}, bandColour: {0xf1f4f8, 0x151b23}, frameColour: {0xfafbfd, 0x10151c},
		trayColour: {0xe3e8ef, 0x0d1117}, cardColour: {0xffffff, 0x1f2630}, borderColour: {0xccd4de, 0x3a4350},
		inkColour: {0x1b2430, 0xe6edf3}, mutedColour: {0x5c6878, 0x9aa5b1}, lineColour: {0x7c8898, 0x7d8896},
		blue: {0x2160d4, 0x6ca6ff}, blueWash: {0xe8f0fe, 0x14263f},
		green: {0x1a7f37, 0x56d364}, greenWash: {0xe9f8ed, 0x12281b},
		red: {0xcf222e, 0xff7b72}, redWash: {0xffebe9, 0x38171a},
		amber: {0x9a6700, 0xe3b341}, amberWash: {0xfff6d6, 0x2f2710},
		purple: {0x8250df, 0xbc8cff}, teal: {0x0e9494, 0x39c5cf}, pink: {0xc9489a, 0xf778ba}, orange: {0xe08a1e, 0xf0a04b},
	}[p]
	return c[0], c[1]
}

// Light gives the paint in the light theme, as CSS.
func (p colour) Light() string {
	light, _ := p.rgb()
	return fmt.Sprintf("#%06x", light)
}

// RGBA gives the paint in the light theme.
func (p colour) RGBA() color.RGBA {
	light, _ := p.rgb()
	return color.RGBA{R: uint8(light >> 16), G: uint8(light >> 8), B: uint8(light), A: 0xff}
}

// DarkCSS gives the rules that repaint, under a selector, the classes fN (fill)
// and sN (stroke) of each paint N.
func DarkCSS(under string) string {
	var b strings.Builder
	for p := pageColour; p < colourCount; p++ {
		_, dark := p.rgb()
		fmt.Fprintf(&b, "%[1]s.f%[2]d{fill:#%06[3]x}%[1]s.s%[2]d{stroke:#%06[3]x}", under, p, dark)
	}
	return b.String()
}

// outcomeColours gives the colours of an outcome.
func outcomeColours(o plan.Outcome) (fill, stroke colour) {
	switch o {
	case plan.Succeeded:
		return greenWash, green
	case plan.Failed:
		return redWash, red
	case plan.Cancelled:
		return amberWash, amber
	case plan.Skipped:
		return bandColour, lineColour
	}
	return cardColour, borderColour
}

// nodeColours gives the colours of a node.
func nodeColours(n *diagram.Node) (fill, stroke colour) {
	switch {
	case n.Barrier():
		return bandColour, borderColour
	case n.Outcome != "":
		return outcomeColours(n.Outcome)
	case n.Destructive:
		return redWash, red
	case n.Focused:
		return blueWash, blue
	}
	return cardColour, borderColour
}

// edgeColour gives the colour of an edge.
func edgeColour(e diagram.Edge) colour {
	switch {
	case e.Critical:
		return purple
	case e.Origin == plan.Declared:
		return blue
	}
	return lineColour
}
